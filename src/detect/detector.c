#include "detect/detector.h"

#include "base/memory.h"
#include "detect/floor.h"

#include <stdlib.h>

/* An event reaches across this many quiet bins, and quiet rows. */
enum {
    GAP_BINS = 2,
    GAP_ROWS = 1
};

struct extent {
    uint32_t first, end;
};

/* An event that goes on, or a run of hot bins in one row. */
struct patch {
    struct extent all, latest; /* bins of all its rows, and of the last */
    int64_t sample, end_sample;
    uint32_t peak_bin;
    float peak, noise;
};

/* In ascending order of their latest bins. */
struct patches {
    struct patch *items;
    size_t count, capacity;
};

struct watch {
    struct floor floor;
    int64_t judged_until; /* the end of its latest row with frames */
    struct patches open;
};

struct detector {
    const struct row_desc *row_desc;
    struct detector_sink sink;
    struct watch *signals;
    struct patches runs, merged; /* scratch */
    int64_t end_sample;          /* of the latest row */
};

struct detector *detector_create(const struct row_desc *row_desc, struct detector_sink sink)
{
    struct detector *detector = memory_new(1, sizeof(*detector));
    *detector = (struct detector){row_desc, sink,
                                  memory_new(row_desc->layout.n_signals, sizeof(struct watch))};
    for (unsigned i = 0; i < row_desc->layout.n_signals; i++) {
        if (!floor_open(&detector->signals[i].floor, row_desc->layout.bins)) {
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

static void append(struct patches *patches, struct patch patch)
{
    if (patches->count == patches->capacity) {
        patches->capacity = MAX(16, 2 * patches->capacity);
        patches->items = memory_resize(patches->items, patches->capacity, sizeof(patch));
    }
    patches->items[patches->count++] = patch;
}

static struct extent hull(struct extent a, struct extent b)
{
    return (struct extent){MIN(a.first, b.first), MAX(a.end, b.end)};
}

static void absorb(struct patch *into, const struct patch *from)
{
    into->all = hull(into->all, from->all);
    if (from->end_sample >= into->end_sample)
        into->latest =
            from->end_sample > into->end_sample ? from->latest : hull(into->latest, from->latest);
    into->sample = MIN(into->sample, from->sample);
    into->end_sample = MAX(into->end_sample, from->end_sample);
    if (from->peak > into->peak) {
        into->peak_bin = from->peak_bin;
        into->peak = from->peak;
        into->noise = from->noise;
    }
}

static struct event describe(const struct detector *detector, unsigned signal,
                             const struct patch *patch)
{
    const struct row_desc *row_desc = detector->row_desc;
    double first_hz = row_desc_first_frequency_hz(row_desc, signal),
           width_hz = row_desc_bin_width_hz(row_desc);
    int64_t samples = patch->end_sample - patch->sample;
    return (struct event){
        .signal = row_desc->segment.signals[signal].id,
        .segment = row_desc->segment.number,
        .sample = patch->sample,
        .samples = samples,
        .time_ns = segment_time_ns(&row_desc->segment, patch->sample),
        .duration_s = (double)(samples / row_desc->segment.rate_hz),
        .low_hz = first_hz + (patch->all.first - 0.5) * width_hz,
        .high_hz = first_hz + (patch->all.end - 0.5) * width_hz,
        .peak_hz = first_hz + patch->peak_bin * width_hz,
        .peak_db = 10 * log10((double)patch->peak),
        .snr_db = 10 * log10((double)patch->peak / patch->noise),
    };
}

static void end_event(const struct detector *detector, unsigned signal, const struct patch *patch)
{
    struct event event = describe(detector, signal, patch);
    event.is_cut = patch->end_sample == detector->end_sample;
    detector->sink.end(detector->sink.user, &event);
}

static void find_runs(struct detector *detector, const struct floor *floor, const float *power,
                      int64_t sample)
{
    struct patches *runs = &detector->runs;
    for (uint32_t bin = 0; bin < floor->bins; bin++) {
        if (!floor->is_hot[bin])
            continue;
        struct patch one = {{bin, bin + 1}, {bin, bin + 1},   sample, detector->end_sample, bin,
                            power[bin],     floor->level[bin]};
        if (runs->count && bin <= runs->items[runs->count - 1].all.end + GAP_BINS)
            absorb(&runs->items[runs->count - 1], &one);
        else
            append(runs, one);
    }
}

static void end_quiet(struct detector *detector, unsigned signal, int64_t next_sample)
{
    struct patches *open = &detector->signals[signal].open;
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
static void merge(struct detector *detector, struct patches *open)
{
    struct patches *runs = &detector->runs, *merged = &detector->merged;
    uint32_t reach = 0;
    merged->count = 0;
    for (size_t i = 0, j = 0; i < open->count || j < runs->count;) {
        bool is_open_next =
            j == runs->count ||
            (i < open->count && open->items[i].latest.first < runs->items[j].latest.first);
        const struct patch *next = is_open_next ? &open->items[i++] : &runs->items[j++];
        if (merged->count && next->latest.first <= reach + GAP_BINS)
            absorb(&merged->items[merged->count - 1], next);
        else
            append(merged, *next);
        reach = MAX(reach, next->latest.end);
    }
    struct patches before = *open;
    *open = *merged;
    *merged = before;
}

static void take_signal(struct detector *detector, unsigned signal, const uint8_t *row)
{
    const struct row_desc *row_desc = detector->row_desc;
    struct watch *watch = &detector->signals[signal];
    const float *power =
        row_values(&row_desc->layout, row, PRODUCT_POWER) + (size_t)signal * row_desc->layout.bins;
    int64_t sample = ((const struct row_head *)row)->sample;
    uint32_t frames = row_frames(&row_desc->layout, row)[signal];
    end_quiet(detector, signal, sample);
    if (!frames || !isfinite(power[0]))
        return;

    if (sample != watch->judged_until)
        floor_cool(&watch->floor);
    watch->judged_until = detector->end_sample;
    floor_judge(&watch->floor, row_desc, power, frames);
    detector->runs.count = 0;
    find_runs(detector, &watch->floor, power, sample);
    merge(detector, &watch->open);

    long double longest = row_desc->config->detect.max_duration * row_desc->segment.rate_hz;
    size_t kept = 0;
    for (size_t i = 0; i < watch->open.count; i++) {
        const struct patch *patch = &watch->open.items[i];
        if (patch->sample == sample)
            detector->sink.begin(detector->sink.user, sample);
        /* Over a sender's zeros, even noise is an event, and must not hide the others for long. */
        int64_t samples = patch->end_sample - patch->sample;
        bool lacks_floor = patch->noise == 0 &&
                           samples >= FLOOR_MIN_ROWS * row_desc_step(row_desc) &&
                           !config_detects_by_level(row_desc->config);
        if (lacks_floor)
            floor_restart(&watch->floor);
        if (samples < longest && !lacks_floor) {
            watch->open.items[kept++] = *patch;
            continue;
        }
        floor_accept(&watch->floor, row_desc, power, patch->latest.first, patch->latest.end);
        end_event(detector, signal, patch);
    }
    watch->open.count = kept;
    end_quiet(detector, signal, detector->end_sample);
}

void detector_take(struct detector *detector, const uint8_t *row)
{
    detector->end_sample =
        ((const struct row_head *)row)->sample + row_desc_step(detector->row_desc);
    for (unsigned signal = 0; signal < detector->row_desc->layout.n_signals; signal++)
        take_signal(detector, signal, row);
}

void detector_finish(struct detector *detector)
{
    for (unsigned signal = 0; signal < detector->row_desc->layout.n_signals; signal++)
        end_quiet(detector, signal, INT64_MAX);
}

size_t detector_list_open(const struct detector *detector, struct event *events, size_t most)
{
    size_t count = 0;
    for (unsigned signal = 0; signal < detector->row_desc->layout.n_signals; signal++) {
        const struct patches *open = &detector->signals[signal].open;
        for (size_t i = 0; i < open->count && count + i < most; i++)
            events[count + i] = describe(detector, signal, &open->items[i]);
        count += open->count;
    }
    return count;
}
