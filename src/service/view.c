#include "service/view.h"

#include "base/json.h"
#include "base/ranges.h"
#include "base/spectrum.h"
#include "output/row_levels.h"

#include <stdlib.h>

enum {
    MAX_ROW_COLUMNS = 8192,
    MAX_COLUMNS = 1 << 16, /* in one answer; the oldest rows are left out to fit */
    MAX_ROWS = 512,
    LISTED_EVENTS = 32,
};

static const char slow_name[] = "slow:";

/* What a request is about. */
struct view {
    const struct query *query;
    const struct waterfall *waterfall; /* its monitor is held */
    size_t plane;
    uint64_t columns;
};

static const char *name_of(const struct output *output)
{
    return output->settings->role == ROLE_VIEW     ? ""
           : output->settings->role == ROLE_DETECT ? "detect:"
                                                   : output->settings->name;
}

/* Lists the outputs in `answer`. Returns the waterfall of the one asked for, or else of the live
 * view, or NULL if the run is ending. */
static struct waterfall *choose_waterfall(struct pipeline *pipeline, const struct query *query,
                                          json_t *answer)
{
    const char *wanted = control_query_text(query, "output");
    const struct output *chosen = NULL;
    json_t *names = json_array();
    for (const struct output *output = pipeline->outputs.first; output; output = output->next) {
        if (!output->writer || output->settings->fft.skips_fft)
            continue;
        json_t *name = json_text(name_of(output));
        if (strcmp(json_string_value(name), wanted) == 0 || (!chosen && !*name_of(output)))
            chosen = output;
        if (*name_of(output))
            json_array_append(names, name);
        json_decref(name);
    }
    json_object_set_new(answer, "outputs", names);
    if (!chosen)
        return NULL;
    struct waterfall *waterfall = chosen->writer->waterfall;
    bool is_slow = waterfall->slow && strcmp(wanted, slow_name) == 0;
    json_object_set_new(answer, "output", json_text(is_slow ? slow_name : name_of(chosen)));
    waterfall_watch(waterfall);
    return is_slow ? waterfall->slow : waterfall;
}

/* Describes the waterfall in `answer`, and returns the view of it. It has at least one line. */
static struct view open_view(const struct waterfall *waterfall, const struct query *query,
                             uint64_t max_columns, json_t *answer)
{
    const struct row_desc *row_desc = waterfall->row_desc;
    enum product product = row_levels_product(&row_desc->layout);
    struct view view = {query, waterfall, 0,
                        MIN(MAX(control_query_count(query, "columns", 1024), 1), max_columns)};
    json_t *ids = json_array();
    uint64_t wanted = control_query_count(query, "signal", UINT64_MAX);
    for (size_t i = 0; i < waterfall->n_planes; i++) {
        uint64_t id = PRODUCT_BIT(product) & PAIR_PRODUCTS ? i : row_desc->segment.signals[i].id;
        json_array_append_new(ids, json_integer((json_int_t)id));
        view.plane = id == wanted ? i : view.plane;
    }
    bool is_ratio = product == PRODUCT_KURTOSIS || product == PRODUCT_OCCUPANCY;
    json_object_update_new(answer, json_pack("{sO so ss ss sf sf}", "signal",
                                             json_array_get(ids, view.plane), "signals", ids,
                                             "product", products[product].name, "unit",
                                             is_ratio ? "" : row_desc_unit(row_desc), "row_s",
                                             waterfall_line_seconds(waterfall), "bin_width_hz",
                                             row_desc_bin_width_hz(row_desc)));
    return view;
}

static double low_edge_hz(const struct view *view, const struct line *line)
{
    return line->planes[view->plane].first_hz - line->bin_width_hz / 2;
}

/* Returns the bins that reach between two frequencies of the query, or all if it lacks them. */
static struct range find_bins(const struct view *view, const struct line *line, const char *low,
                              const char *high)
{
    double low_hz = control_query_number(view->query, low),
           high_hz = control_query_number(view->query, high), edge_hz = low_edge_hz(view, line),
           first = 0, end = (double)view->waterfall->bins;
    if (low_hz < high_hz) {
        first = fmin(fmax(floor((low_hz - edge_hz) / line->bin_width_hz), 0), end);
        end = fmin(fmax(ceil((high_hz - edge_hz) / line->bin_width_hz), first), end);
    }
    return (struct range){(int64_t)first, (int64_t)end};
}

/* The bins that are shown, and how many make a column. */
struct columns {
    size_t first, bins, per_column;
};

/* Adds the members that place the line in time and its columns in frequency. */
static struct columns describe_axes(const struct view *view, uint64_t number, json_t *object)
{
    const struct line *line = waterfall_line(view->waterfall, number);
    struct range range = find_bins(view, line, "low_hz", "high_hz");
    size_t bins = (size_t)(range.end - range.begin),
           per_column = MAX(1, (bins + view->columns - 1) / view->columns);
    double edge_hz = low_edge_hz(view, line), width_hz = line->bin_width_hz;
    const struct json_member members[] = {
        {"number", json_integer((json_int_t)number)},
        {"time_s", json_real((double)line->time_ns * 1e-9)},
        {"seconds", json_real(line->seconds)},
        {"segment", json_integer(line->segment)},
        {"share", json_real(round(1e6 * line->planes[view->plane].share) / 1e6)},
        {"band_hz", json_pack("[ff]", edge_hz, edge_hz + width_hz * (double)view->waterfall->bins)},
        {"low_hz", json_real(edge_hz + (double)range.begin * width_hz)},
        {"column_hz", json_real((double)per_column * width_hz)},
    };
    json_object_update_new(object, json_members(members, COUNT_OF(members)));
    return (struct columns){(size_t)range.begin, bins, per_column};
}

static json_t *describe_level(float level, double steps_per_db)
{
    return isfinite(level) ? json_integer(lrint(10 * steps_per_db * log10(fmax(level, 1e-30))))
                           : json_null();
}

/* A column is the strongest of its bins, so that a narrow tone stays visible. */
static json_t *describe_packed(const packed_level *levels, struct columns columns,
                               double steps_per_db)
{
    json_t *array = json_array();
    for (size_t first = 0; first < columns.bins; first += columns.per_column) {
        float peak = -INFINITY;
        /* GCC 12 for aarch64 crashes on this loop with fmaxf. */
        for (size_t bin = first; bin < MIN(first + columns.per_column, columns.bins); bin++)
            peak = MAX(waterfall_unpack(levels[bin]), peak);
        json_array_append_new(array, describe_level(peak, steps_per_db));
    }
    return array;
}

static void add_rows(const struct view *view, bool is_throttled, json_t *answer)
{
    const struct waterfall *waterfall = view->waterfall;
    bool is_max = strcmp(control_query_text(view->query, "product"), "max") == 0;
    uint64_t end = MIN(control_query_count(view->query, "before", UINT64_MAX), waterfall->next),
             first = MAX(MAX(control_query_count(view->query, "after", 0), waterfall->first),
                         end - MIN(end, MIN(MAX_COLUMNS / view->columns, MAX_ROWS)));
    if (is_throttled)
        json_object_set_new(answer, "next", json_integer((json_int_t)MIN(first, waterfall->next)));
    for (uint64_t number = first; number < end && !is_throttled; number++) {
        const struct line *line = waterfall_line(waterfall, number);
        json_t *row = json_object();
        struct columns columns = describe_axes(view, number, row);
        columns.bins = line->planes[view->plane].share > 0 ? columns.bins : 0;
        json_object_set_new(
            row, "columns",
            describe_packed(waterfall_levels(waterfall, line, view->plane, is_max) + columns.first,
                            columns, 10));
        json_array_append_new(json_object_get(answer, "rows"), row);
    }
    double time_s = control_query_number(view->query, "time_s");
    for (uint64_t number = waterfall->next; !isnan(time_s) && number-- > waterfall->first;) {
        if ((double)waterfall_line(waterfall, number)->time_ns * 1e-9 <= time_s) {
            json_object_set_new(answer, "found", json_integer((json_int_t)number));
            break;
        }
    }
}

/* Returns the mean of some bins over the lines up to `last`, or NULL if these have no frames. */
static float *average_lines(const struct view *view, uint64_t last, size_t first_bin, size_t bins,
                            json_t *answer)
{
    const struct waterfall *waterfall = view->waterfall;
    uint64_t count = MAX(control_query_count(view->query, "rows", 1), 1),
             first = MAX(MAX(waterfall->first, waterfall_line(waterfall, last)->tuned),
                         last + 1 - MIN(last + 1, count));
    float *means = calloc(bins + 1, sizeof(*means));
    double total = 0;
    for (uint64_t number = first; number <= last; number++) {
        const struct line *line = waterfall_line(waterfall, number);
        total += line->planes[view->plane].share * line->seconds;
    }
    for (uint64_t number = first; number <= last && means && total > 0; number++) {
        const struct line *line = waterfall_line(waterfall, number);
        const packed_level *levels =
            waterfall_levels(waterfall, line, view->plane, false) + first_bin;
        float weight = (float)(line->planes[view->plane].share * line->seconds / total);
        for (size_t bin = 0; bin < bins; bin++)
            means[bin] += weight * waterfall_unpack(levels[bin]);
    }
    json_object_set_new(answer, "averaged", json_integer((json_int_t)(last + 1 - first)));
    if (total > 0)
        return means;
    free(means);
    return NULL;
}

static void add_mean(const struct view *view, uint64_t last, struct columns columns, json_t *answer)
{
    float *means = average_lines(view, last, columns.first, columns.bins, answer);
    json_t *levels = json_array(), *offsets = json_array();
    for (size_t first = 0; means && first < columns.bins; first += columns.per_column) {
        size_t peak = first;
        for (size_t bin = first; bin < MIN(first + columns.per_column, columns.bins); bin++)
            peak = means[bin] > means[peak] || isnan(means[peak]) ? bin : peak;
        json_array_append_new(levels, describe_level(means[peak], 100));
        json_array_append_new(offsets, json_integer((json_int_t)(peak - first)));
    }
    json_object_update_new(answer, json_pack("{so so}", "columns", levels, "peak_bins", offsets));
    free(means);
}

static void add_hold(const struct view *view, uint64_t last, struct columns columns, json_t *answer)
{
    const struct waterfall *waterfall = view->waterfall;
    uint64_t tuned = waterfall_line(waterfall, waterfall->next - 1)->tuned,
             from = control_query_count(view->query, "hold_from", UINT64_MAX);
    if (from == UINT64_MAX || last < tuned)
        return;
    const packed_level *whole = waterfall->hold + view->plane * waterfall->bins + columns.first;
    packed_level *part = from > tuned ? calloc(columns.bins + 1, sizeof(*part)) : NULL;
    for (uint64_t number = MAX(from, waterfall->first); part && number < waterfall->next;
         number++) {
        const packed_level *levels =
            waterfall_levels(waterfall, waterfall_line(waterfall, number), view->plane, true) +
            columns.first;
        for (size_t bin = 0; bin < columns.bins; bin++)
            part[bin] = MAX(part[bin], levels[bin]);
    }
    if (from < waterfall->next && (part || from <= tuned))
        json_object_set_new(answer, "hold", describe_packed(part ? part : whole, columns, 100));
    json_object_set_new(answer, "tuned", json_integer((json_int_t)tuned));
    free(part);
}

static void add_band(const struct view *view, uint64_t last, json_t *answer)
{
    if (!(control_query_number(view->query, "band_low_hz") <
          control_query_number(view->query, "band_high_hz")))
        return;
    const struct line *line = waterfall_line(view->waterfall, last);
    struct range range = find_bins(view, line, "band_low_hz", "band_high_hz");
    size_t bins = (size_t)(range.end - range.begin);
    float *means = bins ? average_lines(view, last, (size_t)range.begin, bins, answer) : NULL;
    if (!means)
        return;
    struct band_measures measures = spectrum_measure_band(means, bins);
    double power = row_desc_band_power(view->waterfall->row_desc, measures.sum);
    json_object_update_new(
        answer,
        json_pack("{so so}", "power_db", json_real_or_null(10 * log10(power)), "occupied_hz",
                  json_real_or_null(measures.occupied_bins * line->bin_width_hz)));
    free(means);
}

static void add_trace(const struct view *view, bool is_throttled, json_t *answer)
{
    const struct waterfall *waterfall = view->waterfall;
    uint64_t end = MIN(control_query_count(view->query, "before", UINT64_MAX), waterfall->next);
    json_object_set_new(answer, "is_throttled", json_boolean(is_throttled));
    if (is_throttled || end <= waterfall->first)
        return;
    struct columns columns = describe_axes(view, end - 1, answer);
    add_mean(view, end - 1, columns, answer);
    add_hold(view, end - 1, columns, answer);
    add_band(view, end - 1, answer);
}

static json_t *describe(struct pipeline *pipeline, const struct query *query, json_t *answer,
                        uint64_t max_columns, bool is_throttled,
                        void (*add)(const struct view *, bool, json_t *))
{
    struct waterfall *waterfall = choose_waterfall(pipeline, query, answer);
    if (!waterfall)
        return answer;
    monitor_enter(&waterfall->monitor);
    json_object_update_new(answer, json_pack("{sI sI sI}", "first", (json_int_t)waterfall->first,
                                             "next", (json_int_t)waterfall->next, "count",
                                             (json_int_t)waterfall->next));
    if (waterfall->next > waterfall->first) {
        struct view view = open_view(waterfall, query, max_columns, answer);
        add(&view, is_throttled, answer);
    }
    monitor_leave(&waterfall->monitor);
    return answer;
}

json_t *view_describe_rows(struct pipeline *pipeline, const struct query *query, bool is_throttled)
{
    uint64_t n_events = control_query_count(query, "events", LISTED_EVENTS);
    json_t *answer =
        json_pack("{si s[] s[] so}", "next", 0, "signals", "rows", "events",
                  n_events ? event_log_newest(&pipeline->events, MIN(n_events, LISTED_EVENTS))
                           : json_array());
    return describe(pipeline, query, answer, MAX_ROW_COLUMNS, is_throttled, add_rows);
}

json_t *view_describe_trace(struct pipeline *pipeline, const struct query *query, bool is_throttled)
{
    return describe(pipeline, query, json_object(), MAX_COLUMNS, is_throttled, add_trace);
}
