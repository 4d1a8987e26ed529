#include "detect/detector.h"

#include "base/memory.h"
#include "detect/floor.h"

#include <stdlib.h>

/* An event continues across up to this many bins, and this many rows, below the threshold. */
enum {
    GAP_BINS = 2,
    GAP_ROWS = 1
};

struct bin_range {
    uint32_t first, end;
};

/* An area in time and frequency: an open event, or a run of hot bins in one row. */
struct region {
    struct bin_range all, latest; /* the bins of all its rows, and of its latest row */
    int64_t sample, end_sample;
    uint32_t peak_bin;
    float peak, noise;
};

/* Sorted by `latest.first`, ascending. */
struct region_list {
    struct region *items;
    size_t count, capacity;
};

struct signal_state {
    struct floor floor;
    int64_t processed_until; /* the end sample of the latest row that had frames */
    struct region_list open;
};

struct detector {
    const struct row_desc *row_desc;
    struct detector_callbacks callbacks;
    struct signal_state *signals;
    struct region_list runs, merged; /* scratch */
    int64_t end_sample;              /* of the latest row */
};

struct detector *detector_create(const struct row_desc *row_desc,
                                 struct detector_callbacks callbacks)
{
    struct detector *detector = memory_new(1, sizeof(*detector));
    *detector = (struct detector){
        row_desc, callbacks, memory_new(row_desc->layout.n_signals, sizeof(struct signal_state))};
    for (unsigned i = 0; i < row_desc->layout.n_signals; i++) {
        if (!floor_init(&detector->signals[i].floor, row_desc->layout.bins)) {
            detector_destroy(detector);
            return NULL;
        }
    }
    return detector;
}

void detector_destroy(struct detector *detector)
{
    if (!detector)
        return;
    for (unsigned i = 0; i < detector->row_desc->layout.n_signals; i++) {
        floor_free(&detector->signals[i].floor);
        free(detector->signals[i].open.items);
    }
    free(detector->runs.items);
    free(detector->merged.items);
    free(detector->signals);
    free(detector);
}

static void append(struct region_list *list, struct region region)
{
    if (list->count == list->capacity) {
        list->capacity = MAX(16, 2 * list->capacity);
        list->items = memory_resize(list->items, list->capacity, sizeof(region));
    }
    list->items[list->count++] = region;
}

static struct bin_range range_union(struct bin_range a, struct bin_range b)
{
    return (struct bin_range){MIN(a.first, b.first), MAX(a.end, b.end)};
}

static void region_merge(struct region *into, const struct region *from)
{
    into->all = range_union(into->all, from->all);
    if (from->end_sample >= into->end_sample)
        into->latest = from->end_sample > into->end_sample
                           ? from->latest
                           : range_union(into->latest, from->latest);
    into->sample = MIN(into->sample, from->sample);
    into->end_sample = MAX(into->end_sample, from->end_sample);
    if (from->peak > into->peak) {
        into->peak_bin = from->peak_bin;
        into->peak = from->peak;
        into->noise = from->noise;
    }
}

static struct event region_to_event(const struct detector *detector, unsigned signal,
                                    const struct region *region)
{
    const struct row_desc *row_desc = detector->row_desc;
    double first_hz = row_desc_first_frequency_hz(row_desc, signal),
           width_hz = row_desc_bin_width_hz(row_desc);
    int64_t samples = region->end_sample - region->sample;
    return (struct event){
        .signal = row_desc->segment.signals[signal].id,
        .segment = row_desc->segment.number,
        .sample = region->sample,
        .samples = samples,
        .time_ns = segment_time_ns(&row_desc->segment, region->sample),
        .duration_s = (double)(samples / row_desc->segment.rate_hz),
        .low_hz = first_hz + (region->all.first - 0.5) * width_hz,
        .high_hz = first_hz + (region->all.end - 0.5) * width_hz,
        .peak_hz = first_hz + region->peak_bin * width_hz,
        .peak_db = 10 * log10((double)region->peak),
        .snr_db = 10 * log10((double)region->peak / region->noise),
    };
}

static void end_event(const struct detector *detector, unsigned signal, const struct region *region)
{
    struct event event = region_to_event(detector, signal, region);
    event.is_cut = region->end_sample == detector->end_sample;
    detector->callbacks.end(detector->callbacks.user, &event);
}

static void find_runs(struct detector *detector, const struct floor *floor, const float *power,
                      int64_t sample)
{
    struct region_list *runs = &detector->runs;
    for (uint32_t bin = 0; bin < floor->bins; bin++) {
        if (!floor->is_hot[bin])
            continue;
        struct region hot_bin = {
            {bin, bin + 1}, {bin, bin + 1},   sample, detector->end_sample, bin,
            power[bin],     floor->level[bin]};
        if (runs->count && bin <= runs->items[runs->count - 1].all.end + GAP_BINS)
            region_merge(&runs->items[runs->count - 1], &hot_bin);
        else
            append(runs, hot_bin);
    }
}

static void end_quiet_events(struct detector *detector, unsigned signal, int64_t next_sample)
{
    struct region_list *open = &detector->signals[signal].open;
    size_t kept = 0;
    for (size_t i = 0; i < open->count; i++) {
        if (next_sample - open->items[i].end_sample > GAP_ROWS * row_desc_step(detector->row_desc))
            end_event(detector, signal, &open->items[i]);
        else
            open->items[kept++] = open->items[i];
    }
    open->count = kept;
}

/* Sweeps over the open events and the runs together, in order of frequency. */
static void merge_runs(struct detector *detector, struct region_list *open)
{
    struct region_list *runs = &detector->runs, *merged = &detector->merged;
    uint32_t merged_end = 0;
    merged->count = 0;
    for (size_t i = 0, j = 0; i < open->count || j < runs->count;) {
        bool is_open_next =
            j == runs->count ||
            (i < open->count && open->items[i].latest.first < runs->items[j].latest.first);
        const struct region *next = is_open_next ? &open->items[i++] : &runs->items[j++];
        if (merged->count && next->latest.first <= merged_end + GAP_BINS)
            region_merge(&merged->items[merged->count - 1], next);
        else
            append(merged, *next);
        merged_end = MAX(merged_end, next->latest.end);
    }
    struct region_list before = *open;
    *open = *merged;
    *merged = before;
}

static void process_signal(struct detector *detector, unsigned signal, const uint8_t *row)
{
    const struct row_desc *row_desc = detector->row_desc;
    struct signal_state *state = &detector->signals[signal];
    const float *power =
        row_values(&row_desc->layout, row, PRODUCT_POWER) + (size_t)signal * row_desc->layout.bins;
    int64_t sample = ((const struct row_head *)row)->sample;
    uint32_t frames = row_frames(&row_desc->layout, row)[signal];
    end_quiet_events(detector, signal, sample);
    if (!frames || !isfinite(power[0]))
        return;

    if (sample != state->processed_until)
        floor_clear_hot(&state->floor);
    state->processed_until = detector->end_sample;
    floor_update(&state->floor, row_desc, power, frames);
    detector->runs.count = 0;
    find_runs(detector, &state->floor, power, sample);
    merge_runs(detector, &state->open);

    long double max_samples = row_desc->config->detect.max_duration * row_desc->segment.rate_hz;
    size_t kept = 0;
    for (size_t i = 0; i < state->open.count; i++) {
        const struct region *region = &state->open.items[i];
        if (region->sample == sample)
            detector->callbacks.begin(detector->callbacks.user, sample);
        /* If the sender sent only zeros, the floor is 0 and any noise becomes an event that hides
         * the real ones. End such an event after FLOOR_MIN_ROWS, and estimate the floor again. */
        int64_t samples = region->end_sample - region->sample;
        bool lacks_floor = region->noise == 0 &&
                           samples >= FLOOR_MIN_ROWS * row_desc_step(row_desc) &&
                           !config_has_fixed_threshold(row_desc->config);
        if (lacks_floor)
            floor_restart(&state->floor);
        if (samples < max_samples && !lacks_floor) {
            state->open.items[kept++] = *region;
            continue;
        }
        floor_set_from_power(&state->floor, row_desc, power, region->latest.first,
                             region->latest.end);
        end_event(detector, signal, region);
    }
    state->open.count = kept;
    end_quiet_events(detector, signal, detector->end_sample);
}

void detector_add_row(struct detector *detector, const uint8_t *row)
{
    detector->end_sample =
        ((const struct row_head *)row)->sample + row_desc_step(detector->row_desc);
    for (unsigned signal = 0; signal < detector->row_desc->layout.n_signals; signal++)
        process_signal(detector, signal, row);
}

void detector_finish(struct detector *detector)
{
    for (unsigned signal = 0; signal < detector->row_desc->layout.n_signals; signal++)
        end_quiet_events(detector, signal, INT64_MAX);
}

size_t detector_list_open(const struct detector *detector, struct event *events, size_t max_events)
{
    size_t count = 0;
    for (unsigned signal = 0; signal < detector->row_desc->layout.n_signals; signal++) {
        const struct region_list *open = &detector->signals[signal].open;
        for (size_t i = 0; i < open->count && count + i < max_events; i++)
            events[count + i] = region_to_event(detector, signal, &open->items[i]);
        count += open->count;
    }
    return count;
}
