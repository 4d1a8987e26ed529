/* output.h: the interface of an output kind (.npy, .fil, shm: and so on). Each kind is one source
 * file and one line in the table of output.c. */
#pragma once

#include "output/queue.h"

#include <jansson.h>
#include <limits.h>
#include <sys/types.h>

/* What a failure means for the run. */
enum failure {
    FAILURE_TRANSIENT, /* a live run tries again */
    FAILURE_FATAL,
    FAILURE_READER_CLOSED, /* the pipe's reader closed it; the run ends successfully */
};

/* One file of an output or, for a kind without files, one segment's rows. Writer thread only. */
struct output_file {
    const struct row_desc *row_desc;
    char path[PATH_MAX];
    int fd;
    off_t bytes;
    uint64_t rows;           /* rows accepted from the pipeline and written */
    uint64_t clipped_values; /* in those rows */
    struct row_head first;
    struct counters counted_before, counted; /* the run's counters when the file began, and now */
    double measured_rate_hz;                 /* as in its latest chunk */
    const struct chunk *chunk;               /* the chunk whose rows are being written */
    size_t chunk_row;                        /* the index there of the first of them */
    unsigned chunk_signal;                   /* and that of the file's first signal */
    bool is_live;
    const atomic_bool *is_stopping; /* the run has been asked to stop */
    bool is_full;                   /* set by the kind: the next row must begin a new file */
    enum failure failure;
    void *state; /* the kind's data for this file */
    void *priv;  /* the kind's data for the output's whole life */
};

/* Every function but `write` may be NULL. They run on the writer thread unless noted. */
struct output_ops {
    const char *suffix; /* the file name's suffix; NULL for a kind without files */
    const char *name; /* for a kind without files: its path, or the prefix if it ends in a colon */

    /* Returns the most bytes that one row adds to a file. */
    size_t (*row_bytes)(const struct output_config *output, const struct row_layout *layout);
    /* Main thread. Validates the output's config. */
    int (*check)(const struct config *config, const struct output_config *output,
                 struct error *err);
    /* Main thread, before the writer starts and after it ends. `close` is called only if `open`
     * succeeded. */
    int (*open)(void **priv, const struct output_config *output, struct error *err);
    void (*close)(void *priv);
    /* For a kind whose own memory the engine writes into, on any thread. `ring_bytes` returns that
     * memory's size, `allocate` creates it, and `suits` says whether a buffer can serve again. */
    size_t (*ring_bytes)(const struct output_config *output);
    int (*allocate)(void *priv, const struct pinned_allocator *allocator,
                    const struct queue_request *need, struct queue_buffer **out, struct error *err);
    bool (*suits)(const struct queue_buffer *buffer, const struct queue_request *need);

    /* Writes the header, after which the file gets its final name. `end` is called even if this
     * fails. */
    int (*begin)(struct output_file *file, struct error *err);
    /* Adds the number of rows written to `file->rows`: all, unless it sets `is_full`. After a
     * failure the file holds only whole rows. */
    int (*write)(struct output_file *file, const uint8_t *rows, size_t n_rows, struct error *err);
    /* Flushes any buffered rows. The final sidecar is written afterwards. */
    int (*end)(struct output_file *file, struct error *err);
    /* Adds members to the sidecar, or overrides them. */
    void (*describe)(const struct output_file *file, json_t *sidecar);
    /* Stores the sidecar, for a kind that has no files but can hold one (shm:). */
    int (*store_sidecar)(const struct output_file *file, const json_t *sidecar, struct error *err);
    /* Writes what the kind keeps beside a file and its sidecar. It runs whenever that is written.
     */
    int (*write_metadata)(const struct output_file *file, struct error *err);
    /* For a kind without files: whether its storage has been removed since `begin`. */
    bool (*is_removed)(const struct output_file *file);
    /* Frees `state`. */
    void (*release)(struct output_file *file);
};

extern const struct output_ops output_npy, output_fil, output_csv, output_shm, output_gpu,
    output_pipe, output_feed, output_null, output_difi, output_sigmf, output_cf32, output_cs16,
    output_cs8, output_cu8;

/* Returns NULL if the path is of no known kind. */
const struct output_ops *output_kind(const char *path);
/* Validates the output's config, without looking at the file system. */
int output_check(const struct config *config, const struct output_config *output,
                 struct error *err);

/* Whether its samples leave at their own rate, for a receiver that knows only upright ones. */
bool output_is_paced(const struct output_config *output);
/* Returns the size of the output's own ring (shm:), or 0 if it has none. */
size_t output_ring_bytes(const struct output_config *output);

/* Appends `count` records of `bytes` each, and returns the number written. If that is short, `err`
 * and errno say why, and the file is truncated to the last whole record. */
size_t output_append(struct output_file *file, const void *records, size_t bytes, size_t count,
                     struct error *err);
