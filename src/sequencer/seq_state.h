/* seq_state.h: turns a packet's count and timestamp into a position, relative to the lane's head.
 * Positions are in bits, since packets need hold neither whole samples nor whole bytes of them. */
#pragma once

#include "protocol/protocol.h"

struct seq_state {
    struct counting counting;
    unsigned instant_bits; /* one sample of each signal in the lane */
    uint32_t nominal_bits; /* of a packet */
    bool sizes_vary;

    bool is_timestamped;      /* timestamps advance */
    bool is_timed;            /* and are good enough to tell how often the count wrapped */
    double timestamp_rate_hz; /* samples in one second of the sender's clock */
    double jitter_bits;
    double step_bits; /* the largest step of that clock that is no break */

    /* The head: the furthest packet so far. */
    uint64_t count;
    int64_t position;
    uint32_t bits;
    /* The last timestamp that differed from the one before, and the one that drift is judged by. */
    struct timestamp timestamp, first_timestamp;
    int64_t timestamp_position, first_position;
};

enum fit {
    FIT_OK,
    FIT_WRONG_SIZE,
    FIT_CLOCK_STEP, /* the count runs on, but the timestamp has leapt */
    FIT_NOWHERE,    /* too far away, or the count and the timestamp contradict each other */
};

/* The packet's bits without padding. */
uint32_t seq_state_payload_bits(const struct seq_state *seq_state, const struct packet *packet);
enum fit seq_state_locate(const struct seq_state *seq_state, const struct packet *packet,
                          int64_t *position);
/* Makes the packet the head. */
void seq_state_advance(struct seq_state *seq_state, const struct packet *packet, int64_t position);
/* A track with the same habits and `packet` as its head, at position 0. */
struct seq_state seq_state_restart(const struct seq_state *like, const struct packet *packet);

/* Bits from the count `from` to the count `to`, the shorter way round. False if absurdly many. */
bool seq_state_count_distance(const struct seq_state *seq_state, uint64_t from, uint64_t to,
                              int64_t *bits);
/* Bits that one tick of the count stands for. */
int64_t seq_state_tick_bits(const struct seq_state *seq_state);
/* How far a packet can lie behind the head and still be told from one far ahead of it. */
int64_t seq_state_window_bits(const struct seq_state *seq_state, int64_t reorder);

bool timestamp_equal(struct timestamp a, struct timestamp b);
/* Bits from one timestamp to another. */
double seq_state_timestamp_distance(const struct seq_state *seq_state, struct timestamp from,
                                    struct timestamp to);
/* Seconds by which the packet's timestamp is ahead of the counted time, counting from the first
 * timestamp or from the last. 0 where timestamps are absent or frozen. */
double seq_state_drift_s(const struct seq_state *seq_state, const struct packet *packet,
                         int64_t position, bool from_first);
