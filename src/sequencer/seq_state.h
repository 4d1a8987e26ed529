/* seq_state.h: a substream's sequence state, which turns a packet's count and timestamp into a
 * position. It measures from the head: the packet with the highest position so far. Positions are
 * in bits, because a packet need not hold whole samples, nor its samples fill whole bytes. */
#pragma once

#include "protocol/protocol.h"

struct seq_state {
    struct counting counting;
    unsigned stride_bits;  /* one sample of each signal in the substream */
    uint32_t nominal_bits; /* the usual payload size */
    bool sizes_vary;
    /* Channelised samples come in blocks, which must follow each other. A block is each packet, or
     * else has `block_bits`, and may then be a heap of several packets. */
    bool is_packet_a_block, has_heaps;
    int64_t block_bits;

    bool has_timestamps;         /* the packets have timestamps, and they advance */
    bool has_precise_timestamps; /* they are precise enough to tell how often the count wrapped */
    bool has_exact_timestamps;   /* they are right to the sample, so a jump in them is real */
    double ticks_per_sample;     /* of a TIMESTAMP_SAMPLES fraction */
    double timestamp_rate_hz;    /* samples in one second of the sender's clock */
    double jitter_bits;          /* timestamp error that is tolerated */
    double max_step_bits;        /* input.max_clock_error: a larger clock step ends the segment */

    double max_gap_bits; /* input.max_gap */

    /* The head's count, position and payload size. */
    uint64_t count;
    int64_t position;
    uint32_t bits, block_offset;
    /* The latest timestamp that differed from its predecessor, the first timestamp (from which
     * drift is measured), and their positions. */
    struct timestamp timestamp, first_timestamp;
    int64_t timestamp_position, first_position;
};

enum fit {
    FIT_OK,
    FIT_PAUSE, /* exact timestamps put it further ahead than its count does */
    FIT_WRONG_SIZE,
    FIT_CLOCK_STEP, /* the count is in sequence, but the timestamp has jumped */
    FIT_NOWHERE,    /* too far away, or the count and the timestamp contradict each other */
};

/* Returns the payload's size without padding. */
static inline uint32_t seq_state_payload_bits(const struct seq_state *seq_state,
                                              const struct packet *packet)
{
    /* The usual size has none, and spares a division. */
    bool whole = packet->bits != seq_state->nominal_bits &&
                 (seq_state->counting.padded || seq_state->counting.unit == UNIT_SAMPLES);
    return whole ? packet->bits - packet->bits % seq_state->stride_bits : packet->bits;
}

/* Computes the packet's position. Unless the result is FIT_OK or FIT_PAUSE, `position` is set to
 * the head's. */
enum fit seq_state_locate(const struct seq_state *seq_state, const struct packet *packet,
                          int64_t *position);
/* Whether a packet that lies `distance` from the head keeps to the same blocks. */
enum fit seq_state_fit_blocks(const struct seq_state *seq_state, const struct packet *packet,
                              int64_t distance);
/* Whether the packet is plainly the head's successor: of the usual size, next by its count, and on
 * time. It is a short cut, and may say no where seq_state_locate would put it there too. */
bool seq_state_is_next(const struct seq_state *seq_state, const struct packet *packet);
/* Whether the packet lies near the head in one sequence, and if so at which position. */
bool seq_state_agrees(const struct seq_state *seq_state, const struct packet *packet,
                      int64_t reorder, int64_t *position);
/* Makes the packet the head. */
void seq_state_advance(struct seq_state *seq_state, const struct packet *packet, int64_t position);
/* Returns a copy of `like` that has `packet` as its head, at position 0. */
struct seq_state seq_state_restart(const struct seq_state *like, const struct packet *packet);

/* Computes the bits from count `from` to count `to`, the shorter way round the counter's range.
 * Returns false if the distance is 2^60 bits or more. */
bool seq_state_count_distance(const struct seq_state *seq_state, uint64_t from, uint64_t to,
                              int64_t *bits);
/* Returns that distance, however long, with some whole wraps more. */
__int128 seq_state_count_bits(const struct seq_state *seq_state, uint64_t from, uint64_t to,
                              int64_t wraps);
/* Returns the bits in one of the units that are counted. */
int64_t seq_state_unit_bits(const struct seq_state *seq_state);
/* Returns the bits after which the count repeats. */
double seq_state_range_bits(const struct seq_state *seq_state);
/* Returns the window: how far behind the head a reordered packet may lie. It is `reorder` packets,
 * but without precise timestamps at most half the counter's range, beyond which a packet would seem
 * to be ahead. It is 0 if this host makes the count. */
int64_t seq_state_window_bits(const struct seq_state *seq_state, int64_t reorder);

bool timestamp_equal(struct timestamp a, struct timestamp b);
/* Returns the bits from one timestamp to another. */
double seq_state_timestamp_distance(const struct seq_state *seq_state, struct timestamp from,
                                    struct timestamp to);
/* Returns the bits by which the packet's timestamp is ahead of the counted time, measured from the
 * first timestamp or from the latest. Returns 0 if timestamps are absent or frozen. */
double seq_state_drift_bits(const struct seq_state *seq_state, const struct packet *packet,
                            int64_t position, bool from_first);
