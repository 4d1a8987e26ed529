/* jobs.h: the queue of jobs from the dispatcher to the drain thread. A job is any number of uploads
 * followed by one batch, and occupies one of the engine's slots until it is done. */
#pragma once

#include "engine/engine.h"
#include "output/writer.h"

struct job {
    struct batch batch;
    size_t gaps_capacity; /* of batch.gaps, which belongs to the slot */
    int64_t oldest_bit;   /* the job needs the sample ring from this position on */
    /* The blocks of each ring before this index are free once the job is done. */
    uint64_t release[MAX_SOURCES];
    bool is_counted; /* its samples belong to the run, or to its slice */

    int64_t arrival_ns; /* no row's last packet arrived before it; 0 if unknown */
    unsigned n_chunks;
    struct writer *writers[MAX_OUTPUTS];
    struct chunk chunks[MAX_OUTPUTS];
    /* For the rows of each chunk; see row_notes.h. They belong to the slot. */
    struct notes {
        int64_t *items;
        size_t capacity;
    } notes[MAX_OUTPUTS];
};

struct jobs {
    struct engine *engine;
    struct job *slots;
    unsigned n_slots;
    _Atomic uint64_t non_finite; /* samples, in the jobs that the engine has done */
    _Atomic uint64_t heartbeats; /* of the dispatcher, for the watchdog */
    struct monitor monitor;      /* guards the rest */
    uint64_t issued, done;
    bool is_closed;
    bool has_failed;
    struct error error; /* the first failure */
};

void jobs_init(struct jobs *jobs, struct engine *engine);
void jobs_destroy(struct jobs *jobs);

/* Any thread. Records a failure, after which jobs_wait no longer blocks. */
void jobs_fail(struct jobs *jobs, const struct error *err);
/* Any thread. Returns whether a failure was recorded, and if so copies it to `err` unless that is
 * NULL. */
bool jobs_failed(struct jobs *jobs, struct error *err);

/* Any thread. Returns the number of jobs done, and sets `is_idle` if none is in flight. */
uint64_t jobs_progress(struct jobs *jobs, bool *is_idle);

/* Dispatcher thread only, for this group. Waits until at most `max_in_flight` jobs are in flight.
 * Returns how many are, or -1 after a failure. */
int jobs_wait(struct jobs *jobs, unsigned max_in_flight);
/* Returns the job that was issued `back` jobs ago. */
const struct job *jobs_earlier(const struct jobs *jobs, unsigned back);
/* Adds uploads to the job being built. */
void jobs_place(struct jobs *jobs, const struct run *runs, size_t n_runs);
/* Returns the job being built, with an empty batch, or NULL after a failure. */
struct job *jobs_begin_batch(struct jobs *jobs);
/* Passes that job to the engine and the drain thread. Returns false after a failure. */
bool jobs_submit(struct jobs *jobs);
void jobs_heartbeat(struct jobs *jobs);
/* Tells the drain thread that no more jobs will be issued. */
void jobs_close(struct jobs *jobs);

/* Drain thread only. Waits for a job and returns the oldest in flight, or NULL once the queue is
 * closed and empty. jobs_finish then frees its slot. */
struct job *jobs_take(struct jobs *jobs);
/* Waits until the engine has done that job. Returns false after a failure. */
bool jobs_await(struct jobs *jobs, const struct job *job, struct job_result *result);
void jobs_finish(struct jobs *jobs);
