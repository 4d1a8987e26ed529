#include "output/gap_filler.h"

#include "base/bounds.h"
#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_ROWS = 128,
    MAX_HELD_ROWS = 64,
    MAX_HELD_BYTES = 64 << 20,
    MAX_HELD_SECONDS = 5,
};

void gap_filler_init(struct gap_filler *filler, size_t channels, double row_s, bool fills_channels)
{
    size_t needed = (size_t)fmin(MAX_HELD_ROWS, MAX_HELD_SECONDS / row_s);
    needed = MAX(1, MIN(needed, MAX_HELD_BYTES / sizeof(float) / MAX(channels, 1)));
    *filler = (struct gap_filler){
        .channels = channels,
        .sums = memory_new(channels, sizeof(float)),
        .earlier_sums = memory_new(channels, sizeof(float)),
        .mean = memory_new(channels, sizeof(float)),
        .fills_channels = fills_channels,
        .counts = memory_new(channels, sizeof(float)),
        .earlier_counts = memory_new(channels, sizeof(float)),
        .filled = memory_new(channels, sizeof(float)),
        .needed = needed,
        .empty_before = memory_new(needed, sizeof(uint64_t)),
    };
}

void gap_filler_free(struct gap_filler *filler)
{
    free(filler->sums);
    free(filler->earlier_sums);
    free(filler->mean);
    free(filler->counts);
    free(filler->earlier_counts);
    free(filler->filled);
    free(filler->held);
    free(filler->empty_before);
    *filler = (struct gap_filler){0};
}

/* A channel that has been empty for both blocks keeps its last mean. */
static float update_mean(struct gap_filler *filler, size_t channel)
{
    float count = filler->counts[channel] + filler->earlier_counts[channel];
    if (count > 0)
        filler->mean[channel] = (filler->sums[channel] + filler->earlier_sums[channel]) / count;
    return filler->mean[channel];
}

static void begin_block(const struct gap_filler *filler, float **running, float **earlier)
{
    float *unused = *earlier;
    *earlier = *running;
    *running = memset(unused, 0, sizeof(float) * filler->channels);
}

static void add_to_mean(struct gap_filler *filler, const float *restrict row)
{
    if (filler->summed++ % BLOCK_ROWS == 0) {
        for (size_t channel = 0; channel < filler->channels; channel++)
            update_mean(filler, channel);
        begin_block(filler, &filler->sums, &filler->earlier_sums);
        begin_block(filler, &filler->counts, &filler->earlier_counts);
    }
    float *restrict sums = filler->sums, *restrict counts = filler->counts;
    for (size_t channel = 0; channel < filler->channels; channel++) {
        bool is_finite = fabsf(row[channel]) < INFINITY;
        sums[channel] += is_finite ? row[channel] : 0;
        counts[channel] += is_finite ? 1.0F : 0.0F;
    }
}

static int put_empty(struct gap_filler *filler, uint64_t count, struct gap_sink sink,
                     struct error *err)
{
    for (size_t channel = 0; count && channel < filler->channels; channel++)
        update_mean(filler, channel);
    for (; count; count--)
        if (sink.put(sink.user, filler->mean, true, err) < 0)
            return -1;
    return 0;
}

static bool has_empty_channel(const struct gap_filler *filler, const float *row)
{
    int has = 0;
    for (size_t channel = 0; channel < filler->channels && filler->fills_channels; channel++)
        has |= isnan(row[channel]);
    return has;
}

static int put_held(struct gap_filler *filler, const float *row, struct gap_sink sink,
                    struct error *err)
{
    for (size_t channel = 0; channel < filler->channels; channel++)
        filler->filled[channel] = filler->fills_channels && isnan(row[channel])
                                      ? update_mean(filler, channel)
                                      : row[channel];
    return sink.put(sink.user, filler->filled, false, err);
}

void gap_filler_discard(struct gap_filler *filler)
{
    free(filler->held);
    filler->held = NULL;
    filler->n_held = filler->empty = 0;
}

int gap_filler_flush(struct gap_filler *filler, struct gap_sink sink, struct error *err)
{
    bool is_put = true;
    for (size_t i = 0; i < filler->n_held && is_put; i++)
        is_put = put_empty(filler, filler->empty_before[i], sink, err) == 0 &&
                 put_held(filler, filler->held + i * filler->channels, sink, err) == 0;
    is_put = is_put && put_empty(filler, filler->empty, sink, err) == 0;
    gap_filler_discard(filler);
    return is_put ? 0 : -1;
}

int gap_filler_add(struct gap_filler *filler, const float *row, struct gap_sink sink,
                   struct error *err)
{
    if (row)
        add_to_mean(filler, row);
    if (row && !filler->empty && !filler->n_held && !has_empty_channel(filler, row))
        return sink.put(sink.user, row, false, err);
    if (row && !filler->empty && !filler->n_held && filler->summed >= filler->needed)
        return put_held(filler, row, sink, err);
    if (row) {
        if (!filler->held)
            filler->held = memory_new(filler->needed * filler->channels, sizeof(float));
        memcpy(filler->held + filler->n_held * filler->channels, row,
               sizeof(float) * filler->channels);
        filler->empty_before[filler->n_held++] = filler->empty;
    }
    filler->empty = row ? 0 : filler->empty + 1;
    return MAX(filler->summed, filler->n_held) >= filler->needed
               ? gap_filler_flush(filler, sink, err)
               : 0;
}
