/* schedule.h: the packets of a test signal. Packet number k is packet k / n_substreams of lane
 * k % n_substreams. */
#pragma once

#include "protocol/protocol.h"
#include "tools/sender/waveform.h"

struct schedule {
    const struct protocol_ops *protocol;
    struct waveform_request signal;
    struct waveform waveform;
    uint64_t total; /* packet numbers */
    double rate_hz;
    double packet_s; /* the time that one packet's samples cover */
    int64_t start_s; /* UTC of the first sample */
};

/* `request` gives the tones, noise, seed and lanes, and in `packets` the most of one lane, or 0.
 * The config's duration limits them too. With `file`, the samples are those read from `fd`. */
int schedule_make(struct schedule *schedule, const struct config *config,
                  const struct waveform_request *request, size_t payload_bytes, const char *file,
                  int fd, struct error *err);
/* Also after a failure. */
void schedule_free(struct schedule *schedule);

static inline struct outgoing schedule_describe(const struct schedule *schedule, uint64_t number)
{
    unsigned n_substreams = schedule->signal.n_substreams;
    uint64_t index = n_substreams > 1 ? number / n_substreams : number;
    return (struct outgoing){
        .input = schedule->signal.input,
        .substream = (uint32_t)(number - index * n_substreams),
        .index = index,
        .sample = index * schedule->signal.packet_samples,
        .rate_hz = schedule->rate_hz,
        .start_s = schedule->start_s,
        .payload_bits = (uint32_t)schedule->waveform.packet_bytes * 8,
    };
}

/* The protocol in which this config sends. */
int schedule_protocol(const struct protocol_ops **out, const struct config *config,
                      struct error *err);
