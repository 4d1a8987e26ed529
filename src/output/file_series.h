/* file_series.h: the files of an output, or of one signal of it, which follow one another: naming,
 * rotation, sidecars, and recovery from write errors. Writer thread only. */
#pragma once

#include "output/naming.h"
#include "output/output_stats.h"
#include "output/retention.h"
#include "output/syncer.h"

/* What all series of one output share. */
struct series_target {
    const char *path; /* as configured */
    const struct output_ops *ops;
    void *priv;
    bool is_live; /* a live run retries after a write error; any other run gives up */
    const atomic_bool *is_stopping;
    atomic_bool *has_stopped;
    struct output_stats *stats;
    struct retention *retention;
    struct syncer *syncer;
};

struct file_series {
    struct series_target target;
    struct naming naming;
    struct output_file file; /* open while its row_desc is set */
    int64_t sidecar_due_ns, retry_ns;
    off_t other_bytes;
};

/* No file includes what the run has `counted` so far. */
void file_series_init(struct file_series *series, const struct series_target *target,
                      const struct counters *counted);
/* Some signals' share of a chunk. */
struct chunk_part {
    const struct chunk *chunk;
    const struct row_desc *row_desc;
    const uint8_t *rows;
    unsigned first_signal;
};

/* The output's other open files hold `other_bytes`. Returns the number of rows written; the rest
 * are dropped. */
size_t file_series_write(struct file_series *series, const struct chunk_part *part,
                         off_t other_bytes);
/* If no rows are coming, notices a removed file. Refreshes the sidecar when it is due, and returns
 * whether it was. */
bool file_series_maintain(struct file_series *series, bool is_idle);
void file_series_close(struct file_series *series);
