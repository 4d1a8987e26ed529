/* output_stats.h: one output's counts of rows written and dropped, files and errors. Any thread may
 * read them or count drops. Only the output's writer thread calls output_stats_add_*. */
#pragma once

#include "base/thread.h"
#include "output/output.h"

enum {
    LISTED_FILES = 8
};

/* Times are on the monotonic clock. */
struct output_report {
    uint64_t rows, rows_dropped, files, errors;
    double write_s;
    bool is_failing;
    struct error error; /* the latest error */
    int64_t dropped_ns; /* when a row was last dropped */

    double row_s;      /* the longest that a row takes to fill; 0 before the first */
    int64_t newest_ns; /* when the newest written row was computed */
    int64_t valid_ns;  /* when `stalest_signal` last had a valid row */
    /* The id of the signal that has gone longest without a valid row. */
    uint64_t stalest_signal;

    char path[512]; /* the newest file */
    struct {
        char path[512];
        uint64_t rows;
    } listed[LISTED_FILES]; /* the first files */
};

struct output_stats {
    struct monitor monitor; /* guards the report */
    struct output_report report;
    int64_t valid_ns[MAX_SIGNALS];
    uint64_t ids[MAX_SIGNALS];
};

struct output_report output_stats_read(struct output_stats *stats);
void output_stats_count_dropped(struct output_stats *stats, uint64_t rows);

/* Records that `rows`, computed at `computed_ns`, were written to `file`. Returns whether the
 * output was failing until now. */
bool output_stats_add_rows(struct output_stats *stats, const struct output_file *file,
                           const uint8_t *rows, size_t n_rows, int64_t computed_ns);
void output_stats_add_error(struct output_stats *stats, const struct error *err);
void output_stats_add_time(struct output_stats *stats, int64_t spent_ns);
