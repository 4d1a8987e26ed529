#include "output/feed.h"

#include "base/memory.h"
#include "output/npy_header.h"

#include <stdlib.h>

static const size_t ring_bytes = 32 * MIB, min_ring_rows = 4;

/* The latest rows of one type. */
struct feed_ring {
    unsigned references;
    char header[NPY_HEADER_BYTES];
    size_t header_bytes, row_bytes, capacity;
    uint8_t *rows; /* NULL until there is a reader */
    uint64_t next;
};

struct feed {
    struct monitor monitor; /* guards all of this, and the rings */
    struct feed_ring *ring; /* NULL before the first row, and after the end */
    unsigned n_readers;
    bool has_ended;
    const struct wakeup *wakeup; /* set while a reader waits */
};

struct feed_reader {
    struct feed *feed;
    const struct wakeup *wakeup;
    struct feed_ring *ring; /* NULL until the feed has one */
    uint64_t next;
    /* The header or a row, of which the reader has had only the first `given` bytes. */
    uint8_t *rest;
    size_t rest_bytes, given;
};

static void release_ring(struct feed_ring *ring)
{
    if (!ring || --ring->references)
        return;
    free(ring->rows);
    free(ring);
}

/* Leaves the monitor, and frees the feed if neither its output nor a reader is left. */
static void leave(struct feed *feed)
{
    bool is_unused = feed->has_ended && !feed->n_readers;
    if (feed->wakeup)
        wakeup_signal(feed->wakeup);
    feed->wakeup = NULL;
    monitor_leave(&feed->monitor);
    if (!is_unused)
        return;
    monitor_destroy(&feed->monitor);
    free(feed);
}

static int feed_check(const struct config *config, const struct output_config *output,
                      struct error *err)
{
    const char *name = output->path + strlen(FEED_SCHEME);
    if (!*name || *name == '.' || name[strspn(name, LETTERS_AND_DIGITS "._-")])
        return config_refuse(
            config, &output->path, err,
            "%s is not http:NAME, with a name of letters, digits, '.', '_' and '-'; readers "
            "fetch its rows from /rows/NAME",
            output->path);
    if (!config->control.socket && !config->control.http && !config->is_benchmark)
        return config_refuse(config, &output->path, err,
                             "%s is served on control.socket or control.http, and neither is set",
                             output->path);
    return 0;
}

static int feed_open(void **priv, const struct output_config *output, struct error *err)
{
    struct feed *feed = *priv = memory_new(1, sizeof(*feed));
    monitor_init(&feed->monitor);
    return 0;
}

static void feed_close(void *priv)
{
    struct feed *feed = priv;
    monitor_enter(&feed->monitor);
    release_ring(feed->ring);
    feed->ring = NULL;
    feed->has_ended = true;
    leave(feed);
}

static int feed_begin(struct output_file *file, struct error *err)
{
    struct feed *feed = file->priv;
    struct feed_ring *ring = memory_new(1, sizeof(*ring));
    ring->references = 1;
    ring->header_bytes = npy_make_header(&file->row_desc->layout, 0, ring->header);
    ring->row_bytes = file->row_desc->layout.bytes;
    ring->capacity = MAX(ring_bytes / ring->row_bytes, min_ring_rows);
    monitor_enter(&feed->monitor);
    bool is_same =
        feed->ring && memcmp(feed->ring->header, ring->header, sizeof(ring->header)) == 0;
    release_ring(is_same ? ring : feed->ring);
    feed->ring = is_same ? feed->ring : ring;
    leave(feed);
    return 0;
}

static int feed_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                      struct error *err)
{
    struct feed *feed = file->priv;
    monitor_enter(&feed->monitor);
    struct feed_ring *ring = feed->ring;
    if (feed->n_readers && !ring->rows)
        ring->rows = malloc(ring->capacity * ring->row_bytes);
    bool has_memory = !feed->n_readers || ring->rows;
    for (size_t i = 0; i < n_rows && feed->n_readers && ring->rows; i++)
        memcpy(ring->rows + ring->next++ % ring->capacity * ring->row_bytes,
               rows + i * ring->row_bytes, ring->row_bytes);
    leave(feed);
    file->rows += has_memory ? n_rows : 0;
    return has_memory
               ? 0
               : error_set(err, "no memory for the readers of %s", file->row_desc->output->path);
}

const struct output_ops output_feed = {
    .name = FEED_SCHEME,
    .check = feed_check,
    .open = feed_open,
    .close = feed_close,
    .begin = feed_begin,
    .write = feed_write,
};

static void keep_rest(struct feed_reader *reader, const void *bytes, size_t count)
{
    reader->rest = memcpy(memory_resize(reader->rest, count, 1), bytes, count);
    reader->rest_bytes = count;
    reader->given = 0;
}

/* Gives the reader the feed's ring if it has none yet. Returns whether it has anything to read. */
static bool prepare(struct feed_reader *reader)
{
    struct feed *feed = reader->feed;
    if (!reader->ring && feed->ring) {
        reader->ring = feed->ring;
        reader->ring->references++;
        keep_rest(reader, reader->ring->header, reader->ring->header_bytes);
    }
    bool is_ready = reader->given < reader->rest_bytes || feed->has_ended ||
                    reader->ring != feed->ring ||
                    (reader->ring && reader->next < reader->ring->next);
    feed->wakeup = is_ready ? feed->wakeup : reader->wakeup;
    return is_ready;
}

struct feed_reader *feed_open_reader(struct feed *feed, const struct wakeup *wakeup)
{
    monitor_enter(&feed->monitor);
    struct feed_reader *reader =
        feed->n_readers < MAX_FEED_READERS ? memory_new(1, sizeof(*reader)) : NULL;
    if (reader) {
        *reader = (struct feed_reader){feed, wakeup, .next = feed->ring ? feed->ring->next : 0};
        feed->n_readers++;
        prepare(reader);
    }
    monitor_leave(&feed->monitor);
    return reader;
}

void feed_close_reader(struct feed_reader *reader)
{
    monitor_enter(&reader->feed->monitor);
    release_ring(reader->ring);
    reader->feed->n_readers--;
    leave(reader->feed);
    free(reader->rest);
    free(reader);
}

bool feed_is_ready(struct feed_reader *reader)
{
    monitor_enter(&reader->feed->monitor);
    bool is_ready = prepare(reader);
    monitor_leave(&reader->feed->monitor);
    return is_ready;
}

/* A row that does not fit is copied, since the ring may overwrite it before its end is taken. */
static size_t read_rows(struct feed_reader *reader, uint8_t *buffer, size_t bytes, uint64_t *missed)
{
    const struct feed_ring *ring = reader->ring;
    size_t done = 0;
    while (done < bytes && (reader->given < reader->rest_bytes || reader->next < ring->next)) {
        size_t count = MIN(reader->rest_bytes - reader->given, bytes - done);
        if (count) {
            memcpy(buffer + done, reader->rest + reader->given, count);
            reader->given += count;
            done += count;
            continue;
        }
        uint64_t lost = MAX(ring->next - reader->next, ring->capacity) - ring->capacity;
        *missed += lost;
        reader->next += lost;
        const uint8_t *row = ring->rows + reader->next++ % ring->capacity * ring->row_bytes;
        if (ring->row_bytes > bytes - done) {
            keep_rest(reader, row, ring->row_bytes);
        } else {
            memcpy(buffer + done, row, ring->row_bytes);
            done += ring->row_bytes;
        }
    }
    return done;
}

ssize_t feed_read(struct feed_reader *reader, uint8_t *buffer, size_t bytes, uint64_t *missed)
{
    monitor_enter(&reader->feed->monitor);
    bool is_ready = prepare(reader);
    size_t done = reader->ring ? read_rows(reader, buffer, bytes, missed) : 0;
    monitor_leave(&reader->feed->monitor);
    return is_ready && !done ? FEED_ENDED : (ssize_t)done;
}
