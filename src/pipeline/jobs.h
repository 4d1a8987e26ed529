/* jobs.h: the jobs under way, handed from the dispatcher to the drain in the engine's slots. */
#pragma once

#include "engine/engine.h"
#include "output/writer.h"

struct job {
    struct batch batch;
    uint8_t *validity;             /* pinned; stays with the slot */
    int64_t oldest_needed_bit;     /* the timeline from here on is needed until the job is done */
    uint64_t release[MAX_SOURCES]; /* each ring's blocks before this are then free */

    int64_t arrival_ns;   /* no row's last packet arrived before it; 0 if unknown */
    uint64_t first_frame; /* counting from the start of the rows' segment */
    unsigned n_outputs;
    struct writer *writers[MAX_OUTPUTS];
    struct chunk chunks[MAX_OUTPUTS]; /* those with a series are to be pushed */
};

struct jobs {
    struct job *slots;
    unsigned n_slots;
    struct monitor monitor; /* guards the rest */
    uint64_t issued, done;
    bool is_closed;
    bool has_failed;
    struct error error; /* the first */
};

void jobs_init(struct jobs *jobs, unsigned n_slots);
void jobs_destroy(struct jobs *jobs);

/* Any thread. After a failure no wait blocks any more. */
void jobs_fail(struct jobs *jobs, const struct error *err);
/* Any thread. Copies the error out if there is one and `err` is not NULL. */
bool jobs_failed(struct jobs *jobs, struct error *err);

/* Any thread. Jobs done so far, and in `is_idle` whether none is under way. */
uint64_t jobs_progress(struct jobs *jobs, bool *is_idle);

/* Dispatcher. Waits until at most `most` jobs are under way, and returns how many are, or -1. */
int jobs_wait(struct jobs *jobs, unsigned most);
/* Dispatcher. The job that is being built, or the one issued `back` jobs before it. */
struct job *jobs_current(const struct jobs *jobs, unsigned back);
void jobs_issue(struct jobs *jobs);
void jobs_close(struct jobs *jobs);

/* Drain. The oldest job under way; NULL once there will be none. */
struct job *jobs_take(struct jobs *jobs);
void jobs_finish(struct jobs *jobs);
