#include "tools/sender/schedule.h"

#include "base/clock.h"
#include "config/channels.h"
#include "protocol/probe.h"

#include <math.h>

enum {
    LARGEST_DATAGRAM = 65507
};

/* Returns the largest number of samples per signal that fits in `payload_bytes` and meets the
 * alignment rules of the protocol, its counter and the interleaving. Returns 0 if there is none. */
static uint64_t packet_samples(const struct protocol_ops *protocol,
                               const struct input_config *input, size_t payload_bytes)
{
    struct counting counting = protocol->counting(input);
    const struct sample_layout layout = config_sample_layout(input, input->format);
    uint64_t stride_bits = config_stride_bits(input);
    uint64_t samples =
        MIN(payload_bytes,
            (size_t)MAX(LARGEST_DATAGRAM - input->header.bytes - input->header.trailer, 0)) *
        8 / stride_bits;
    for (; samples; samples--) {
        const uint64_t counts[] = {[UNIT_PACKETS] = 1,
                                   [UNIT_SAMPLES] = samples,
                                   [UNIT_BYTES] = samples * stride_bits / 8,
                                   [UNIT_BITS] = samples * stride_bits};
        if (samples * stride_bits % (8 * (uint64_t)protocol->payload_step) == 0 &&
            samples % sample_layout_period(&layout) == 0 &&
            samples % channels_run(&input->channels.order, AXIS_TIME) == 0 &&
            (input->header.counter.bytes || !input->header.time.bytes ||
             samples == (uint64_t)input->record_samples) &&
            counts[counting.unit] % (uint64_t)counting.scale == 0 &&
            (!protocol->whole_packets_per_second || fmodl(input->sample_rate, samples) == 0))
            break;
    }
    return samples;
}

int schedule_protocol(const struct protocol_ops **out, const struct config *config,
                      struct error *err)
{
    struct protocol_probe probe;
    const struct source_caps caps = {.has_packets = true,
                                     .described = CONTEXT_RATE | CONTEXT_FORMAT};
    if (protocol_probe_init(&probe, config, caps, err) < 0)
        return -1;
    *out = protocol_probe_current(&probe)->write_header ? protocol_probe_current(&probe)
                                                        : probe.candidates[0];
    return (*out)->check(config, err);
}

int schedule_make(struct schedule *schedule, const struct config *config,
                  const struct waveform_request *request, size_t payload_bytes, const char *file,
                  int fd, struct error *err)
{
    const struct input_config *input = &config->input;
    struct waveform_request *signal = &schedule->signal;
    *schedule = (struct schedule){.signal = *request};
    if (schedule_protocol(&schedule->protocol, config, err) < 0)
        return -1;
    schedule->swaps_order = file && schedule->protocol->is_big_endian &&
                            !input->format.big_endian && input->format.bits != 8;
    signal->input = input;
    signal->n_substreams *= channels_groups(&input->channels);
    if (signal->n_substreams > MAX_SUBSTREAMS || (file && channels_groups(&input->channels) > 1))
        return error_usage(err, "%u groups of channels are more than can be sent%s",
                           signal->n_substreams, file ? " from a file" : "");
    signal->packet_samples = packet_samples(schedule->protocol, input, payload_bytes);
    if (!signal->packet_samples)
        return error_usage(err,
                           "no payload of up to %zu bytes holds whole samples and whole ticks of "
                           "the counter; raise --payload",
                           payload_bytes);

    schedule->rate_hz = (double)input->sample_rate;
    schedule->packet_s = (double)(signal->packet_samples / input->sample_rate);
    signal->packets = signal->packets ? signal->packets : UINT64_MAX / MAX_SUBSTREAMS / 2;
    long double samples = fmaxl(1, roundl(config->duration * input->sample_rate));
    if (config->duration > 0)
        signal->packets = (uint64_t)fminl(signal->packets, ceill(samples / signal->packet_samples));

    if (file ? waveform_map(&schedule->waveform, signal, fd, file, err) < 0
             : waveform_make(&schedule->waveform, signal, err) < 0)
        return -1;
    schedule->total = signal->n_substreams * (file && !signal->repeats
                                                  ? MIN(signal->packets, schedule->waveform.packets)
                                                  : signal->packets);
    schedule->start_s =
        (input->start_time.known ? input->start_time.ns : clock_utc_ns()) / NS_PER_S;
    return 0;
}

void schedule_free(struct schedule *schedule)
{
    waveform_free(&schedule->waveform);
}
