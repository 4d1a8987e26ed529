/* track.h: turns a packet's count and timestamp into a position, relative to the lane's head.
 * Positions are in bits, since packets need hold neither whole samples nor whole bytes of them. */
#pragma once

#include "protocol/protocol.h"

struct track {
    struct counting counting;
    unsigned instant_bits; /* one sample of each signal in the lane */
    uint32_t usual_bits;   /* of a packet */
    bool sizes_vary;

    bool is_stamped;      /* timestamps advance */
    bool is_timed;        /* and are good enough to tell how often the count wrapped */
    double stamp_rate_hz; /* samples in one second of the sender's clock */
    double jitter_bits;
    double step_bits; /* the largest step of that clock that is no break */

    /* The head: the furthest packet so far. */
    uint64_t count;
    int64_t position;
    uint32_t bits;
    /* The last timestamp that differed from the one before, and the one that drift is judged by. */
    struct stamp stamp, first_stamp;
    int64_t stamp_position, first_position;
};

enum fit {
    FIT_OK,
    FIT_WRONG_SIZE,
    FIT_CLOCK_STEP, /* the count runs on, but the timestamp has leapt */
    FIT_NOWHERE,    /* too far away, or the count and the timestamp contradict each other */
};

/* The packet's bits without padding. */
uint32_t track_payload_bits(const struct track *track, const struct packet *packet);
enum fit track_locate(const struct track *track, const struct packet *packet, int64_t *position);
/* Makes the packet the head. */
void track_advance(struct track *track, const struct packet *packet, int64_t position);
/* A track with the same habits and `packet` as its head, at position 0. */
struct track track_restart(const struct track *like, const struct packet *packet);

/* Bits from the count `from` to the count `to`, the shorter way round. False if absurdly many. */
bool track_count_distance(const struct track *track, uint64_t from, uint64_t to, int64_t *bits);
/* Bits that one tick of the count stands for. */
int64_t track_tick_bits(const struct track *track);
/* How far a packet can lie behind the head and still be told from one far ahead of it. */
int64_t track_window_bits(const struct track *track, int64_t reorder);

bool stamp_equal(struct stamp a, struct stamp b);
/* Bits from one timestamp to another. */
double track_stamp_distance(const struct track *track, struct stamp from, struct stamp to);
/* Seconds by which the packet's timestamp is ahead of the counted time, counting from the first
 * timestamp or from the last. 0 where timestamps are absent or frozen. */
double track_drift_s(const struct track *track, const struct packet *packet, int64_t position,
                     bool from_first);
