/* traffic.h: the input of a timed run, as a function of the packet number. The verifier uses it to
 * look up afterwards what each packet held and which packets were lost. */
#pragma once

#include "base/random.h"
#include "tools/sender/schedule.h"

struct traffic {
    const struct schedule *schedule;
    /* Payloads and faults repeat after this many packets. 0 means that only the waveform
     * repeats. */
    _Atomic uint64_t period;
    double bits_per_s; /* the pace of a memory run, or 0 for none */
    double faults;     /* share of the packets that is lost, and the share that is reordered */
};

static inline uint64_t traffic_wrap(const struct traffic *traffic, uint64_t number)
{
    uint64_t period = atomic_load_explicit(&traffic->period, memory_order_relaxed);
    return period ? number % period : number;
}

/* Returns a pseudo-random number from 0 to 1 that decides whether a packet is lost or reordered. It
 * is the same in every period. The first packet of each substream gets 1 and is never lost, because
 * the segment must begin with packet 0. */
static inline double traffic_random(const struct traffic *traffic, uint64_t wrapped)
{
    return wrapped < traffic->schedule->signal.n_substreams ? 1 : random_uniform(&wrapped);
}

/* Returns the payload of packet `number`, or NULL if that packet is lost. */
static inline const uint8_t *traffic_payload(const struct traffic *traffic, uint64_t number)
{
    uint64_t wrapped = traffic_wrap(traffic, number);
    struct tx_packet packet = schedule_describe(traffic->schedule, wrapped);
    if (traffic_random(traffic, wrapped) < traffic->faults)
        return NULL;
    return waveform_payload(&traffic->schedule->waveform, packet.substream, packet.index);
}
