/* traffic.h: which samples a timed run is fed, in a form that its check can look up again. */
#pragma once

#include "base/random.h"
#include "tools/sender/schedule.h"

struct traffic {
    const struct schedule *schedule;
    /* Packet numbers after which payloads and faults repeat; 0 if only the waveform does. */
    _Atomic uint64_t lap;
    double faults; /* share of the packets that is lost, and the share that is reordered */
};

static inline uint64_t traffic_fold(const struct traffic *traffic, uint64_t number)
{
    uint64_t lap = atomic_load_explicit(&traffic->lap, memory_order_relaxed);
    return lap ? number % lap : number;
}

/* From 0 to 1, the same for the same packet of each lap. The first packets draw 1, since the
 * segment must begin with packet 0. */
static inline double traffic_draw(const struct traffic *traffic, uint64_t folded)
{
    return folded < traffic->schedule->signal.n_substreams ? 1 : random_uniform(&folded);
}

/* NULL if that packet is lost. */
static inline const uint8_t *traffic_payload(const struct traffic *traffic, uint64_t number)
{
    uint64_t folded = traffic_fold(traffic, number);
    struct outgoing packet = schedule_describe(traffic->schedule, folded);
    if (traffic_draw(traffic, folded) < traffic->faults)
        return NULL;
    return waveform_payload(&traffic->schedule->waveform, packet.substream, packet.index);
}
