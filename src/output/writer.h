/* writer.h: the thread of one output. It turns parcels into files, so that a slow disk holds up
 * nothing but its own queue. */
#pragma once

#include "output/naming.h"
#include "output/queue.h"

enum {
    WRITER_LISTED_FILES = 8
};

struct writer_report {
    uint64_t rows, rows_dropped, files, errors;
    bool is_failing;
    struct error error; /* the latest */
    struct {
        char path[512];
        uint64_t rows;
    } listed[WRITER_LISTED_FILES]; /* the first files */
};

struct writer {
    struct queue queue;
    const char *path; /* as configured */
    const struct output_ops *ops;
    bool is_live; /* after an error it tries again; otherwise it gives up */
    struct thread thread;
    atomic_bool has_given_up;

    struct monitor monitor; /* guards the report */
    struct writer_report report;

    /* The thread's own. */
    struct naming naming;
    struct output_file file; /* open while its series is set */
    struct counters counters;
    int64_t sidecar_due_ns, retry_ns;
};

/* `counted` is what no file of this output is to count as its own. */
int writer_start(struct writer **out, const struct output_config *output, bool is_live,
                 struct pinner pinner, const struct counters *counted, struct error *err);
/* Lets it write what is queued and close its file. */
void writer_finish(struct writer *writer);
/* After writer_finish. Accepts NULL. */
void writer_destroy(struct writer *writer);

/* Any thread. */
struct writer_report writer_report(struct writer *writer);
void writer_count_dropped(struct writer *writer, uint64_t rows);
