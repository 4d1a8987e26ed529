#include "output/view.h"

#include "base/clock.h"
#include "base/json.h"

#include <stdlib.h>
#include <string.h>

static const int64_t watch_timeout_ns = 3 * NS_PER_S;

enum {
    MAX_ROWS = 64,
    MAX_BYTES = 32 << 20,
    MAX_COLUMNS = 1 << 16, /* total in one response; the oldest rows are left out to fit */
};

void view_init(struct view *view)
{
    monitor_init(&view->monitor);
}

void view_destroy(struct view *view)
{
    row_desc_unref(view->row_desc);
    free(view->rows);
    monitor_destroy(&view->monitor);
}

bool view_is_watched(const struct view *view)
{
    return clock_monotonic_ns() < atomic_load(&view->watched_until_ns);
}

/* Whether rows of `a` can stay beside rows of `b`. Each row carries its own frequency axis, so a
 * retune does not matter. */
static bool can_mix(const struct row_desc *a, const struct row_desc *b)
{
    bool can = a->layout.bins == b->layout.bins && a->layout.n_signals == b->layout.n_signals &&
               a->power_scale == b->power_scale && a->average == b->average;
    for (unsigned i = 0; i < a->layout.n_signals && can; i++)
        can = a->segment.signals[i].id == b->segment.signals[i].id;
    return can;
}

static int view_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                      struct error *err)
{
    struct view *view = file->priv;
    size_t bytes = file->row_desc->layout.bytes;
    monitor_enter(&view->monitor);
    if (!view->rows || !can_mix(view->row_desc, file->row_desc)) {
        free(view->rows);
        view->capacity = MAX(1, MIN(MAX_ROWS, MAX_BYTES / bytes));
        view->rows = malloc(view->capacity * bytes);
        view->first = view->next;
    }
    row_desc_unref(view->row_desc);
    view->row_desc = row_desc_ref(file->row_desc);
    for (size_t i = 0; i < n_rows && view->rows; i++)
        memcpy(view->rows + view->next++ % view->capacity * bytes, rows + i * bytes, bytes);
    view->first = MAX(view->first, view->next - MIN(view->next, view->capacity));
    monitor_leave(&view->monitor);
    file->rows += n_rows;
    return 0;
}

const struct output_ops output_view = {.write = view_write};

/* A column is the strongest of its bins, so that a narrow tone stays visible. Values are in tenths
 * of a dB. */
static json_t *describe_columns(const float *power, size_t bins, size_t per_column)
{
    json_t *columns = json_array();
    for (size_t first = 0; first < bins; first += per_column) {
        float peak = 0;
        for (size_t bin = first; bin < MIN(first + per_column, bins); bin++)
            peak = power[bin] > peak ? power[bin] : peak;
        json_array_append_new(columns, isfinite(power[first]) && isfinite(peak)
                                           ? json_integer(lrint(100 * log10(fmax(peak, 1e-30))))
                                           : json_null());
    }
    return columns;
}

static json_t *describe_row(const struct row_desc *row_desc, const uint8_t *row, size_t signal,
                            const struct view_query *query)
{
    const struct row_layout *layout = &row_desc->layout;
    const struct row_head *head = (const struct row_head *)row;
    double width_hz = head->bin_width_hz,
           edge_hz = ((const double *)(head + 1))[signal] - width_hz / 2;
    double first = 0, end = layout->bins;
    if (query->low_hz < query->high_hz) {
        first = fmin(fmax(floor((query->low_hz - edge_hz) / width_hz), 0), end);
        end = fmin(fmax(ceil((query->high_hz - edge_hz) / width_hz), first), end);
    }
    size_t bins = (size_t)(end - first),
           per_column = MAX(1, (bins + query->columns - 1) / query->columns);
    uint32_t frames = row_frames(layout, row)[signal];
    const float *power =
        row_values(layout, row, PRODUCT_POWER) + signal * layout->bins + (size_t)first;
    const struct json_member members[] = {
        {"time_s", json_real((double)head->time_ns * 1e-9)},
        {"segment", json_integer(*(const uint32_t *)(row + layout->segment_at))},
        {"share", json_real(frames / (double)row_desc->average)},
        {"band_hz", json_pack("[ff]", edge_hz, edge_hz + width_hz * layout->bins)},
        {"low_hz", json_real(edge_hz + first * width_hz)},
        {"column_hz", json_real((double)per_column * width_hz)},
        {"columns", describe_columns(power, frames ? bins : 0, per_column)},
    };
    return json_members(members, COUNT_OF(members));
}

json_t *view_get_rows(struct view *view, const struct view_query *query)
{
    atomic_store(&view->watched_until_ns, clock_monotonic_ns() + watch_timeout_ns);
    json_t *rows = json_array(), *ids = json_array();
    monitor_enter(&view->monitor);
    const struct row_desc *row_desc = view->row_desc;
    size_t signal = 0;
    for (size_t i = 0; row_desc && i < row_desc->layout.n_signals; i++) {
        json_array_append_new(ids, json_integer((json_int_t)row_desc->segment.signals[i].id));
        signal = query->has_signal && row_desc->segment.signals[i].id == query->signal ? i : signal;
    }
    uint64_t first = MAX(MAX(query->after, view->first),
                         view->next - MIN(view->next, MAX_COLUMNS / query->columns));
    uint64_t next = query->is_throttled ? MIN(first, view->next) : view->next;
    for (uint64_t number = first; row_desc && number < next; number++)
        json_array_append_new(
            rows,
            describe_row(row_desc, view->rows + number % view->capacity * row_desc->layout.bytes,
                         signal, query));
    json_t *response =
        json_pack("{sI so so}", "next", (json_int_t)next, "signals", ids, "rows", rows);
    if (row_desc)
        json_object_update_new(response, json_pack("{sI ss sf sf}", "signal",
                                                   (json_int_t)row_desc->segment.signals[signal].id,
                                                   "unit", row_desc_unit(row_desc), "row_s",
                                                   row_desc_row_seconds(row_desc), "bin_width_hz",
                                                   row_desc_bin_width_hz(row_desc)));
    monitor_leave(&view->monitor);
    return response;
}
