/* unwrap.h: tells how often a short counter wrapped while its substream was cut off. Two things go
 * on meanwhile: the other substreams, and the time of arrival. Either is believed only as far as it
 * has kept step with the substream so far. */
#pragma once

#include "sequencer/seq_state.h"

/* The recent range of a reference's lead over the substream, in bits. */
struct envelope {
    double low, high;
    double newer_low, newer_high; /* the same since the last renewal, after which they take over */
    uint64_t count;
};

struct unwrap {
    double range_bits;  /* 0 if the counter needs no help */
    double bits_per_ns; /* 0 without arrival times */
    int64_t first_arrival_ns;
    struct envelope lead, arrival;
};

struct unwrap unwrap_make(const struct seq_state *seq_state, bool has_arrival_times);
/* Call for each new head. `lead` is the position of the furthest head before it. */
void unwrap_learn(struct unwrap *unwrap, int64_t position, int64_t lead, int64_t arrival_ns);
/* Sets `wrap_bits` to what must be added to the `position` that a packet's count gives. Returns
 * false if the counter may have wrapped, but nothing tells how often. */
bool unwrap_locate(const struct unwrap *unwrap, const struct seq_state *seq_state, int64_t position,
                   int64_t lead, const struct packet *packet, int64_t *wrap_bits);
/* Returns by how many bits the substream usually lags the furthest head, or 0 if it is not known.
 */
double unwrap_usual_lag(const struct unwrap *unwrap);
