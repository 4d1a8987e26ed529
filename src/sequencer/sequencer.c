#include "sequencer/state.h"

#include "base/memory.h"

#include <stdlib.h>

struct sequencer *sequencer_create(const struct sequencer_setup *setup)
{
    struct sequencer *seq = memory_new(1, sizeof(*seq));
    seq->setup = *setup;
    seq->input = &setup->config->input;
    substream_table_init(&seq->table, config_ref(setup->config));
    held_init(&seq->unparsed);
    held_init(&seq->acquire_queue);
    held_init(&seq->probation);
    held_init(&seq->replay);
    seq->seconds_left =
        setup->config->duration > 0 && !setup->is_live ? setup->config->duration : INFINITY;
    seq->is_acquiring = true;
    seq->reason = "the input began";
    if (atomic_load(&setup->probe->protocol))
        probe_select(seq, protocol_probe_current(setup->probe));
    return seq;
}

void sequencer_destroy(struct sequencer *seq)
{
    if (!seq)
        return;
    for (unsigned i = 0; i < seq->segment.n_substreams; i++)
        substream_close(&seq->substreams[i]);
    held_clear(&seq->unparsed);
    held_clear(&seq->acquire_queue);
    held_clear(&seq->probation);
    held_clear(&seq->replay);
    config_unref(seq->table.config);
    free(seq);
}

static int64_t stride_bits(const struct sequencer *seq)
{
    return segment_stride_bits(&seq->segment);
}

static void add_substream_counts(const struct sequencer *seq, struct counters *counters)
{
    for (const struct substream *substream = seq->substreams;
         substream < seq->substreams + seq->segment.n_substreams; substream++) {
        counters->bytes += (uint64_t)substream->placed_bits / 8;
        counters->samples +=
            (uint64_t)(substream->placed_bits / stride_bits(seq)) * substream->n_signals;
        counters->samples_missing +=
            (uint64_t)(substream->lost_bits / stride_bits(seq)) * substream->n_signals;
    }
}

struct counters sequencer_counters(const struct sequencer *seq)
{
    struct counters counters = seq->counters;
    counters.held = seq->unparsed.count + seq->acquire_queue.count + seq->probation.count +
                    seq->replay.count - seq->unparsed.n_metadata - seq->acquire_queue.n_metadata -
                    seq->replay.n_metadata;
    add_substream_counts(seq, &counters);
    return counters;
}

int64_t sequencer_watermark(struct sequencer *seq)
{
    int64_t watermark = seq->end;
    for (struct substream *substream = seq->substreams;
         substream < seq->substreams + seq->segment.n_substreams; substream++) {
        admit_declare_lost(seq, substream, admit_floor(seq, substream));
        watermark = MIN(watermark, substream_watermark(substream));
    }
    return watermark;
}

bool sequencer_is_done(const struct sequencer *seq)
{
    return seq->is_done;
}

const struct error *sequencer_error(const struct sequencer *seq)
{
    return seq->has_failed ? &seq->error : NULL;
}

double sequencer_clock_offset_s(const struct sequencer *seq)
{
    if (!seq->is_running || seq->is_acquiring || !seq->setup.has_arrival_times)
        return NAN;
    return (double)((long double)segment_time_ns(&seq->segment, seq->end / stride_bits(seq)) -
                    seq->last_arrival_ns) *
           1e-9;
}

void sequencer_reconfigure(struct sequencer *seq, const struct config *config)
{
    config_unref(seq->table.config);
    seq->table.config = config_ref(config);
    if (seq->is_running)
        substream_table_fix_signals(&seq->table, &seq->segment);
}

void sequencer_fail(struct sequencer *seq)
{
    seq->is_done = seq->has_failed = true;
}

void sequencer_end_segment(struct sequencer *seq)
{
    if (!seq->is_running)
        return;
    for (unsigned i = 0; i < seq->segment.n_substreams; i++)
        admit_declare_lost(seq, &seq->substreams[i], seq->end);
    seq->setup.sink.end(seq->setup.sink.user, seq->end);

    add_substream_counts(seq, &seq->counters);
    while (seq->segment.n_substreams)
        substream_close(&seq->substreams[--seq->segment.n_substreams]);
    seq->seconds_left -= seq->end / (seq->segment.rate_hz * stride_bits(seq));
    seq->is_done |= seq->end >= seq->limit;
    seq->is_running = false;
}

static void set_max_gap(struct sequencer *seq, long double seconds)
{
    seq->max_gap_bits =
        (int64_t)fminl(roundl(seconds * seq->segment.rate_hz), 0x1p59L / stride_bits(seq)) *
        stride_bits(seq);
}

void sequencer_begin_segment(struct sequencer *seq, int64_t lag_bits)
{
    long double max_samples = 0x1p62L / stride_bits(seq), rate_hz = seq->segment.rate_hz;
    long double limit = fmaxl(1, roundl(seq->seconds_left * rate_hz));
    seq->limit = limit < max_samples ? (int64_t)limit * stride_bits(seq) : INT64_MAX;
    set_max_gap(seq, seq->input->max_gap);
    seq->lag_bits = lag_bits;
    seq->lead = seq->end = 0;
    seq->is_running = seq->has_run = true;
    seq->is_acquiring = seq->has_placed = seq->has_new_substream = seq->follows_silence = false;
    seq->segment.reason = seq->reason;
    seq->setup.sink.begin(seq->setup.sink.user, &seq->segment);
}

void sequencer_split(struct sequencer *seq, int64_t position, const char *reason)
{
    seq->is_acquiring = true;
    seq->discontinuity = position;
    seq->reason = reason;
    for (struct substream *substream = seq->substreams;
         substream < seq->substreams + seq->segment.n_substreams; substream++)
        substream->grace_packets =
            substream->is_tracked ? substream->window_bits / substream->seq_state.nominal_bits + 1
                                  : 0;
    probation_requeue(seq);
}

static void route_packet(struct sequencer *seq, const struct packet *packet)
{
    if (packet->kind != PACKET_DATA) {
        describe_context(seq, packet);
        return;
    }
    /* Queue the original packet, not the repacked one, because its context may still change. */
    struct packet repacked;
    const struct packet *packed = packet;
    if (seq->has_packing) {
        repacked = *packet;
        describe_repack(seq, &repacked, seq->repacked);
        packed = &repacked;
    }
    if (seq->is_acquiring ? !admit_straggler(seq, packed) : !admit_packet(seq, packed))
        acquire_queue_add(seq, packet);
}

static void run_replay(struct sequencer *seq)
{
    while (seq->replay.count && !seq->is_done) {
        struct held *held = held_remove(&seq->replay, TAILQ_FIRST(&seq->replay.list));
        route_packet(seq, &held->packet);
        free(held);
    }
}

/* Places or drops every held packet without waiting for more packets, and ends the segment. */
static void flush(struct sequencer *seq)
{
    while (!seq->is_done) {
        if (seq->acquire_queue.count)
            acquire_queue_resolve(seq, true);
        else if (!probation_finish(seq))
            break;
        run_replay(seq);
    }
    sequencer_end_segment(seq);
    seq->is_acquiring = true;
}

void sequencer_advance_time(struct sequencer *seq, int64_t published_until_ns)
{
    if (!seq->setup.is_live ||
        (!seq->is_running && !seq->acquire_queue.count && !seq->unparsed.count) || seq->is_done ||
        (double)published_until_ns - (double)seq->last_arrival_ns <=
            (double)seq->input->max_gap * 1e9 ||
        acquire_queue_needs_context(seq, published_until_ns))
        return;
    if (seq->unparsed.count)
        probe_finish(seq);
    /* With no segment running, a lone packet before the silence is as likely to be a stray as one
     * after it. */
    seq->follows_silence |= !seq->is_running;
    flush(seq);
    seq->follows_silence = true;
    if (seq->has_run)
        seq->reason = "the input was silent for longer than input.max_gap";
}

void sequencer_push_parsed(struct sequencer *seq, const struct packet *packet)
{
    if (packet->kind == PACKET_DATA && packet->format_code)
        describe_format_code(seq, packet);
    if (packet->kind == PACKET_DROP)
        seq->counters.dropped[packet->cause]++;
    else if (packet->kind == PACKET_OTHER)
        seq->counters.context++;
    else if (seq->is_done)
        seq->counters.received -= packet->kind != PACKET_METADATA;
    else
        route_packet(seq, packet);
    run_replay(seq);
}

/* A seek skips part of the file, so until the next marker a jump of any length counts as a gap. */
static void handle_marker(struct sequencer *seq, enum slice_marker marker)
{
    if (seq->is_running)
        set_max_gap(seq, marker == MARKER_SEEK ? INFINITY : seq->input->max_gap);
    if (marker == MARKER_SEEK)
        return;
    /* With several recordings, only the first one's reads stop exactly at the marker. So use the
     * end of substream 0, not that of the furthest substream. */
    const struct substream *marked =
        seq->counting.local && seq->is_running ? admit_find_substream(seq, 0) : NULL;
    seq->setup.sink.marker(seq->setup.sink.user, marker,
                           marked ? marked->seq_state.position + marked->seq_state.bits : seq->end);
}

void sequencer_push(struct sequencer *seq, const struct packet *packet)
{
    sequencer_advance_time(seq, packet->arrival_ns);
    if (seq->is_done)
        return;
    seq->counters.received += packet->kind != PACKET_METADATA && packet->kind != PACKET_MARKER;
    if (packet->kind == PACKET_MARKER)
        handle_marker(seq, (enum slice_marker)packet->count);
    else if (packet->kind == PACKET_METADATA && !seq->protocol)
        held_append(&seq->unparsed, packet);
    else if (packet->kind == PACKET_UNPARSED)
        probe_add(seq, packet);
    else
        sequencer_push_parsed(seq, packet);
}

void sequencer_finish(struct sequencer *seq)
{
    if (seq->unparsed.count && !seq->is_done)
        probe_finish(seq);
    acquire_queue_needs_context(seq, seq->last_arrival_ns);
    flush(seq);
}
