#include "output/output_stats.h"

#include "base/clock.h"
#include "base/log.h"
#include "output/chunk_flags.h"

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

void output_stats_open(struct output_stats *stats, bool is_waiting)
{
    monitor_enter(&stats->monitor);
    stats->report.is_waiting = is_waiting;
    stats->report.opened_ns = clock_monotonic_ns();
    monitor_leave(&stats->monitor);
}

void output_stats_begin_segment(struct output_stats *stats, double first_row_s, bool begins_empty,
                                const struct error *idle_reason)
{
    monitor_enter(&stats->monitor);
    stats->report.first_row_s = first_row_s;
    stats->report.begins_empty = begins_empty;
    stats->report.idle_reason = *idle_reason;
    monitor_leave(&stats->monitor);
}

/* Samples so large that a spectrum overflows spoil most bins, so checking one is enough. */
static bool is_valid(const struct row_layout *layout, const uint8_t *row, size_t signal)
{
    enum product product = (enum product)__builtin_ctz(layout->products);
    size_t floats = PRODUCT_BIT(product) & PAIR_PRODUCTS
                        ? 0
                        : (size_t)layout->bins * (products[product].is_complex ? 2 : 1);
    /* With more than two signals there are several pairs, and the first says nothing about the
     * others. */
    bool can_check = (product != PRODUCT_CROSS || layout->n_signals == 2) &&
                     !layout->complex_bits && product != PRODUCT_IQ && !layout->channels &&
                     !layout->is_head_only;
    return row_frames(layout, row)[signal] &&
           (!can_check || isfinite(row_values(layout, row, product)[signal * floats]));
}

/* Whether one of the chunk's first rows has a frame of the signal, and with `must_be_valid` its
 * values. */
static bool has_frame(const struct chunk *chunk, size_t n_rows, unsigned signal, bool must_be_valid)
{
    const struct row_layout *layout = &chunk->row_desc->layout;
    if (layout->packing != PACKING_ROWS)
        return chunk_has_present(chunk, signal, (struct range){0, (int64_t)n_rows});
    for (const uint8_t *row = chunk->reservation.rows; n_rows--; row += layout->bytes)
        if (must_be_valid ? is_valid(layout, row, signal) : row_frames(layout, row)[signal] > 0)
            return true;
    return false;
}

/* Updates each signal's `valid_ns`. Returns the signal that has gone longest without a valid
 * row. */
static unsigned update_valid_times(struct output_stats *stats, const struct chunk *chunk,
                                   size_t n_rows)
{
    const struct row_desc *row_desc = chunk->row_desc;
    unsigned stalest = 0;
    for (unsigned signal = 0; signal < row_desc->layout.n_signals; signal++) {
        if (stats->ids[signal] != row_desc->segment.signals[signal].id)
            stats->valid_ns[signal] = 0;
        stats->ids[signal] = row_desc->segment.signals[signal].id;
        if (has_frame(chunk, n_rows, signal, true))
            stats->valid_ns[signal] = chunk->computed_ns;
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
    if (is_new && report->files <= LISTED_FILES)
        memcpy(report->listed[report->files - 1].path, report->path, sizeof(report->path));
    /* With {signal}, several files are open at once. */
    for (size_t i = MIN(report->files, LISTED_FILES); i--;) {
        if (strncmp(report->listed[i].path, file->path, sizeof(report->path) - 1) == 0) {
            report->listed[i].rows = file->rows;
            break;
        }
    }
}

bool output_stats_add_write(struct output_stats *stats, const struct output_file *file,
                            size_t n_rows)
{
    monitor_enter(&stats->monitor);
    bool was_failing = stats->report.is_failing && !stats->report.has_failed;
    stats->report.is_failing = stats->report.has_failed;
    if (*file->path)
        record_file(&stats->report, file, n_rows == file->rows);
    monitor_leave(&stats->monitor);
    return was_failing;
}

static bool has_frames(const struct chunk *chunk)
{
    for (unsigned signal = 0; signal < chunk->row_desc->layout.n_signals; signal++)
        if (has_frame(chunk, chunk->n_rows, signal, false))
            return true;
    return false;
}

/* Warns if a little loss has spoilt every frame for a while, as it does when frames are long. */
static void warn_of_spoilt_frames(struct output_stats *stats, const struct chunk *chunk)
{
    const struct row_desc *row_desc = chunk->row_desc;
    double frame = (double)config_frame_samples(&row_desc->output->fft) * row_desc->decimation;
    struct counters since = counters_since(&chunk->counters, &stats->counted);
    double share =
        (double)since.samples_missing / (double)(since.samples_missing + since.samples + 1);
    stats->empty_samples +=
        (double)chunk->n_rows * (double)row_desc_step(row_desc) * row_desc->decimation;
    /* A lost packet spoils at most two frames in a row, so fewer are not the cause. */
    double lost_packets = share / (1 - share) * (double)since.packets;
    if (stats->empty_samples >= 4 * frame && 2 * lost_packets * frame >= stats->empty_samples &&
        share < 0.2 && !row_desc->config->slice.count && !row_desc->output->fft.skips_fft &&
        (double)since.samples_missing < 0.2 * stats->empty_samples * row_desc->layout.n_signals)
        log_repeating(LEVEL_WARNING,
                      "rows are empty because every frame of %.0f samples lacks some (%.2g%% are "
                      "lost); raise fft.max_missing, or lower fft.size",
                      frame, 100 * share);
}

void output_stats_add_chunk(struct output_stats *stats, const struct chunk *chunk, size_t written)
{
    const struct row_desc *row_desc = chunk->row_desc;
    bool has_any = has_frames(chunk);
    if (has_any) {
        stats->empty_samples = 0;
        stats->counted = chunk->counters;
    } else {
        warn_of_spoilt_frames(stats, chunk);
    }
    if (written < chunk->n_rows)
        output_stats_count_dropped(stats, chunk->n_rows - written);
    unsigned stalest = update_valid_times(stats, chunk, written);
    struct output_report *report = &stats->report;
    monitor_enter(&stats->monitor);
    report->has_frames |= has_any;
    report->rows += written;
    report->bytes += written * row_desc->layout.whole_bytes;
    report->row_s =
        row_desc_row_seconds(row_desc) + (double)((config_frame_samples(&row_desc->output->fft) +
                                                   (row_desc->decimation > 1 ? TUNER_POINTS : 0)) /
                                                  row_desc->segment.rate_hz);
    report->newest_ns = written ? chunk->computed_ns : report->newest_ns;
    report->valid_ns = stats->valid_ns[stalest];
    report->stalest_signal = stats->ids[stalest];
    monitor_leave(&stats->monitor);
}

void output_stats_add_error(struct output_stats *stats, const struct error *err)
{
    monitor_enter(&stats->monitor);
    stats->report.errors++;
    stats->report.is_failing = true;
    stats->report.error = *err;
    monitor_leave(&stats->monitor);
}

void output_stats_fail(struct output_stats *stats, const struct error *err)
{
    monitor_enter(&stats->monitor);
    stats->report.has_failed = true;
    monitor_leave(&stats->monitor);
    output_stats_add_error(stats, err);
}

void output_stats_add_time(struct output_stats *stats, int64_t spent_ns)
{
    monitor_enter(&stats->monitor);
    stats->report.write_s += (double)spent_ns * 1e-9;
    monitor_leave(&stats->monitor);
}
