/* output.h: kinds of output. A kind is one file and one line in output.c's table. */
#pragma once

#include "output/queue.h"

#include <jansson.h>
#include <limits.h>
#include <sys/types.h>

/* What a failure means for the run. */
enum failure {
    FAILURE_TRANSIENT, /* a live run tries again */
    FAILURE_FATAL,
    FAILURE_READER_CLOSED, /* the reader has had enough, and the run ends well */
};

/* One file of an output, or for a kind without files one segment. Its writer thread's alone. */
struct output_file {
    const struct row_desc *row_desc;
    char path[PATH_MAX];
    int fd;
    off_t bytes;
    uint64_t rows; /* taken from the pipeline and written */
    struct row_head first;
    struct counters counted_before, counted; /* of the run: before this file, and so far */
    const struct chunk *chunk;               /* whose rows are being written */
    enum failure failure;
    void *state;
    void *priv; /* the kind's, from one file to the next */
};

/* Every function but `write` may be NULL. */
struct output_ops {
    const char *suffix; /* of a file's name; NULL for a kind without files, */
    const char *name;   /* whose path is this, or starts with it if it ends in a colon */

    /* The most that a row adds to a file. */
    size_t (*row_bytes)(const struct output_config *output, const struct row_layout *layout);
    int (*check)(const struct config *config, const struct output_config *output,
                 struct error *err);
    /* Main thread, around the writer's life. `close` follows only if `open` succeeds. */
    int (*open)(void **priv, const struct output_config *output, struct error *err);
    void (*close)(void *priv);
    /* For a kind that has the engine write into its own memory: that memory's size, and on the
     * dispatcher thread its making. */
    size_t (*ring_bytes)(const struct output_config *output);
    int (*allocate)(void *priv, struct queue *queue, const struct queue_request *need,
                    struct error *err);

    /* Writes the header, after which the file gets its name. `end` follows even a failure. */
    int (*begin)(struct output_file *file, struct error *err);
    /* Adds what it wrote to `rows`. After a failure the file holds whole rows only. */
    int (*write)(struct output_file *file, const uint8_t *rows, size_t n_rows, struct error *err);
    /* Writes what it has kept back. The sidecar follows. */
    int (*end)(struct output_file *file, struct error *err);
    /* Adds to the sidecar, or corrects it. */
    void (*describe)(const struct output_file *file, json_t *sidecar);
    /* For a kind without files that has a place for the sidecar. */
    int (*store_sidecar)(const struct output_file *file, const json_t *sidecar, struct error *err);
    /* Frees `state`. */
    void (*release)(struct output_file *file);
};

extern const struct output_ops output_npy, output_fil, output_csv, output_shm, output_pipe,
    output_null;

/* NULL if the path is of no known kind. */
const struct output_ops *output_kind(const char *path);
/* What the config alone can tell. */
int output_check(const struct config *config, const struct output_config *output,
                 struct error *err);

/* 0 unless the output is a ring of its own. */
size_t output_ring_bytes(const struct output_config *output);

/* Appends `count` records of `bytes` each, and returns how many. If not all, `err` and errno say
 * why, and the file is cut back to the last whole one. */
size_t output_append(struct output_file *file, const void *records, size_t bytes, size_t count,
                     struct error *err);
