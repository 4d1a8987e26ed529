/* sender.h: `wirefft send`. Sends a paced test signal or a file's samples as UDP packets, or
 * replays a capture. */
#pragma once

#include "tools/sender/schedule.h"

struct send_request {
    const struct config *config; /* input.* describes the packets, as it would for a receiver */
    /* Each destination gets a thread. Packets go to the destinations round-robin, so with N
     * substreams and N destinations each destination receives one substream. */
    struct text_list destinations;
    const char *file; /* or NULL */

    struct waveform_request waveform; /* the tones, noise, seed and number of substreams */
    uint64_t payload_bytes;           /* upper limit for one packet */
    uint64_t packets; /* per substream; 0 leaves the limit to the config's duration */
    double speed;     /* multiple of real time; 0 is unpaced */
    bool gso, omits_checksum;
    /* One thread cannot send as fast as a digitiser. If this is above 1, that many take turns at
     * each destination's packets, which reorders them by less than input.reorder. */
    unsigned threads_per_flow;
    double loss, reorder, duplicate; /* shares of the packets */
    bool (*must_stop)(void);
};

struct send_result {
    uint64_t packets, bytes; /* data packets sent, including duplicates, and their payload bytes */
    uint64_t lost, reordered, duplicated;
    double seconds;
};

/* Sends what the request describes. Returns when all is sent, or when `must_stop` returns true. */
int sender_run(const struct send_request *request, struct send_result *result, struct error *err);
/* Like sender_run, for a schedule that the caller has already made. */
int sender_transmit(const struct send_request *request, const struct schedule *schedule,
                    struct send_result *result, struct error *err);
/* Sleeps until a time on the monotonic clock. Returns false if a stop was requested. */
bool sender_wait_until(const struct send_request *request, int64_t due_ns);
