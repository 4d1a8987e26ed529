/* estimate.h: learns a lane's habits from its first packets, some of which may be strays. */
#pragma once

#include "sequencer/seq_state.h"
#include "sequencer/substream_table.h"

enum {
    /* Packets that must agree before a jump, or the start of a lane, is believed. */
    AGREEING_PACKETS = 3,
    /* The same where a burst of old or foreign packets could be mistaken for a new segment. */
    PERSISTENT_PACKETS = 8,
};

struct estimate {
    uint32_t id;
    struct description description;
    struct seq_state seq_state;  /* its head is the first believable packet, at position 0 */
    size_t agreeing;             /* packets that fit that one, itself included */
    const struct packet *lowest; /* of those */
    int64_t lowest_position;
    double timestamp_error_bits; /* their timestamps' total lead over the track's */
    int64_t arrival_ns;          /* of the first of those to arrive */
};

/* Fills in a study whose id and description are set. `packets` are in order of arrival. */
void estimate_substream(struct estimate *estimate, const struct packet *const *packets,
                        size_t count, const struct input_config *input, struct counting counting,
                        const struct context *context);

/* Bits from the lowest packet of one lane to that of another, by timestamps with their jitter
 * averaged out. */
double estimate_timestamp_distance(const struct estimate *from, const struct estimate *to);

/* How far ahead of one packet another may lie and still agree with it. */
int64_t estimate_nearness_bits(const struct seq_state *seq_state, int64_t reorder);
