#include "output/writer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "output/sidecar.h"

#include <stdlib.h>

/* How long a stop waits for the last files to reach the disk. systemd allows a stop 90 s. */
static const int64_t sync_timeout_ns = 60 * NS_PER_S;

static const int64_t maintenance_ns = 2 * NS_PER_MS;

struct writer_part {
    uint64_t id;
    struct file_series *series;
    const struct row_desc *row_desc; /* of its signal alone */
};

/* Syncer thread. */
static void report_sync_error(void *user, const struct error *err)
{
    struct writer *writer = user;
    output_stats_add_error(&writer->output_stats, err);
    if (writer->target.is_live)
        log_repeating(LEVEL_ERROR, "%s; that file may be incomplete", err->text);
    else
        atomic_store(&writer->has_stopped, true);
}

/* Moves the part with this id to `index`, after making it if it is new. */
static struct writer_part *take_part(struct writer *writer, size_t index, uint64_t id)
{
    size_t at = index;
    while (at < writer->n_parts && writer->parts[at].id != id)
        at++;
    if (at == writer->n_parts) {
        writer->parts = memory_resize(writer->parts, ++writer->n_parts, sizeof(*writer->parts));
        writer->parts[at] = (struct writer_part){id, memory_new(1, sizeof(struct file_series))};
        file_series_init(writer->parts[at].series, &writer->target, &writer->counted);
    }
    struct writer_part part = writer->parts[at];
    writer->parts[at] = writer->parts[index];
    writer->parts[index] = part;
    return &writer->parts[index];
}

/* Returns one signal's rows. Bare samples lie apart already. */
static const uint8_t *extract(struct writer *writer, const struct chunk *chunk, unsigned signal,
                              const struct row_layout *single)
{
    if (single->packing != PACKING_ROWS)
        return chunk->n_rows ? chunk->reservation.rows + signal * chunk->n_rows * single->bytes
                             : NULL;
    if (signal == 0)
        writer->extracted = memory_resize(writer->extracted, chunk->n_rows + 1, single->bytes);
    row_extract(&chunk->row_desc->layout, chunk->reservation.rows, chunk->n_rows, signal, single,
                writer->extracted);
    return writer->extracted;
}

/* Writes each signal's share of the chunk to its own files. Returns the fewest rows written. */
static size_t write_signals(struct writer *writer, const struct chunk *chunk)
{
    const struct row_desc *whole = chunk->row_desc;
    off_t open_bytes = 0;
    for (unsigned i = 0; i < whole->layout.n_signals; i++) {
        struct writer_part *part = take_part(writer, i, whole->segment.signals[i].id);
        open_bytes += part->series->file.bytes;
        if (whole != writer->split) {
            row_desc_unref(part->row_desc);
            struct segment single = whole->segment;
            single.signals += i;
            single.n_signals = 1;
            part->row_desc = row_desc_of_segment(whole, &single);
        }
    }
    row_desc_unref(writer->split);
    writer->split = row_desc_ref(whole);

    size_t fewest = chunk->n_rows;
    for (unsigned i = 0; i < whole->layout.n_signals; i++) {
        const struct writer_part *part = &writer->parts[i];
        const struct row_layout *single = &part->row_desc->layout;
        struct chunk_part share = {chunk, part->row_desc, extract(writer, chunk, i, single), i};
        open_bytes -= part->series->file.bytes;
        size_t written = file_series_write(part->series, &share, open_bytes);
        open_bytes += part->series->file.bytes;
        fewest = MIN(fewest, written);
    }
    return fewest;
}

static void write_chunk(struct writer *writer, const struct chunk *chunk)
{
    int64_t begun_ns = clock_monotonic_ns();
    if (!writer->n_parts)
        writer->counted = chunk->counted_before;
    size_t written =
        writer->target.ops->suffix && strstr(writer->path, SIGNAL_FIELD)
            ? write_signals(writer, chunk)
            : file_series_write(
                  take_part(writer, 0, 0)->series,
                  &(struct chunk_part){chunk, chunk->row_desc, chunk->reservation.rows}, 0);
    writer->counted = chunk->counters;
    if (chunk->n_rows)
        output_stats_add_chunk(&writer->output_stats, chunk, written);
    if (chunk->row_desc->layout.bins && !chunk->row_desc->layout.is_head_only)
        waterfall_add(writer->waterfall, chunk->row_desc, chunk->reservation.rows, chunk->n_rows,
                      chunk->ends_segment);
    output_stats_add_time(&writer->output_stats, clock_monotonic_ns() - begun_ns);
}

/* While rows are coming, the sidecars of many files take turns, so that the queue does not fill. */
static void maintain_parts(struct writer *writer, bool is_idle)
{
    int64_t until_ns = is_idle ? INT64_MAX : clock_monotonic_ns() + maintenance_ns;
    for (size_t i = 0; i < writer->n_parts; i++) {
        writer->maintained = (writer->maintained + 1) % writer->n_parts;
        if (file_series_maintain(writer->parts[writer->maintained].series, is_idle) &&
            clock_monotonic_ns() > until_ns)
            return;
    }
}

static void *run_writer(void *argument)
{
    struct writer *writer = argument;
    for (bool is_done = false; !is_done;) {
        struct chunk *chunk = queue_pop(&writer->queue, NS_PER_S, &is_done);
        bool is_idle = !chunk;
        if (chunk) {
            write_chunk(writer, chunk);
            queue_release(&writer->queue, chunk);
        }
        maintain_parts(writer, is_idle);
    }
    for (size_t i = 0; i < writer->n_parts; i++) {
        file_series_close(writer->parts[i].series);
        free(writer->parts[i].series);
        row_desc_unref(writer->parts[i].row_desc);
    }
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
    writer->allocator = setup->allocator;
    writer->waterfall = waterfall_create(setup->output->role);
    writer->target =
        (struct series_target){writer->path,          setup->ops,         priv,
                               setup->is_live,        setup->is_stopping, &writer->has_stopped,
                               &writer->output_stats, &writer->retention, &writer->syncer};
    writer->retention = (struct retention){sidecar_path, sidecar_matches};
    queue_init(&writer->queue);
    monitor_init(&writer->output_stats.monitor);
    if ((setup->ops->suffix && syncer_start(&writer->syncer, report_sync_error, writer, err) < 0) ||
        thread_start(&writer->thread, "writer", run_writer, writer, err) < 0) {
        writer_destroy(writer);
        return -1;
    }
    *out = writer;
    return 0;
}

bool writer_suits(const struct writer *writer, const struct queue_buffer *buffer,
                  const struct queue_request *need)
{
    const struct output_ops *ops = writer->target.ops;
    return buffer && (ops->suits ? ops->suits(buffer, need) : buffer->bytes >= need->bytes);
}

int writer_allocate(const struct writer *writer, const struct queue_request *need,
                    struct queue_buffer **out, struct error *err)
{
    if (writer->target.ops->allocate)
        return writer->target.ops->allocate(writer->target.priv, &writer->allocator, need, out,
                                            err);
    if ((*out = queue_buffer_create(&writer->allocator, need->bytes)))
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
    if (writer->target.ops->close)
        writer->target.ops->close(writer->target.priv);
    waterfall_destroy(writer->waterfall);
    row_desc_unref(writer->split);
    free(writer->extracted);
    free(writer->parts);
    monitor_destroy(&writer->output_stats.monitor);
    free(writer->path);
    free(writer);
}
