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

void substream_open(struct substream *substream, int64_t reorder)
{
    ranges_append(&substream->awaited, (struct range){0, INT64_MAX});
    if (!substream->is_tracked)
        return;
    substream->window_bits = seq_state_window_bits(&substream->seq_state, reorder);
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

void substream_fill(struct substream *substream, struct range bits, uint32_t fingerprint)
{
    ranges_remove(&substream->awaited, bits);
    substream->placed_bits += bits.end - bits.begin;
    *fingerprint_at(substream, bits.begin) =
        (struct fingerprint_entry){bits.begin, fingerprint, true};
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
