/* request.h: what `wirefft send` is asked for, and what it did. */
#pragma once

#include "base/clock.h"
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

/* Sleeps until a time on the monotonic clock. Returns false if a stop was requested. */
static inline bool send_request_wait_until(const struct send_request *request, int64_t due_ns)
{
    for (int64_t now_ns; !request->must_stop();) {
        if ((now_ns = clock_monotonic_ns()) >= due_ns)
            return true;
        clock_sleep_until(MIN(due_ns, now_ns + 50 * NS_PER_MS));
    }
    return false;
}
