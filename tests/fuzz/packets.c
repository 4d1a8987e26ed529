/* Fuzzes every protocol's parser, and the sequencer. The first byte picks the config. */
#include "fuzz.h"

#include "sequencer/sequencer.h"

#define SAMPLES " input.format=ci12_be input.sample_rate=1k"

static void check_events(struct sequencer *sequencer, unsigned *n_substreams)
{
    static volatile uint8_t ends;
    for (const struct seq_event *event; (event = sequencer_pop(sequencer));) {
        struct range bits = event->bits;
        if (event->kind == SEQ_BEGIN)
            *n_substreams = event->segment->n_substreams;
        if ((event->kind == SEQ_DATA || event->kind == SEQ_GAP) &&
            (event->substream >= *n_substreams || bits.begin < 0 || bits.begin >= bits.end))
            abort();
        if (event->kind == SEQ_DATA)
            ends = event->payload[0] ^ event->payload[(bits.end - bits.begin - 1) / 8] ^ ends;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const char *const settings[] = {
        "input.reorder=2",
        "input.reorder=2 input.sample_rate=64k",
        "input.reorder=4 input.protocol=vita49" SAMPLES,
        "input.reorder=0 input.protocol=vdif input.signals=0,3",
        "input.reorder=2 input.protocol=spead input.sample_rate=1G "
        "input.epoch=2026-01-01T00:00:00Z",
        "input.reorder=2 input.protocol=gnuradio" SAMPLES,
        "input.reorder=2 input.header.bytes=12 input.header.counter.bytes=8 "
        "input.header.signal.offset=8 input.header.signal.bytes=2" SAMPLES,
        "input.header.bytes=2 input.header.counter.bytes=2 input.header.counter.unit=samples "
        "input.interleave=2" SAMPLES,
        "input.reorder=2 input.header.bytes=12 input.header.trailer=2 input.iq_run=2 "
        "input.header.seconds.bytes=4 input.header.counter={offset=4;bytes=4;divisor=3;first=1;} "
        "input.header.match=({offset=11;bytes=1;value=0;})" SAMPLES,
        "input.reorder=2 input.header.bytes=12 input.header.counter.bytes=8 "
        "input.record_samples=64 "
        "input.header.time={offset=6;bytes=4;rate=1000;}" SAMPLES,
        "input.reorder=2 input.header.bytes=12 input.header.signal={offset=8;bytes=2;} "
        "input.record_samples=16 input.header.time={bytes=8;rate=3;} input.format=ci16_be "
        "input.sample_rate=1k",
        "input.reorder=2 input.header.bytes=12 input.header.counter={bytes=8;unit=\"samples\";} "
        "input.header.channel={offset=8;bytes=2;first=1;} input.interleave=2 input.format=ci8 "
        "input.sample_rate=1k input.channels={count=6;per_packet=2;} "
        "input.channels.order=channel,time,signal",
        "input.reorder=2 input.protocol=spead input.header.counter.divisor=8192 input.format=ci8 "
        "input.interleave=2 input.sample_rate=1k input.channels={count=4;per_packet=2;} "
        "input.channels.order=channel,time,signal",
    };
    if (!bytes--)
        return 0;
    const struct config *config = fuzz_config(settings[*data++ % COUNT_OF(settings)], NULL);
    struct protocol_probe probe;
    struct error err;
    unsigned n_substreams = 0;
    if (protocol_probe_init(&probe, config, (struct source_caps){.has_packets = true}, &err) < 0)
        abort();
    struct sequencer *sequencer =
        sequencer_create(&(struct sequencer_setup){config, &probe, .n_sources = 1});

    size_t length, offset = 0;
    for (uint8_t *datagram; (datagram = fuzz_record(&data, &bytes, &length)); offset += length) {
        struct packet packet = {datagram, offset, .bits = (uint32_t)(8 * length),
                                .origin = {1 + length % 2, .port = length & 2, .is_captured = true},
                                .kind = PACKET_UNPARSED};
        sequencer_push(sequencer, &packet);
        check_events(sequencer, &n_substreams);
        free(datagram);
    }
    sequencer_finish(sequencer);
    check_events(sequencer, &n_substreams);

    struct counters counters = sequencer_counters(sequencer);
    if (!sequencer_error(sequencer) &&
        counters.received != counters.packets + counters.context + counters_dropped(&counters))
        abort();
    sequencer_destroy(sequencer);
    config_unref(config);
    return 0;
}
