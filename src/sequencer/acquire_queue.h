/* acquire_queue.h: queues a segment's first packets, and decides when there are enough for
 * acquire_resolve. */
#pragma once

#include "sequencer/acquire.h"

struct acquire_queue {
    struct held_queue queue;
    struct held_queue *replay; /* takes the packets that are to be routed again */
    const struct sequencer_setup *setup;
    struct substream_table *table;
    struct counters *counters;
    struct timebase timebase;
    int64_t last_arrival_ns; /* of the latest packet that was queued */
    int64_t packet_ns;       /* how long its samples last, if that is known */
    long double packet_samples;
    size_t heap_packets;

    struct split split;   /* why the next segment is being acquired */
    bool follows_silence; /* if so, a lone packet is a stray, not a very short segment */
    bool follows_loss;    /* this host lost packets just before the first one queued */
    /* The ending segment's substreams that lag behind, and how far they may. */
    unsigned n_awaited;
    int64_t lag_bits;
    /* Why the packets have not been enough for the config so far, and their bytes. */
    struct error shortage;
    size_t short_bytes;
    /* A substream whose missing context delays the first segment, or NULL. */
    const struct substream_entry *undescribed;
    int64_t undescribed_since_ns;
};

/* Call at a split. The queue then waits for each substream that is still sending. */
void acquire_queue_begin(struct acquire_queue *acquiring, const struct placer *placer,
                         struct split split);
/* Call just before the running segment ends. */
void acquire_queue_note_end(struct acquire_queue *acquiring, const struct placer *placer,
                            bool is_silent);
/* Whether some substream has queued enough packets to confirm each other. */
bool acquire_queue_may_resolve(const struct acquire_queue *acquiring);
/* Queues a data packet that no running segment takes. Returns whether it is time to resolve. */
bool acquire_queue_add(struct acquire_queue *acquiring, const struct packet *packet);
/* Queues a change of context behind the packets that it must not apply to. */
void acquire_queue_add_change(struct acquire_queue *acquiring, const struct packet *packet);
/* Begins a segment in `placer`, which must have none running, or drops the oldest queued packets if
 * they form none. The rest go to `replay`. `is_final` means that no more packets will come to
 * confirm them. Returns 1 if a segment began, 0 if not, or -1. */
int acquire_queue_resolve(struct acquire_queue *acquiring, struct placer *placer, bool is_final,
                          struct error *err);
/* Returns whether the first segment must keep waiting, because a substream has queued 8 packets and
 * still lacks context. The wait is limited in time (live) or in memory (files). */
bool acquire_queue_needs_context(struct acquire_queue *acquiring, int64_t now_ns);
