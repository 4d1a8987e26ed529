/* schedule.h: a schedule lists the packets of a test signal in sending order. Packet number k is
 * packet k / n_substreams of substream k % n_substreams. A substream is the packets that share one
 * counter. */
#pragma once

#include "protocol/protocol.h"
#include "tools/sender/waveform.h"

struct schedule {
    const struct protocol_ops *protocol;
    struct waveform_request signal;
    struct waveform waveform;
    uint64_t total; /* packets to send, over all substreams */
    double rate_hz;
    double packet_s;  /* the time that one packet's samples cover */
    int64_t start_s;  /* UTC of the first sample */
    bool swaps_order; /* a little-endian file goes out in a big-endian protocol */
};

/* `request` gives the tones, noise, seed and number of substreams. Its `packets` limits the packets
 * of each substream (0 is no limit), and so does the config's duration. If `file` is not NULL, the
 * samples come from that file, which is open as `fd`. */
int schedule_make(struct schedule *schedule, const struct config *config,
                  const struct waveform_request *request, size_t payload_bytes, const char *file,
                  int fd, struct error *err);
/* Call this even if schedule_make failed. */
void schedule_free(struct schedule *schedule);

static inline struct tx_packet schedule_describe(const struct schedule *schedule, uint64_t number)
{
    unsigned n_substreams = schedule->signal.n_substreams;
    uint64_t index = n_substreams > 1 ? number / n_substreams : number;
    return (struct tx_packet){
        .input = schedule->signal.input,
        .substream = (uint32_t)(number - index * n_substreams),
        .index = index,
        .sample = index * schedule->signal.packet_samples,
        .rate_hz = schedule->rate_hz,
        .start_s = schedule->start_s,
        .payload_bits = (uint32_t)schedule->waveform.packet_bytes * 8,
        .is_big_endian = schedule->signal.input->format.big_endian || schedule->swaps_order,
    };
}

/* Stores in `out` the protocol to send with for this config. Fails if the config does not suit that
 * protocol. */
int schedule_protocol(const struct protocol_ops **out, const struct config *config,
                      struct error *err);
