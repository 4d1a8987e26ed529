/* jobs.h: the queue of jobs from the dispatcher to the drain thread. A job is any number of uploads
 * followed by one batch, and occupies one of the engine's slots until it is done. */
#pragma once

#include "engine/engine.h"
#include "output/writer.h"

struct job {
    struct batch batch;
    uint8_t *validity;         /* pinned buffer for validity data; belongs to the slot */
    int64_t oldest_needed_bit; /* the job needs the sample ring from this position on */
    /* The blocks of each ring before this index are free once the job is done. */
    uint64_t release[MAX_SOURCES];

    int64_t arrival_ns;   /* no row's last packet arrived before it; 0 if unknown */
    uint64_t first_frame; /* counting from the start of the rows' segment */
    unsigned n_outputs;
    struct writer *writers[MAX_OUTPUTS];
    struct chunk chunks[MAX_OUTPUTS]; /* the drain pushes those whose row_desc is set */
};

struct jobs {
    struct job *slots;
    unsigned n_slots;
    struct monitor monitor; /* guards the rest */
    uint64_t issued, done;
    bool is_closed;
    bool has_failed;
    struct error error; /* the first failure */
};

void jobs_init(struct jobs *jobs, unsigned n_slots);
void jobs_destroy(struct jobs *jobs);

/* Any thread. Records a failure, after which jobs_wait no longer blocks. */
void jobs_fail(struct jobs *jobs, const struct error *err);
/* Any thread. Returns whether a failure was recorded, and if so copies it to `err` unless that is
 * NULL. */
bool jobs_failed(struct jobs *jobs, struct error *err);

/* Any thread. Returns the number of jobs done, and sets `is_idle` if none is in flight. */
uint64_t jobs_progress(struct jobs *jobs, bool *is_idle);

/* Dispatcher thread only. Waits until at most `max_in_flight` jobs are in flight. Returns how many
 * are, or -1 after a failure. */
int jobs_wait(struct jobs *jobs, unsigned max_in_flight);
/* Dispatcher thread only. Returns the job being built, or the one issued `back` jobs before it. */
struct job *jobs_current(const struct jobs *jobs, unsigned back);
/* Dispatcher thread only. Passes the job being built to the drain thread. */
void jobs_issue(struct jobs *jobs);
/* Tells the drain thread that no more jobs will be issued. */
void jobs_close(struct jobs *jobs);

/* Drain thread only. Waits for a job and returns the oldest in flight, or NULL once the queue is
 * closed and empty. jobs_finish then frees its slot. */
struct job *jobs_take(struct jobs *jobs);
void jobs_finish(struct jobs *jobs);
