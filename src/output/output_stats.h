/* output_stats.h: what has become of one output's rows. Any thread may read it or count drops; the
 * rest is entered by the output's writer. */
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
    struct error error; /* the latest */
    int64_t dropped_ns; /* when a row was last dropped */

    double row_s;      /* the longest that a row takes to fill; 0 before the first */
    int64_t newest_ns; /* when the newest row written was made */
    int64_t valid_ns;  /* the same for valid values, of the signal that has gone longest without */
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

struct output_report output_stats_read(struct output_stats *output_stats);
void output_stats_count_dropped(struct output_stats *output_stats, uint64_t rows);

/* `rows`, made at `made_ns`, have just gone into `file`. Returns whether that ends a failure. */
bool output_stats_add_rows(struct output_stats *output_stats, const struct output_file *file,
                           const uint8_t *rows, size_t n_rows, int64_t made_ns);
void output_stats_add_error(struct output_stats *output_stats, const struct error *err);
void output_stats_add_time(struct output_stats *output_stats, int64_t spent_ns);
