#include "sequencer/substream.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    REMEMBERED_GAPS = 4096
};

struct fingerprint_entry {
    int64_t position;
    uint32_t fingerprint;
    bool is_set;
};

void substream_open(struct substream *substream, int64_t reorder, bool has_arrival_times)
{
    ranges_append(&substream->awaited, (struct range){0, INT64_MAX});
    if (!substream->is_tracked)
        return;
    substream->window_bits = seq_state_window_bits(&substream->seq_state, reorder);
    substream->unwrap = unwrap_make(&substream->seq_state, has_arrival_times);
    substream->quiet_from_bits = substream->window_bits;
    substream->fingerprint_mask = next_power_of_two(2 * (size_t)reorder + 2) - 1;
    substream->fingerprints =
        memory_new(substream->fingerprint_mask + 1, sizeof(*substream->fingerprints));
}

void substream_close(struct substream *substream)
{
    ranges_free(&substream->awaited);
    ranges_free(&substream->lost);
    free(substream->fingerprints);
    *substream = (struct substream){0};
}

static struct fingerprint_entry *fingerprint_at(const struct substream *substream, int64_t position)
{
    /* Shifting divides by the packet size rounded down to a power of two, and avoids a division. */
    unsigned shift = 31 - (unsigned)__builtin_clz(substream->seq_state.nominal_bits);
    return &substream->fingerprints[(uint64_t)position >> shift & substream->fingerprint_mask];
}

unsigned substream_find_flow(const struct substream *substream, const struct origin *origin)
{
    unsigned at = 0;
    while (at < substream->n_flows && !origin_equal(&substream->flows[at].origin, origin))
        at++;
    return at;
}

int64_t substream_slowest_head(const struct substream *substream, int64_t from)
{
    int64_t slowest = substream->awaits_flows && from <= 0 ? 0 : substream->seq_state.position;
    for (unsigned i = 0; i < substream->n_flows; i++)
        if (substream->flows[i].head >= from)
            slowest = MIN(slowest, substream->flows[i].head);
    return slowest;
}

static void advance_flow(struct substream *substream, const struct origin *origin, int64_t position)
{
    unsigned at = substream->last_flow;
    if (!origin_equal(&substream->flows[at].origin, origin))
        at = substream_find_flow(substream, origin);
    if (at == substream->n_flows) {
        /* In a full table the newest flow gives way. */
        substream->n_flows = MIN(at + 1, MAX_FLOWS_PER_SUBSTREAM);
        at = substream->n_flows - 1;
        substream->flows[at] = (struct substream_flow){*origin, position};
    }
    substream->flows[at].head = MAX(substream->flows[at].head, position);
    substream->last_flow = at;
}

void substream_fill(struct substream *substream, struct range bits, const struct packet *packet)
{
    struct range *last = &substream->awaited.items[substream->awaited.count - 1];
    if (last->begin == bits.begin)
        last->begin = bits.end;
    else
        ranges_remove(&substream->awaited, bits);
    substream->placed_bits += bits.end - bits.begin;
    *fingerprint_at(substream, bits.begin) =
        (struct fingerprint_entry){bits.begin, packet->fingerprint, true};
    advance_flow(substream, &packet->origin, bits.begin);
}

bool substream_declare_lost(struct substream *substream, int64_t floor, struct range *gap)
{
    if (!ranges_take_below(&substream->awaited, floor, gap))
        return false;
    substream->lost_bits += gap->end - gap->begin;
    ranges_append(&substream->lost, *gap);
    struct range forgotten;
    if (substream->lost.count > REMEMBERED_GAPS)
        ranges_take_below(&substream->lost, INT64_MAX, &forgotten);
    return true;
}

bool substream_conflicts(const struct substream *substream, int64_t position, uint32_t fingerprint)
{
    const struct fingerprint_entry *entry = fingerprint_at(substream, position);
    return entry->is_set && entry->position == position && entry->fingerprint != fingerprint;
}
