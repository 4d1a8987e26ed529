/* output_stats.h: one output's counts of rows written and dropped, files and errors. Any thread may
 * read them, and add drops and errors. The writer thread adds the rest. */
#pragma once

#include "base/thread.h"
#include "output/output.h"

enum {
    LISTED_FILES = 8
};

/* Times are on the monotonic clock. */
struct output_report {
    uint64_t rows, rows_dropped, files, errors;
    uint64_t bytes; /* of those rows, as the engine made them */
    double write_s;
    bool is_failing;
    bool has_failed;    /* for good, whatever is still written */
    struct error error; /* the latest error */
    int64_t dropped_ns; /* when a row was last dropped */

    bool is_waiting;    /* for its `start` */
    int64_t opened_ns;  /* when it was attached, or its `start` came */
    double first_row_s; /* from then, or from a segment's start, to the end of the first row */
    bool begins_empty;  /* that is the first with frames, since its very first has none */
    struct error idle_reason; /* why it gets no rows in this segment, or empty */

    bool has_frames;   /* some row has had a frame */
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
    /* The samples that rows have covered since one had a frame, and the counters at that one. */
    double empty_samples;
    struct counters counted;
};

struct output_report output_stats_read(struct output_stats *stats);
void output_stats_count_dropped(struct output_stats *stats, uint64_t rows);

/* Dispatcher thread only, for these two. They set the members of the same names. */
void output_stats_open(struct output_stats *stats, bool is_waiting);
void output_stats_begin_segment(struct output_stats *stats, double first_row_s, bool begins_empty,
                                const struct error *idle_reason);

/* Records that `n_rows` were just added to `file`. Returns whether the output was failing until
 * now. */
bool output_stats_add_write(struct output_stats *stats, const struct output_file *file,
                            size_t n_rows);
/* Records that `written` of the chunk's rows were written, and the rest dropped. */
void output_stats_add_chunk(struct output_stats *stats, const struct chunk *chunk, size_t written);
void output_stats_add_error(struct output_stats *stats, const struct error *err);
/* Adds an error after which the output gets no more rows. */
void output_stats_fail(struct output_stats *stats, const struct error *err);
void output_stats_add_time(struct output_stats *stats, int64_t spent_ns);
