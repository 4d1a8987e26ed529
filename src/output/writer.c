#include "output/writer.h"

#include "base/clock.h"
#include "base/file_use.h"
#include "base/log.h"
#include "base/memory.h"
#include "output/sidecar.h"

#include <stdlib.h>
#include <unistd.h>

static const int64_t sidecar_period_ns = 5 * NS_PER_S;
static const int64_t retry_period_ns = NS_PER_S;
/* How long a stop waits for the last files to reach the disk. systemd allows a stop 90 s. */
static const int64_t sync_timeout_ns = 60 * NS_PER_S;

static void report_error(struct writer *writer, const struct error *err)
{
    if (writer->file.failure == FAILURE_READER_CLOSED)
        log_info("the reader of %s has closed it, so the run ends", writer->path);
    else
        output_stats_add_error(&writer->output_stats, err);
    writer->retry_ns = clock_monotonic_ns() + retry_period_ns;
    if (writer->is_live && writer->file.failure == FAILURE_TRANSIENT)
        log_repeating(LEVEL_ERROR, "%s; rows are dropped until a new file can be written",
                      err->text);
    else
        atomic_store(&writer->has_stopped, true);
}

/* Syncer thread. */
static void report_sync_error(void *user, const struct error *err)
{
    struct writer *writer = user;
    output_stats_add_error(&writer->output_stats, err);
    if (writer->is_live)
        log_repeating(LEVEL_ERROR, "%s; that file may be incomplete", err->text);
    else
        atomic_store(&writer->has_stopped, true);
}

static int write_sidecar(struct writer *writer, struct error *err)
{
    writer->sidecar_due_ns = clock_monotonic_ns() + sidecar_period_ns;
    return sidecar_write(&writer->file, writer->ops, false, err);
}

static bool is_removed(const struct writer *writer)
{
    const struct output_file *file = &writer->file;
    return file->fd >= 0 ? file_is_removed(file->fd)
                         : writer->ops->is_removed && writer->ops->is_removed(file);
}

/* Closes a file that has rows, brings its sidecar up to date, and passes both to the syncer. The
 * syncer's descriptor is read-only, so that `keep` no longer takes the file for one in use. */
static int finish_file(struct writer *writer, struct error *err)
{
    const struct output_file *file = &writer->file;
    json_t *sidecar = sidecar_describe(file, writer->ops);
    int rc = json_file_write(sidecar_path(file->path).text, sidecar, 0, err);
    int sync_fd = file_reopen(file->fd);
    if (sync_fd < 0 && rc == 0 && file_sync(file->fd) < 0)
        rc = error_set(err, "cannot write %s: %m", file->path);
    if (close(file->fd) < 0 && rc == 0)
        rc = error_set(err, "cannot write %s: %m", file->path);
    retention_add(&writer->retention, file->path);
    if (rc == 0) {
        syncer_add(&writer->syncer, file->path, sync_fd, sidecar);
        return 0;
    }
    if (sync_fd >= 0)
        close(sync_fd);
    json_decref(sidecar);
    return -1;
}

static int release_storage(struct writer *writer, struct error *err)
{
    const struct output_file *file = &writer->file;
    if (is_removed(writer)) {
        if (file->fd >= 0) {
            close(file->fd);
            temp_file_discard(&writer->naming.temp_file);
            sidecar_remove_orphan(file->path);
        }
        return error_set(err, "%s was removed while it was being written",
                         file->fd >= 0 ? file->path : writer->path);
    }
    if (file->fd < 0)
        return file->rows ? sidecar_write(file, writer->ops, true, err) : 0;
    if (file->rows)
        return finish_file(writer, err);
    close(file->fd);
    naming_discard(&writer->naming, file);
    return 0;
}

/* Closes the open file, if any. Reports the first error in doing so, unless `has_failed` says that
 * one was already reported. */
static void close_file(struct writer *writer, bool has_failed)
{
    struct output_file *file = &writer->file;
    if (!file->row_desc)
        return;
    struct error err, later;
    int rc = writer->ops->end ? writer->ops->end(file, &err) : 0;
    if (release_storage(writer, rc < 0 ? &later : &err) < 0)
        rc = -1;
    if (rc < 0 && !has_failed)
        report_error(writer, &err);

    if (writer->ops->release)
        writer->ops->release(file);
    row_desc_unref(file->row_desc);
    *file = (struct output_file){.counted_before = file->counted, .counted = file->counted};
}

/* Closing a removed file reports the error. The disk is not at fault, so the next file may begin at
 * once. */
static void close_if_removed(struct writer *writer)
{
    if (writer->file.row_desc && is_removed(writer)) {
        close_file(writer, false);
        writer->retry_ns = 0;
    }
}

static void prune(struct writer *writer)
{
    const struct output_config *output = writer->file.row_desc->output;
    retention_prune(&writer->retention, output->path, output->keep, &writer->file);
}

static int open_file(struct writer *writer, const struct row_desc *row_desc,
                     const uint8_t *first_row, struct error *err)
{
    struct output_file *file = &writer->file;
    file->priv = writer->priv;
    file->row_desc = row_desc;
    file->first = *(const struct row_head *)first_row;
    file->fd = -1;
    if (writer->ops->suffix &&
        naming_create(&writer->naming, row_desc->output->path,
                      naming_may_overwrite(row_desc->config, row_desc->output), file, err) < 0) {
        file->row_desc = NULL;
        return -1;
    }
    row_desc_ref(row_desc);
    /* Prune before the first write too: on a full disk nothing can be written until space is
     * freed. */
    prune(writer);
    if (writer->ops->begin && writer->ops->begin(file, err) < 0)
        return -1;
    if (writer->ops->suffix && naming_publish(&writer->naming, file, err) < 0)
        return -1;
    return write_sidecar(writer, err);
}

/* Returns how many rows, starting at `row`, belong in the open file. Rotation times count from the
 * segment's start, so that rounding to whole rows does not accumulate. */
static size_t rows_before_rotation(const struct writer *writer, const uint8_t *row)
{
    const struct output_file *file = &writer->file;
    const struct row_desc *row_desc = file->row_desc;
    struct limit rotate = row_desc->output->rotate;
    if (rotate.bytes) {
        size_t bytes_left = (size_t)MAX(rotate.bytes - file->bytes, 0);
        return MAX(bytes_left / writer->ops->row_bytes(row_desc->output, &row_desc->layout),
                   !file->rows);
    }
    long double period = fmaxl(1, roundl(rotate.seconds * row_desc->segment.rate_hz));
    if (rotate.seconds == 0 || period > 0x1p61L)
        return SIZE_MAX;
    int64_t end = (file->first.sample / (int64_t)period + 1) * (int64_t)period;
    int64_t step = row_desc_step(row_desc);
    return (size_t)((MAX(end - ((const struct row_head *)row)->sample, 0) + step - 1) / step);
}

/* Writes as many of the rows as belong in one file. Returns the number written or dropped. */
static size_t write_some(struct writer *writer, const struct chunk *chunk, const uint8_t *rows,
                         size_t n_rows)
{
    struct output_file *file = &writer->file;
    close_if_removed(writer);
    if (file->row_desc && (file->is_full || !rows_before_rotation(writer, rows)))
        close_file(writer, false);
    if (!file->row_desc &&
        (atomic_load(&writer->has_stopped) || clock_monotonic_ns() < writer->retry_ns)) {
        output_stats_count_dropped(&writer->output_stats, n_rows);
        file->counted_before = file->counted = chunk->counters;
        return n_rows;
    }

    struct error err;
    uint64_t before = file->rows;
    file->chunk = chunk;
    file->measured_rate_hz = chunk->measured_rate_hz;
    int rc = file->row_desc ? 0 : open_file(writer, chunk->row_desc, rows, &err);
    file->counted = chunk->counters;
    if (rc == 0) {
        size_t fitting = rows_before_rotation(writer, rows);
        rc = writer->ops->write(file, rows, MIN(n_rows, fitting), &err);
        prune(writer);
    }
    size_t written = file->rows - before;
    if (written &&
        output_stats_add_rows(&writer->output_stats, file, rows, written, chunk->computed_ns) &&
        rc == 0)
        log_repeating(LEVEL_INFO, "writing again, to %s", file->path);
    if (rc < 0) {
        report_error(writer, &err);
        close_file(writer, true);
    }
    return written;
}

static void write_chunk(struct writer *writer, const struct chunk *chunk)
{
    int64_t begun_ns = clock_monotonic_ns();
    for (size_t done = 0; done < chunk->n_rows;)
        done += write_some(writer, chunk,
                           chunk->reservation.rows + done * chunk->row_desc->layout.bytes,
                           chunk->n_rows - done);
    writer->file.counted = chunk->counters;
    writer->file.measured_rate_hz = chunk->measured_rate_hz;
    if (chunk->ends_segment) {
        close_file(writer, false);
        /* What kept this segment from being written may not hold for the next. */
        writer->retry_ns = 0;
    }
    output_stats_add_time(&writer->output_stats, clock_monotonic_ns() - begun_ns);
}

static void *run_writer(void *argument)
{
    struct writer *writer = argument;
    for (bool is_done = false; !is_done;) {
        struct chunk *chunk = queue_pop(&writer->queue, NS_PER_S, &is_done);
        if (chunk) {
            write_chunk(writer, chunk);
            queue_release(&writer->queue, chunk);
        } else {
            close_if_removed(writer);
        }
        struct error err;
        if (writer->file.row_desc && clock_monotonic_ns() >= writer->sidecar_due_ns &&
            write_sidecar(writer, &err) < 0)
            log_repeating(LEVEL_WARNING, "%s", err.text);
    }
    close_file(writer, false);
    atomic_store(&writer->is_syncing, true);
    /* A live run has no later file in which to try again, so this fails it too. */
    if (!syncer_finish(&writer->syncer))
        atomic_store(&writer->has_stopped, true);
    return NULL;
}

int writer_start(struct writer **out, const struct writer_setup *setup, struct error *err)
{
    void *priv = setup->priv;
    if (setup->ops->open && setup->ops->open(&priv, setup->output, err) < 0)
        return -1;
    struct writer *writer = memory_new(1, sizeof(*writer));
    writer->path = memory_copy_text(setup->output->path);
    writer->ops = setup->ops;
    writer->priv = priv;
    writer->is_live = setup->is_live;
    writer->naming.is_metadata_taken = sidecar_is_foreign;
    writer->retention = (struct retention){sidecar_path, sidecar_matches};
    writer->file.counted_before = writer->file.counted = *setup->counted;
    queue_init(&writer->queue, setup->allocator);
    monitor_init(&writer->output_stats.monitor);
    if ((writer->ops->suffix &&
         syncer_start(&writer->syncer, report_sync_error, writer, err) < 0) ||
        thread_start(&writer->thread, "writer", run_writer, writer, err) < 0) {
        writer_destroy(writer);
        return -1;
    }
    *out = writer;
    return 0;
}

int writer_allocate(struct writer *writer, const struct queue_request *need, struct error *err)
{
    if (writer->ops->allocate)
        return writer->ops->allocate(writer->priv, &writer->queue, need, err);
    if (queue_allocate(&writer->queue, need->bytes))
        return 0;
    char purpose[PATH_MAX] = "";
    text_append(purpose, sizeof(purpose), "the rows of %s", writer->path);
    return pinned_allocator_error(need->bytes, purpose, err);
}

bool writer_finish(struct writer *writer, int64_t timeout_ns)
{
    queue_close(&writer->queue);
    for (;;) {
        uint64_t before = output_stats_read(&writer->output_stats).rows;
        if (thread_join_within(&writer->thread, timeout_ns))
            return true;
        if (timeout_ns && atomic_load(&writer->is_syncing))
            return thread_join_within(&writer->thread, MAX(timeout_ns, sync_timeout_ns));
        if (!timeout_ns || output_stats_read(&writer->output_stats).rows == before)
            return false;
    }
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    syncer_finish(&writer->syncer);
    retention_free(&writer->retention);
    queue_destroy(&writer->queue);
    if (writer->ops->close)
        writer->ops->close(writer->priv);
    monitor_destroy(&writer->output_stats.monitor);
    free(writer->path);
    free(writer);
}
