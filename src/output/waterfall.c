#include "output/waterfall.h"

#include "base/clock.h"
#include "base/memory.h"
#include "output/row_levels.h"

#include <stdlib.h>

static const int64_t watch_timeout_ns = 3 * NS_PER_S;
/* A listed output's writer has other work. It keeps lines for no viewer only of rows below the
 * first rate, and reads rows at no more than the second. */
static const double kept_bytes_per_s = 4e6, read_bytes_per_s = 64e6;
/* control.history keeps nothing if it has room for fewer lines. */
static const size_t min_kept_lines = 8;

struct waterfall *waterfall_create(enum output_role role)
{
    struct waterfall *waterfall = memory_new(1, sizeof(*waterfall));
    monitor_init(&waterfall->monitor);
    if (role == ROLE_VIEW) {
        waterfall->slow = memory_new(1, sizeof(*waterfall));
        waterfall->slow->is_slow = true;
        monitor_init(&waterfall->slow->monitor);
    }
    return waterfall;
}

static void free_lines(struct waterfall *waterfall)
{
    free(waterfall->lines);
    free(waterfall->hold);
    free(waterfall->pending.frames);
    free(waterfall->pending.sums);
}

void waterfall_destroy(struct waterfall *waterfall)
{
    for (struct waterfall *slow; waterfall; waterfall = slow) {
        slow = waterfall->slow;
        free_lines(waterfall);
        row_desc_unref(waterfall->row_desc);
        row_desc_unref(waterfall->pending.row_desc);
        monitor_destroy(&waterfall->monitor);
        free(waterfall);
    }
}

static size_t measure_head(size_t n_planes)
{
    return sizeof(struct line) + n_planes * sizeof(struct line_plane);
}

static size_t measure_line(const struct row_layout *layout)
{
    size_t n_planes = row_levels_planes(layout);
    return round_up(measure_head(n_planes) + 2 * n_planes * layout->bins * sizeof(packed_level), 8);
}

/* The live view has half of control.history, its slow lines a quarter, and the detector an eighth.
 * The listed outputs share the rest. */
static size_t count_lines(const struct waterfall *waterfall, const struct row_desc *row_desc)
{
    const struct config *config = row_desc->config;
    size_t bytes = config->control.history ? (size_t)config->control.history : 16 * MIB,
           parts = waterfall->is_slow                      ? 4
                   : waterfall->slow                       ? 2
                   : row_desc->output->role == ROLE_DETECT ? 8
                                                           : 8 * (size_t)config->n_listed;
    return bytes / parts / measure_line(&row_desc->layout);
}

static bool is_kept(const struct waterfall *waterfall, const struct row_desc *row_desc)
{
    const struct control_config *control = &row_desc->config->control;
    const struct output_config *output = row_desc->output;
    return control->history &&
           (control->http ||
            (control->socket && config_is_set(row_desc->config, &control->history))) &&
           !output->is_started && count_lines(waterfall, row_desc) >= min_kept_lines &&
           (output->role != ROLE_LISTED ||
            (double)row_desc->layout.bytes <= kept_bytes_per_s * row_desc_row_seconds(row_desc));
}

void waterfall_watch(struct waterfall *waterfall)
{
    atomic_store(&waterfall->watched_until_ns, clock_monotonic_ns() + watch_timeout_ns);
}

bool waterfall_is_wanted(const struct waterfall *waterfall, const struct row_desc *row_desc)
{
    int64_t until_ns = atomic_load(&waterfall->watched_until_ns);
    return (until_ns && clock_monotonic_ns() < until_ns) ||
           (row_desc && is_kept(waterfall, row_desc));
}

static double least_seconds(const struct waterfall *waterfall, const struct row_desc *row_desc)
{
    return waterfall->is_slow ? 0.98
           : waterfall->slow
               ? 0.04
               : fmax(0.008, (double)measure_line(&row_desc->layout) / kept_bytes_per_s);
}

double waterfall_line_seconds(const struct waterfall *waterfall)
{
    double row_s = row_desc_row_seconds(waterfall->row_desc);
    return row_s * ceil(least_seconds(waterfall, waterfall->row_desc) / row_s - 1e-6);
}

const struct line *waterfall_line(const struct waterfall *waterfall, uint64_t number)
{
    return (const struct line *)(waterfall->lines +
                                 number % waterfall->capacity * waterfall->line_bytes);
}

const packed_level *waterfall_levels(const struct waterfall *waterfall, const struct line *line,
                                     size_t plane, bool is_max)
{
    return (const packed_level *)(line->planes + waterfall->n_planes) +
           (2 * plane + is_max) * waterfall->bins;
}

/* Whether lines of `a` can stay beside lines of `b`. Each carries its own frequency axis, so a
 * retune does not matter. */
static bool can_mix(const struct row_desc *a, const struct row_desc *b)
{
    bool can = a->layout.bins == b->layout.bins && a->layout.n_signals == b->layout.n_signals &&
               a->layout.products == b->layout.products && a->power_scale == b->power_scale &&
               a->average == b->average && strcmp(row_desc_unit(a), row_desc_unit(b)) == 0;
    for (unsigned i = 0; i < a->layout.n_signals && can; i++)
        can = a->segment.signals[i].id == b->segment.signals[i].id;
    return can;
}

/* Forgets all lines, and makes room for ones of these rows. Without memory it has no capacity. */
static void reshape(struct waterfall *waterfall, const struct row_desc *row_desc)
{
    struct pending_line *pending = &waterfall->pending;
    size_t n_planes = row_levels_planes(&row_desc->layout), bins = row_desc->layout.bins,
           capacity = MAX(2, count_lines(waterfall, row_desc)),
           line_bytes = measure_line(&row_desc->layout);
    uint8_t *lines = calloc(capacity, line_bytes);
    /* Memory that is taken at once does not look like a leak. */
    if (lines && is_kept(waterfall, row_desc))
        memory_touch(lines, capacity * line_bytes);
    monitor_enter(&waterfall->monitor);
    free_lines(waterfall);
    row_desc_unref(waterfall->row_desc);
    waterfall->row_desc = row_desc_ref(row_desc);
    waterfall->n_planes = n_planes;
    waterfall->bins = bins;
    waterfall->lines = lines;
    waterfall->line_bytes = line_bytes;
    waterfall->first = waterfall->next;
    waterfall->hold = calloc(n_planes * bins, sizeof(packed_level));
    pending->frames = calloc(n_planes, sizeof(double));
    pending->sums = calloc((2 * n_planes + 1) * bins, sizeof(float));
    waterfall->capacity =
        lines && waterfall->hold && pending->frames && pending->sums ? capacity : 0;
    monitor_leave(&waterfall->monitor);
}

static packed_level pack(float value)
{
    union {
        float value;
        uint32_t bits;
    } number = {value};
    return (packed_level)((MIN(number.bits & 0x7FFFFFFF, 0x7FC00000) + 0x4000) >> 15);
}

/* Writes the line's frequencies, and returns whether they are those of the line before. */
static bool tune_line(const struct waterfall *waterfall, struct line *line)
{
    const struct row_desc *row_desc = waterfall->pending.row_desc;
    const struct line *last =
        waterfall->next > waterfall->first ? waterfall_line(waterfall, waterfall->next - 1) : NULL;
    bool is_of_pairs = PRODUCT_BIT(row_levels_product(&row_desc->layout)) & PAIR_PRODUCTS;
    line->bin_width_hz = row_desc_bin_width_hz(row_desc);
    bool is_same = last && last->bin_width_hz == line->bin_width_hz;
    for (size_t plane = 0; plane < waterfall->n_planes; plane++) {
        line->planes[plane].first_hz =
            row_desc_first_frequency_hz(row_desc, is_of_pairs ? 0 : (unsigned)plane);
        is_same = is_same && last->planes[plane].first_hz == line->planes[plane].first_hz;
    }
    line->tuned = is_same ? last->tuned : waterfall->next;
    return is_same;
}

/* Stores the pending line. The caller has entered the monitor, which this leaves. */
static void store_line(struct waterfall *waterfall)
{
    struct pending_line *pending = &waterfall->pending;
    size_t bins = waterfall->bins, count = waterfall->n_planes * bins;
    struct line *line = (struct line *)waterfall_line(waterfall, waterfall->next);
    line->time_ns = pending->time_ns;
    line->seconds = ((double)pending->end_ns - (double)pending->time_ns) * 1e-9;
    line->segment = pending->row_desc->segment.number;
    if (!tune_line(waterfall, line))
        memset(waterfall->hold, 0, count * sizeof(packed_level));
    for (size_t plane = 0; plane < waterfall->n_planes; plane++) {
        packed_level *means = (packed_level *)waterfall_levels(waterfall, line, plane, false),
                     *maxima = means + bins, *hold = waterfall->hold + plane * bins;
        const float *sums = pending->sums + plane * bins, *most = sums + count;
        float weight = pending->frames[plane] > 0 ? (float)(1 / pending->frames[plane]) : 0;
        line->planes[plane].share = (float)(pending->frames[plane] / (double)pending->n_rows /
                                            (double)pending->row_desc->average);
        for (size_t bin = 0; bin < bins; bin++) {
            means[bin] = pack(sums[bin] * weight);
            maxima[bin] = pack(most[bin]);
            hold[bin] = MAX(hold[bin], maxima[bin]);
        }
    }
    waterfall->next++;
    waterfall->first =
        MAX(waterfall->first, waterfall->next - MIN(waterfall->next, waterfall->capacity));
    const struct row_desc *old = waterfall->row_desc;
    waterfall->row_desc = pending->row_desc;
    monitor_leave(&waterfall->monitor);

    row_desc_unref(old);
    memset(pending->sums, 0, 2 * count * sizeof(float));
    memset(pending->frames, 0, waterfall->n_planes * sizeof(double));
    pending->row_desc = NULL;
    pending->n_rows = 0;
    pending->last_end_ns = pending->end_ns;
}

static void end_line(struct waterfall *waterfall)
{
    if (!waterfall->pending.row_desc)
        return;
    monitor_enter(&waterfall->monitor);
    store_line(waterfall);
}

static void add_plane(struct waterfall *waterfall, const struct row_desc *row_desc,
                      const uint8_t *row, size_t plane)
{
    const struct row_layout *layout = &row_desc->layout;
    size_t bins = waterfall->bins, count = waterfall->n_planes * bins;
    float frames = (float)row_levels_frames(layout, row, plane),
          *sums = waterfall->pending.sums + plane * bins, *most = sums + count;
    if (frames == 0)
        return;
    const float *levels = row_levels(row_desc, row, plane, waterfall->pending.sums + 2 * count),
                *maxima = layout->products & PRODUCT_BIT(PRODUCT_MAX)
                              ? row_values(layout, row, PRODUCT_MAX) + plane * bins
                              : levels;
    row_levels_add(layout, levels, frames, (float)waterfall->pending.frames[plane], sums);
    waterfall->pending.frames[plane] += frames;
    for (size_t bin = 0; bin < bins; bin++)
        most[bin] = MAX(maxima[bin], most[bin]);
}

static void add_row(struct waterfall *waterfall, const struct row_desc *row_desc,
                    const uint8_t *row)
{
    struct pending_line *pending = &waterfall->pending;
    int64_t time_ns = ((const struct row_head *)row)->time_ns;
    double row_s = row_desc_row_seconds(row_desc),
           least_ns = 1e9 * least_seconds(waterfall, row_desc);
    if (pending->row_desc != row_desc || (double)time_ns - (double)pending->end_ns > least_ns)
        end_line(waterfall);
    if (waterfall->row_desc != row_desc && !pending->row_desc &&
        (!waterfall->row_desc || !can_mix(waterfall->row_desc, row_desc)))
        reshape(waterfall, row_desc);
    if (!waterfall->capacity)
        return;
    if (!pending->row_desc) {
        pending->row_desc = row_desc_ref(row_desc);
        pending->time_ns = time_ns;
    }
    pending->end_ns = time_ns + (int64_t)fmin(round(1e9 * row_s), 1e17);
    pending->n_rows++;
    for (size_t plane = 0; plane < waterfall->n_planes; plane++)
        add_plane(waterfall, row_desc, row, plane);
    /* A triggered record after a pause is shown at once. */
    int64_t since_ns = row_desc->segment.has_record_times
                           ? MIN(pending->last_end_ns, pending->time_ns)
                           : pending->time_ns;
    if ((double)pending->end_ns - (double)since_ns < least_ns - 1000)
        return;
    /* Where rows come fast, their readers may care for latency, so a viewer makes the line longer.
     */
    if (row_desc->output->role != ROLE_LISTED || row_s >= 0.05)
        end_line(waterfall);
    else if (monitor_try_enter(&waterfall->monitor))
        store_line(waterfall);
}

void waterfall_add(struct waterfall *waterfall, const struct row_desc *row_desc,
                   const uint8_t *rows, size_t n_rows, bool is_last)
{
    struct pending_line *pending = &waterfall->pending;
    /* The live view's rows are made only if they are wanted. */
    if (!waterfall->slow && !waterfall_is_wanted(waterfall, row_desc))
        return;
    int64_t now_ns = clock_monotonic_ns();
    pending->budget_bytes = fmin(pending->budget_bytes + (double)(now_ns - pending->budget_ns) *
                                                             1e-9 * read_bytes_per_s,
                                 read_bytes_per_s / 16);
    pending->budget_ns = now_ns;
    for (size_t i = 0; i < n_rows && (waterfall->slow || pending->budget_bytes > 0); i++) {
        pending->budget_bytes -= (double)row_desc->layout.bytes;
        for (struct waterfall *each = waterfall; each; each = each->slow)
            add_row(each, row_desc, rows + i * row_desc->layout.bytes);
    }
    for (struct waterfall *each = waterfall; each && is_last; each = each->slow)
        end_line(each);
}
