/* router.h: sends each parsed packet to the part that handles it, and acts on what the parts
 * decide.
 *
 * Each segment starts with acquisition: its first packets collect in a queue until they show which
 * substreams it has. Meanwhile the previous segment keeps running, to take stragglers: packets that
 * belong before the discontinuity. When acquisition ends, the queued packets move to `replay`, and
 * are routed again before any new packet.
 *
 * The work is done in steps. A step places at most one packet, so that one buffer is enough for the
 * payload of its event. */
#pragma once

#include "base/clock.h"
#include "sequencer/acquire_queue.h"
#include "sequencer/collision.h"
#include "sequencer/untracked.h"

/* After this long without a packet, a live run goes on with the few that it has. */
#define IDLE_NS (200 * NS_PER_MS)

struct router {
    struct counters *counters;
    struct substream_table table;
    struct placer placer;
    struct probation probation;
    struct untracked untracked;
    struct collisions collisions;
    struct acquire_queue acquiring;
    bool is_acquiring;
    int64_t max_gap_ns;

    /* The work that is left for router_step. */
    enum {
        RESOLVE_LATER,
        RESOLVE_NOW,
        RESOLVE_FINALLY
    } resolve;
    struct held_queue replay;
    enum flush {
        FLUSH_NONE,
        FLUSH_AT_SILENCE,
        FLUSH_AT_NEW_PROTOCOL,
        FLUSH_AT_END
    } flush;

    struct held *in_use[2]; /* copies that the last step's events may point into */
    uint8_t repacked[MAX_DATAGRAM];
    bool has_failed;
    struct error error;
};

void router_open(struct router *router, const struct sequencer_setup *setup,
                 struct counters *counters, struct events *events, struct held_pool *pool);
void router_close(struct router *router);

/* Does one step of the work that is left. Returns false if there was none. Only then may any of the
 * following be called. */
bool router_step(struct router *router);
static inline bool router_has_work(const struct router *router)
{
    return router->resolve || router->replay.count || router->flush;
}

/* Takes a parsed packet that is already counted as received. */
void router_add(struct router *router, const struct packet *packet);
/* Promises that every packet that arrived before this time has been added. Returns whether that
 * left work to do. */
bool router_advance_time(struct router *router, int64_t now_ns);
/* Begins the segment whose first packets are held, or else is as placer_catch_up. Returns whether
 * that left work to do, after which it must be called again. */
bool router_catch_up(struct router *router);
/* Has every held packet placed or dropped without waiting for more, and the segment ended. */
void router_flush(struct router *router, enum flush flush);

/* Returns the arrival of the latest packet that was placed or queued. */
static inline int64_t router_last_arrival_ns(const struct router *router)
{
    return MAX(router->placer.last_arrival_ns, router->acquiring.last_arrival_ns);
}

/* Returns the longest time between two packets that is no silence. */
static inline int64_t router_silence_ns(const struct router *router)
{
    return router->max_gap_ns + router->acquiring.packet_ns;
}

/* Whether router_advance_time plainly has nothing to do at this time. */
static inline bool router_is_recent(const struct router *router, int64_t now_ns)
{
    return (uint64_t)(now_ns - router_last_arrival_ns(router)) <=
           (uint64_t)MIN(router->max_gap_ns, IDLE_NS);
}

static inline bool router_is_done(const struct router *router)
{
    return router->has_failed || router->placer.has_reached_duration;
}
