#include "output/chunk_flags.h"

static const struct sample_flags *flags_of(const struct chunk *chunk, unsigned signal)
{
    return (
        const struct sample_flags *)(chunk->reservation.rows +
                                     row_flags_at(&chunk->row_desc->layout, chunk->n_rows, signal));
}

static int64_t find_first(const struct sample_flags *flags, bool is_missing, struct range within)
{
    uint32_t flip = is_missing ? 0 : UINT32_MAX, mask = UINT32_MAX << within.begin % 32;
    for (int64_t group = within.begin / 32; 32 * group < within.end; group++, mask = UINT32_MAX) {
        uint32_t bits = (flags[group].missing ^ flip) & mask;
        if (bits)
            return MIN(32 * group + __builtin_ctz(bits), within.end);
    }
    return within.end;
}

static struct range find_run(const struct sample_flags *flags, bool is_missing, struct range within)
{
    within.begin = find_first(flags, is_missing, within);
    return (struct range){within.begin, find_first(flags, !is_missing, within)};
}

struct range chunk_find_missing(const struct chunk *chunk, unsigned signal, struct range within)
{
    return find_run(flags_of(chunk, signal), true, within);
}

struct range chunk_find_present(const struct chunk *chunk, unsigned signal, struct range within)
{
    return find_run(flags_of(chunk, signal), false, within);
}

bool chunk_has_present(const struct chunk *chunk, unsigned signal, struct range within)
{
    return within.begin < within.end &&
           find_first(flags_of(chunk, signal), false, within) < within.end;
}

uint64_t chunk_count_clipped(const struct chunk *chunk, unsigned signal, struct range within)
{
    const struct sample_flags *flags = flags_of(chunk, signal);
    uint64_t count = 0;
    for (int64_t group = within.begin / 32; 32 * group < within.end; group++) {
        const uint32_t *clipped = flags[group].clipped;
        if (!(clipped[0] | clipped[1]))
            continue;
        uint32_t mask = UINT32_MAX << MAX(within.begin - 32 * group, 0) &
                        UINT32_MAX >> MAX(32 * group + 32 - within.end, 0);
        count += (uint64_t)(__builtin_popcount(clipped[0] & mask) +
                            __builtin_popcount(clipped[1] & mask));
    }
    return count;
}
