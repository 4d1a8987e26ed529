#include "output/writer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "output/sidecar.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const int64_t sidecar_period_ns = 5 * NS_PER_S;
static const int64_t retry_period_ns = NS_PER_S;

static void report_error(struct writer *writer, const struct error *err)
{
    monitor_enter(&writer->monitor);
    writer->report.errors++;
    writer->report.is_failing = true;
    writer->report.error = *err;
    monitor_leave(&writer->monitor);
    writer->retry_ns = clock_monotonic_ns() + retry_period_ns;
    if (writer->is_live)
        log_repeating(LEVEL_ERROR, "%s; rows are dropped until a new file can be written",
                      err->text);
    else
        atomic_store(&writer->has_given_up, true);
}

static void report_rows(struct writer *writer, uint64_t rows)
{
    struct writer_report *report = &writer->report;
    const struct output_file *file = &writer->file;
    monitor_enter(&writer->monitor);
    bool has_recovered = report->is_failing && rows;
    report->is_failing &= !rows;
    report->rows += rows;
    report->files += writer->ops->suffix && rows && rows == file->rows;
    if (rows && report->files && report->files <= WRITER_LISTED_FILES) {
        char *path = report->listed[report->files - 1].path;
        if (!*path)
            text_append(path, sizeof(report->listed->path), "%s", file->path);
        report->listed[report->files - 1].rows = file->rows;
    }
    monitor_leave(&writer->monitor);
    if (has_recovered)
        log_repeating(LEVEL_INFO, "writing again, to %s", file->path);
}

static int write_sidecar(struct writer *writer, bool is_closed, struct error *err)
{
    writer->sidecar_due_ns = clock_monotonic_ns() + sidecar_period_ns;
    if (!writer->ops->suffix)
        return 0;
    return sidecar_write(&writer->file, writer->ops, &writer->counters, is_closed, err);
}

/* Keeps the first error. */
static void close_file(struct writer *writer, bool has_failed)
{
    struct output_file *file = &writer->file;
    if (!file->series)
        return;
    struct error err, later;
    int rc = writer->ops->end(file, &err);
    if (file->rows && write_sidecar(writer, true, rc < 0 ? &later : &err) < 0)
        rc = -1;
    if (file->fd >= 0 && close(file->fd) < 0 && rc == 0)
        rc = error_set(&err, "cannot write %s: %m", file->path);
    if (file->fd >= 0 && !file->rows)
        naming_withdraw(&writer->naming, file);
    if (rc < 0 && !has_failed)
        report_error(writer, &err);

    writer->ops->release(file);
    series_unref(file->series);
    *file = (struct output_file){.counted_before = writer->counters};
}

static int open_file(struct writer *writer, const struct series *series, const uint8_t *first_row,
                     struct error *err)
{
    struct output_file *file = &writer->file;
    file->series = series;
    file->first = *(const struct row_head *)first_row;
    file->fd = -1;
    if (writer->ops->suffix && naming_create(&writer->naming, file, err) < 0) {
        file->series = NULL;
        return -1;
    }
    series_ref(series);
    return writer->ops->begin(file, err) < 0 ? -1 : write_sidecar(writer, false, err);
}

static void write_rows(struct writer *writer, const struct parcel *parcel)
{
    struct output_file *file = &writer->file;
    if (!file->series &&
        (atomic_load(&writer->has_given_up) || clock_monotonic_ns() < writer->retry_ns)) {
        writer_count_dropped(writer, parcel->n_rows);
        file->counted_before = writer->counters;
        return;
    }
    struct error err;
    uint64_t before = file->rows;
    int rc = file->series ? 0 : open_file(writer, parcel->series, parcel->room.rows, &err);
    if (rc == 0)
        rc = writer->ops->write(file, parcel->room.rows, parcel->n_rows, &err);
    report_rows(writer, file->rows - before);
    if (rc < 0) {
        writer_count_dropped(writer, parcel->n_rows - (file->rows - before));
        report_error(writer, &err);
        close_file(writer, true);
    }
}

static void take_parcel(struct writer *writer, const struct parcel *parcel)
{
    writer->counters = parcel->counters;
    if (parcel->n_rows)
        write_rows(writer, parcel);
    if (parcel->ends_series)
        close_file(writer, false);
}

static void *run_writer(void *argument)
{
    struct writer *writer = argument;
    for (bool is_over = false; !is_over;) {
        struct parcel *parcel = queue_pop(&writer->queue, NS_PER_S, &is_over);
        if (parcel) {
            take_parcel(writer, parcel);
            queue_release(&writer->queue, parcel);
        }
        struct error err;
        if (writer->file.series && clock_monotonic_ns() >= writer->sidecar_due_ns &&
            write_sidecar(writer, false, &err) < 0)
            log_repeating(LEVEL_WARNING, "%s", err.text);
    }
    close_file(writer, false);
    return NULL;
}

int writer_start(struct writer **out, const struct output_config *output, bool is_live,
                 struct pinner pinner, const struct counters *counted, struct error *err)
{
    struct writer *writer = memory_new(1, sizeof(*writer));
    writer->path = memory_copy_text(output->path);
    writer->ops = output_kind(output->path);
    writer->is_live = is_live;
    writer->file.counted_before = *counted;
    queue_init(&writer->queue, pinner);
    monitor_init(&writer->monitor);
    if (thread_start(&writer->thread, "writer", run_writer, writer, err) < 0) {
        writer_destroy(writer);
        return -1;
    }
    *out = writer;
    return 0;
}

void writer_finish(struct writer *writer)
{
    queue_close(&writer->queue);
    thread_join(&writer->thread);
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    queue_destroy(&writer->queue);
    monitor_destroy(&writer->monitor);
    free((char *)writer->path);
    free(writer);
}

struct writer_report writer_report(struct writer *writer)
{
    monitor_enter(&writer->monitor);
    struct writer_report report = writer->report;
    monitor_leave(&writer->monitor);
    return report;
}

void writer_count_dropped(struct writer *writer, uint64_t rows)
{
    monitor_enter(&writer->monitor);
    writer->report.rows_dropped += rows;
    monitor_leave(&writer->monitor);
}
