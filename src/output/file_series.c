#include "output/file_series.h"

#include "base/clock.h"
#include "base/file_use.h"
#include "base/log.h"
#include "output/chunk_flags.h"
#include "output/sidecar.h"

#include <unistd.h>

static const int64_t sidecar_period_ns = 5 * NS_PER_S;
static const int64_t retry_period_ns = NS_PER_S;

static void report_error(struct file_series *series, const struct error *err)
{
    if (series->file.failure == FAILURE_READER_CLOSED)
        log_info("the reader of %s has closed it, so the run ends", series->target.path);
    else
        output_stats_add_error(series->target.stats, err);
    series->retry_ns = clock_monotonic_ns() + retry_period_ns;
    if (series->target.is_live && series->file.failure == FAILURE_TRANSIENT)
        log_repeating(LEVEL_ERROR, "%s; rows are dropped until a new file can be written",
                      err->text);
    else
        atomic_store(series->target.has_stopped, true);
}

static int write_sidecar(struct file_series *series, struct error *err)
{
    series->sidecar_due_ns = clock_monotonic_ns() + sidecar_period_ns;
    return sidecar_write(&series->file, series->target.ops, false, err);
}

static bool is_removed(const struct file_series *series)
{
    const struct output_file *file = &series->file;
    return file->fd >= 0 ? file_is_removed(file->fd)
                         : series->target.ops->is_removed && series->target.ops->is_removed(file);
}

/* Closes a file that has rows, brings its sidecar up to date, and passes both to the syncer. The
 * syncer's descriptor is read-only, so that `keep` no longer takes the file for one in use. */
static int finish_file(struct file_series *series, struct error *err)
{
    const struct output_file *file = &series->file;
    json_t *sidecar = sidecar_describe(file, series->target.ops);
    int rc = json_file_write(sidecar_path(file->path).text, sidecar, 0, err);
    if (rc == 0 && series->target.ops->write_metadata)
        rc = series->target.ops->write_metadata(file, err);
    int sync_fd = file_reopen(file->fd);
    if (sync_fd < 0 && rc == 0 && file_sync(file->fd) < 0)
        rc = error_set(err, "cannot write %s: %m", file->path);
    if (close(file->fd) < 0 && rc == 0)
        rc = error_set(err, "cannot write %s: %m", file->path);
    retention_add(series->target.retention, file->path);
    if (rc == 0) {
        syncer_add(series->target.syncer, file->path, sync_fd, sidecar);
        return 0;
    }
    if (sync_fd >= 0)
        close(sync_fd);
    json_decref(sidecar);
    return -1;
}

static int release_storage(struct file_series *series, struct error *err)
{
    const struct output_file *file = &series->file;
    if (is_removed(series)) {
        if (file->fd >= 0) {
            close(file->fd);
            temp_file_discard(&series->naming.temp_file);
            sidecar_remove_orphan(file->path);
        }
        return error_set(err, "%s was removed while it was being written",
                         file->fd >= 0 ? file->path : series->target.path);
    }
    if (file->fd < 0)
        return file->rows ? sidecar_write(file, series->target.ops, true, err) : 0;
    if (file->rows)
        return finish_file(series, err);
    close(file->fd);
    naming_discard(&series->naming, file);
    return 0;
}

/* Closes the open file, if any. Reports the first error in doing so, unless `has_failed` says that
 * one was already reported. */
static void close_file(struct file_series *series, bool has_failed)
{
    struct output_file *file = &series->file;
    if (!file->row_desc)
        return;
    struct error err, later;
    int rc = series->target.ops->end ? series->target.ops->end(file, &err) : 0;
    if (release_storage(series, rc < 0 ? &later : &err) < 0)
        rc = -1;
    if (rc < 0 && !has_failed)
        report_error(series, &err);

    if (series->target.ops->release)
        series->target.ops->release(file);
    row_desc_unref(file->row_desc);
    *file = (struct output_file){.counted_before = file->counted, .counted = file->counted};
}

/* Closing a removed file reports the error. The disk is not at fault, so the next file may begin at
 * once. */
static void close_if_removed(struct file_series *series)
{
    if (series->file.row_desc && is_removed(series)) {
        close_file(series, false);
        series->retry_ns = 0;
    }
}

static void prune(struct file_series *series)
{
    const struct output_config *output = series->file.row_desc->output;
    retention_prune(series->target.retention, output->path, output->keep, &series->file,
                    series->other_bytes);
}

/* Bare samples have no heads, so theirs are computed. */
static struct row_head head_of(const struct chunk_part *part, size_t row)
{
    const struct row_desc *row_desc = part->row_desc;
    int64_t sample = part->chunk->first_sample + (int64_t)row;
    return row_desc->layout.packing == PACKING_ROWS
               ? *(const struct row_head *)(part->rows + row * row_desc->layout.bytes)
               : (struct row_head){segment_time_ns(&row_desc->segment, sample), sample};
}

static int open_file(struct file_series *series, const struct row_desc *row_desc,
                     struct row_head first, struct error *err)
{
    struct output_file *file = &series->file;
    file->priv = series->target.priv;
    file->row_desc = row_desc;
    file->is_live = series->target.is_live;
    file->is_stopping = series->target.is_stopping;
    file->first = first;
    file->fd = -1;
    if (series->target.ops->suffix &&
        naming_create(&series->naming, row_desc->output->path,
                      path_may_overwrite(row_desc->config, row_desc->output), file, err) < 0) {
        file->row_desc = NULL;
        return -1;
    }
    row_desc_ref(row_desc);
    /* Prune before the first write too: on a full disk nothing can be written until space is
     * freed. */
    prune(series);
    if (series->target.ops->begin && series->target.ops->begin(file, err) < 0)
        return -1;
    if (series->target.ops->suffix && naming_publish(&series->naming, file, err) < 0)
        return -1;
    return write_sidecar(series, err);
}

/* Returns how many rows, starting at `row`, belong in the open file. Rotation times count from the
 * segment's start, so that rounding to whole rows does not accumulate. */
static size_t rows_before_rotation(const struct file_series *series, const struct chunk_part *part,
                                   size_t row, size_t n_rows)
{
    const struct output_file *file = &series->file;
    const struct row_desc *row_desc = file->row_desc;
    struct limit rotate = row_desc->output->rotate;
    if (rotate.bytes) {
        size_t bytes_left = (size_t)MAX(rotate.bytes - file->bytes, 0);
        return MAX(bytes_left / series->target.ops->row_bytes(row_desc->output, &row_desc->layout),
                   !file->rows);
    }
    if (rotate.seconds > 0 && row_desc->segment.has_record_times) {
        size_t count = !file->rows;
        while (count < n_rows &&
               (long double)head_of(part, row + count).time_ns - file->first.time_ns <
                   rotate.seconds * 1e9L)
            count++;
        return count;
    }
    long double period = fmaxl(1, roundl(rotate.seconds * row_desc->segment.rate_hz));
    if (rotate.seconds == 0 || period > 0x1p61L)
        return SIZE_MAX;
    int64_t end = (file->first.sample / (int64_t)period + 1) * (int64_t)period;
    int64_t step = row_desc_step(row_desc);
    return (size_t)((MAX(end - head_of(part, row).sample, 0) + step - 1) / step);
}

/* Closes the open file if `row` does not belong in it. Returns false if rows must be dropped. */
static bool make_ready(struct file_series *series, const struct chunk_part *part, size_t row)
{
    const struct output_file *file = &series->file;
    close_if_removed(series);
    if (file->row_desc && (file->is_full || !rows_before_rotation(series, part, row, 1)))
        close_file(series, false);
    return file->row_desc ||
           (!atomic_load(series->target.has_stopped) && clock_monotonic_ns() >= series->retry_ns);
}

static uint64_t count_clipped(const struct chunk_part *part, size_t first, size_t n_rows)
{
    const struct row_layout *layout = &part->row_desc->layout;
    uint64_t count = 0;
    for (unsigned signal = 0; signal < layout->n_signals; signal++) {
        if (layout->packing != PACKING_ROWS)
            count += chunk_count_clipped(part->chunk, part->first_signal + signal,
                                         (struct range){(int64_t)first, (int64_t)(first + n_rows)});
        for (size_t row = first; row < first + n_rows && row_counts_clipped(layout); row++)
            count +=
                ((const uint32_t *)(part->rows + row * layout->bytes + layout->clipped_at))[signal];
    }
    return count;
}

/* Writes as many of the rows from `first` on as belong in one file, and returns their number. */
static size_t write_some(struct file_series *series, const struct chunk_part *part, size_t first)
{
    struct output_file *file = &series->file;
    const struct chunk *chunk = part->chunk;
    struct error err;
    uint64_t before = file->rows;
    file->chunk = chunk;
    file->chunk_row = first;
    file->chunk_signal = part->first_signal;
    file->measured_rate_hz = chunk->measured_rate_hz;
    int rc = file->row_desc ? 0 : open_file(series, part->row_desc, head_of(part, first), &err);
    file->counted = chunk->counters;
    if (rc == 0) {
        size_t n_rows = chunk->n_rows - first,
               fitting = rows_before_rotation(series, part, first, n_rows);
        rc = series->target.ops->write(file, part->rows + first * part->row_desc->layout.bytes,
                                       MIN(n_rows, fitting), &err);
        prune(series);
    }
    size_t written = file->rows - before;
    file->clipped_values += count_clipped(part, first, written);
    if (written && output_stats_add_write(series->target.stats, file, written) && rc == 0)
        log_repeating(LEVEL_INFO, "writing again, to %s", file->path);
    if (rc < 0) {
        report_error(series, &err);
        close_file(series, true);
    }
    return written;
}

size_t file_series_write(struct file_series *series, const struct chunk_part *part,
                         off_t other_bytes)
{
    struct output_file *file = &series->file;
    const struct chunk *chunk = part->chunk;
    size_t written = 0;
    series->other_bytes = other_bytes;
    while (written < chunk->n_rows && make_ready(series, part, written))
        written += write_some(series, part, written);
    if (written < chunk->n_rows)
        file->counted_before = chunk->counters;
    file->counted = chunk->counters;
    file->measured_rate_hz = chunk->measured_rate_hz;
    if (chunk->ends_segment) {
        close_file(series, false);
        /* What kept this segment from being written may not hold for the next. */
        series->retry_ns = 0;
    }
    return written;
}

bool file_series_maintain(struct file_series *series, bool is_idle)
{
    struct error err;
    if (is_idle)
        close_if_removed(series);
    bool is_due = series->file.row_desc && clock_monotonic_ns() >= series->sidecar_due_ns;
    if (is_due && write_sidecar(series, &err) < 0)
        log_repeating(LEVEL_WARNING, "%s", err.text);
    return is_due;
}

void file_series_init(struct file_series *series, const struct series_target *target,
                      const struct counters *counted)
{
    *series = (struct file_series){*target,
                                   {.is_metadata_taken = sidecar_is_taken},
                                   {.counted_before = *counted, .counted = *counted}};
}

void file_series_close(struct file_series *series)
{
    close_file(series, false);
}
