/* capture.h: the sources of a run, each with its ring and its thread. Main thread, unless noted. */
#pragma once

#include "base/thread.h"
#include "capture/source.h"

struct rx_queue {
    struct ring ring;
    struct block_writer block_writer;
    struct source source;
    struct thread thread;
    struct capture *capture;
    bool failed; /* valid once the ring's horizon is PUBLISHED_ALL */
    struct error error;
};

struct capture {
    const struct config *config;
    struct protocol_probe probe;
    bool is_live, has_packets, has_arrivals;
    unsigned n_rx_queues;
    struct rx_queue *rx_queues;
};

/* Works out the kinds of source and the protocol. Opens files, but no socket. With `stand_in`,
 * every source has its `ops` and `user` instead. capture_close follows whether or not this
 * succeeds. */
int capture_identify(struct capture *capture, const struct config *config,
                     const struct source *stand_in, struct error *err);
/* Opens the sources and starts their threads. Every feed's ring must be open. */
int capture_start(struct capture *capture, struct error *err);
/* Any thread. Live sources first take in what has already reached the host. */
void capture_stop(struct capture *capture);
void capture_join(struct capture *capture);
void capture_close(struct capture *capture);

/* Any thread. Adds the packets that never reached a ring. */
void capture_add_losses(const struct capture *capture, struct counters *counters);
/* Any thread. The fill of the fullest ring, from 0 to 1. */
double capture_fill(const struct capture *capture);
