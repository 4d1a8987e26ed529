/* counters.h: finds the fields of a header that count up. The packets have one size. */
#pragma once

#include "tools/inspect/flow_group.h"

enum {
    SEARCHED_BYTES = 128,
    MAX_IDS = 64,
    MAX_COUNTERS = 4,
    NEAR_STEPS = 64, /* the most steps by which loss or reordering may move a counter */
};

/* Each packet with the one before it of the same signal. */
struct pairs {
    struct pair {
        const uint8_t *before, *after;
        int64_t wait_ns;
    } * items;
    size_t count, packet_bytes;
    unsigned n_ids; /* 0 if there are more than MAX_IDS */
};

struct counter_guess {
    struct header_field field;
    int64_t step;      /* by how much it rises from a packet to the next */
    double regularity; /* the share of pairs in which it does */
    double score;
};

/* The likeliest come first. */
struct counters_found {
    struct counter_guess items[MAX_COUNTERS];
    unsigned count;
};

/* Makes up to `most` pairs. `signal` has no width if all packets are one signal. The caller frees
 * `items`. */
struct pairs pairs_make(struct flow_group group, struct header_field signal, size_t most);
/* Returns the field's change, the shorter way round. */
int64_t pair_change(const struct pair *pair, struct header_field field);
/* Returns the share of pairs in which a byte changes by its most common amount but 0. */
double pairs_steadiness(const struct pairs *pairs, size_t offset);

/* Returns how many steps a change is, or INT64_MAX unless that is a whole number. */
int64_t counter_steps(const struct counter_guess *counter, int64_t change);
/* Returns the number of pairs in which the counter does not take one step. */
size_t counter_misfits(const struct counter_guess *counter, const struct pairs *pairs);
/* Whether the step may be the payload's samples or bytes. */
bool counter_fits_payload(const struct counter_guess *counter, size_t packet_bytes);
struct counters_found counters_find(const struct pairs *pairs);

static inline bool field_has_byte(struct header_field field, int64_t offset)
{
    return offset >= field.offset && offset < field.offset + field.bytes;
}
