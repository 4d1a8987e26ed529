#include "output/output_stats.h"

#include "base/clock.h"

#include <string.h>

struct output_report output_stats_read(struct output_stats *stats)
{
    monitor_enter(&stats->monitor);
    struct output_report report = stats->report;
    monitor_leave(&stats->monitor);
    return report;
}

void output_stats_count_dropped(struct output_stats *stats, uint64_t rows)
{
    monitor_enter(&stats->monitor);
    stats->report.rows_dropped += rows;
    stats->report.dropped_ns = clock_monotonic_ns();
    monitor_leave(&stats->monitor);
}

/* One NaN or infinity among a frame's samples spoils every bin, so checking one bin is enough. */
static bool is_valid(const struct row_layout *layout, const uint8_t *row, size_t signal)
{
    enum product product = (enum product)__builtin_ctz(layout->products);
    size_t floats = PRODUCT_BIT(product) & PAIR_PRODUCTS
                        ? 0
                        : (size_t)layout->bins * (products[product].is_complex ? 2 : 1);
    /* With more than two signals there are several pairs, and the first says nothing about the
     * others. */
    bool can_check = product != PRODUCT_CROSS || layout->n_signals == 2;
    return row_frames(layout, row)[signal] &&
           (!can_check || isfinite(row_values(layout, row, product)[signal * floats]));
}

/* Updates each signal's `valid_ns`. Returns the signal that has gone longest without a valid
 * row. */
static unsigned update_valid_times(struct output_stats *stats, const struct row_desc *row_desc,
                                   const uint8_t *rows, size_t n_rows, int64_t computed_ns)
{
    unsigned stalest = 0;
    for (unsigned signal = 0; signal < row_desc->layout.n_signals; signal++) {
        if (stats->ids[signal] != row_desc->segment.signals[signal].id)
            stats->valid_ns[signal] = 0;
        stats->ids[signal] = row_desc->segment.signals[signal].id;
        for (size_t i = 0; i < n_rows && stats->valid_ns[signal] != computed_ns; i++)
            if (is_valid(&row_desc->layout, rows + i * row_desc->layout.bytes, signal))
                stats->valid_ns[signal] = computed_ns;
        stalest = stats->valid_ns[signal] < stats->valid_ns[stalest] ? signal : stalest;
    }
    return stalest;
}

static void record_file(struct output_report *report, const struct output_file *file, bool is_new)
{
    if (is_new) {
        report->files++;
        *report->path = '\0';
        text_append(report->path, sizeof(report->path), "%s", file->path);
    }
    if (report->files > LISTED_FILES)
        return;
    memcpy(report->listed[report->files - 1].path, report->path, sizeof(report->path));
    report->listed[report->files - 1].rows = file->rows;
}

bool output_stats_add_rows(struct output_stats *stats, const struct output_file *file,
                           const uint8_t *rows, size_t n_rows, int64_t computed_ns)
{
    unsigned stalest = update_valid_times(stats, file->row_desc, rows, n_rows, computed_ns);
    struct output_report *report = &stats->report;
    monitor_enter(&stats->monitor);
    bool was_failing = report->is_failing;
    report->is_failing = false;
    report->rows += n_rows;
    report->row_s =
        row_desc_row_seconds(file->row_desc) +
        (double)(config_frame_samples(file->row_desc->config) / file->row_desc->segment.rate_hz);
    report->newest_ns = computed_ns;
    report->valid_ns = stats->valid_ns[stalest];
    report->stalest_signal = stats->ids[stalest];
    if (*file->path)
        record_file(report, file, n_rows == file->rows);
    monitor_leave(&stats->monitor);
    return was_failing;
}

void output_stats_add_error(struct output_stats *stats, const struct error *err)
{
    monitor_enter(&stats->monitor);
    stats->report.errors++;
    stats->report.is_failing = true;
    stats->report.error = *err;
    monitor_leave(&stats->monitor);
}

void output_stats_add_time(struct output_stats *stats, int64_t spent_ns)
{
    monitor_enter(&stats->monitor);
    stats->report.write_s += (double)spent_ns * 1e-9;
    monitor_leave(&stats->monitor);
}
