/* capture.h: starts and stops the input sources. Each source has an RX queue: the source, its ring
 * of blocks and its capture thread. Main thread only, unless noted. */
#pragma once

#include "base/thread.h"
#include "capture/source.h"

struct rx_queue {
    struct ring ring;
    struct block_writer block_writer;
    struct source source;
    struct thread thread;
    struct capture *capture;
    bool failed; /* valid once ring.published_until_ns is PUBLISHED_ALL */
    struct error error;
};

struct capture {
    const struct config *config;
    struct protocol_probe probe;
    bool is_live, has_packets, has_arrival_times;
    bool can_retune; /* by itself, without a reload */
    unsigned n_rx_queues;
    struct rx_queue *rx_queues;
};

/* Identifies each source's kind, and the protocol. Opens files, but no socket. If `substitute` is
 * not NULL, every source uses its `ops` and `user` instead of being identified. Call capture_close
 * afterwards, even on failure. */
int capture_identify(struct capture *capture, const struct config *config,
                     const struct source *substitute, struct error *err);
/* Opens the sources and starts their threads. Every RX queue's ring must be open. */
int capture_start(struct capture *capture, struct error *err);
/* A source whose channels are listed apart counts as one for each. */
unsigned capture_count_sources(const struct capture *capture);
/* Any thread, for these two, and only for a radio. The first may try the new frequency
 * on the device, which breaks off the samples. With the second, its next samples have the new
 * settings. */
int capture_check_reload(const struct capture *capture, const struct config *config,
                         struct error *err);
void capture_reload(struct capture *capture, const struct config *config);
/* Asks the sources to stop. Live sources first read the packets that have already reached the host.
 * Any thread. */
void capture_stop(struct capture *capture);
/* Any thread. Returns how long ago capture_stop was first called, or 0. */
int64_t capture_stopping_ns(const struct capture *capture);
void capture_join(struct capture *capture);
void capture_close(struct capture *capture);

/* Adds to `counters` the packets dropped by the kernel or because a ring was full. Any thread. */
void capture_add_losses(const struct capture *capture, struct counters *counters);
/* Whether a live source's arrival times are not those of the monotonic clock. Any thread. */
bool capture_has_own_clock(const struct capture *capture);
/* Returns what turns a live packet's arrival time into UTC. Any thread. */
int64_t capture_utc_offset_ns(const struct capture *capture);
/* Returns the fill level of the fullest ring, from 0 to 1. Any thread. */
double capture_fill(const struct capture *capture);
