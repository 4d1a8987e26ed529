#include "pipeline/jobs.h"

#include "base/memory.h"

#include <stdlib.h>

void jobs_init(struct jobs *jobs, struct engine *engine)
{
    *jobs = (struct jobs){engine, memory_new(engine->n_slots, sizeof(struct job)), engine->n_slots};
    monitor_init(&jobs->monitor);
}

void jobs_destroy(struct jobs *jobs)
{
    if (!jobs->slots)
        return;
    for (struct job *job = jobs->slots; job < jobs->slots + jobs->n_slots; job++) {
        /* A chunk still holds references only if a failure kept it from being pushed. */
        for (unsigned i = 0; i < job->n_chunks; i++)
            queue_forget(&job->chunks[i]);
        for (unsigned i = 0; i < MAX_OUTPUTS; i++)
            free(job->notes[i].items);
        free(job->batch.gaps);
    }
    monitor_destroy(&jobs->monitor);
    free(jobs->slots);
}

void jobs_fail(struct jobs *jobs, const struct error *err)
{
    monitor_enter(&jobs->monitor);
    if (!jobs->has_failed)
        jobs->error = *err;
    jobs->has_failed = true;
    monitor_leave_changed(&jobs->monitor);
}

bool jobs_failed(struct jobs *jobs, struct error *err)
{
    monitor_enter(&jobs->monitor);
    bool has_failed = jobs->has_failed;
    if (has_failed && err)
        *err = jobs->error;
    monitor_leave(&jobs->monitor);
    return has_failed;
}

uint64_t jobs_progress(struct jobs *jobs, bool *is_idle)
{
    monitor_enter(&jobs->monitor);
    uint64_t done = jobs->done;
    *is_idle = done == jobs->issued;
    monitor_leave(&jobs->monitor);
    return done;
}

int jobs_wait(struct jobs *jobs, unsigned max_in_flight)
{
    monitor_enter(&jobs->monitor);
    while (jobs->issued - jobs->done > max_in_flight && !jobs->has_failed)
        monitor_wait(&jobs->monitor);
    int in_flight = jobs->has_failed ? -1 : (int)(jobs->issued - jobs->done);
    monitor_leave(&jobs->monitor);
    return in_flight;
}

const struct job *jobs_earlier(const struct jobs *jobs, unsigned back)
{
    return &jobs->slots[(jobs->issued - back) % jobs->n_slots];
}

static unsigned current_slot(const struct jobs *jobs)
{
    return (unsigned)(jobs->issued % jobs->n_slots);
}

void jobs_place(struct jobs *jobs, const struct run *runs, size_t n_runs)
{
    struct error err;
    if (n_runs && jobs_wait(jobs, jobs->n_slots - 1) >= 0 &&
        jobs->engine->ops->place(jobs->engine, current_slot(jobs), runs, n_runs, &err) < 0)
        jobs_fail(jobs, &err);
}

struct job *jobs_begin_batch(struct jobs *jobs)
{
    if (jobs_wait(jobs, jobs->n_slots - 1) < 0)
        return NULL;
    struct job *job = &jobs->slots[current_slot(jobs)];
    struct batch *batch = &job->batch;
    job->n_chunks = batch->n_outputs = batch->n_tuners = batch->n_frames = 0;
    batch->source = NULL;
    job->arrival_ns = 0;
    batch->n_gaps = batch->readback.bytes = 0;
    return job;
}

bool jobs_submit(struct jobs *jobs)
{
    struct error err;
    unsigned slot = current_slot(jobs);
    if (jobs->engine->ops->submit(jobs->engine, slot, &jobs->slots[slot].batch, &err) < 0) {
        jobs_fail(jobs, &err);
        return false;
    }
    monitor_enter(&jobs->monitor);
    jobs->issued++;
    monitor_leave_changed(&jobs->monitor);
    jobs_heartbeat(jobs);
    return true;
}

void jobs_heartbeat(struct jobs *jobs)
{
    atomic_fetch_add(&jobs->heartbeats, 1);
}

void jobs_close(struct jobs *jobs)
{
    monitor_enter(&jobs->monitor);
    jobs->is_closed = true;
    monitor_leave_changed(&jobs->monitor);
}

struct job *jobs_take(struct jobs *jobs)
{
    monitor_enter(&jobs->monitor);
    while (jobs->done == jobs->issued && !jobs->is_closed)
        monitor_wait(&jobs->monitor);
    struct job *job = jobs->done < jobs->issued ? &jobs->slots[jobs->done % jobs->n_slots] : NULL;
    monitor_leave(&jobs->monitor);
    return job;
}

bool jobs_await(struct jobs *jobs, const struct job *job, struct job_result *result)
{
    struct error err;
    if (jobs->engine->ops->wait(jobs->engine, (unsigned)(job - jobs->slots), result, &err) < 0) {
        jobs_fail(jobs, &err);
        return false;
    }
    atomic_fetch_add(&jobs->non_finite, job->is_counted ? result->non_finite : 0);
    return true;
}

void jobs_finish(struct jobs *jobs)
{
    monitor_enter(&jobs->monitor);
    jobs->done++;
    monitor_leave_changed(&jobs->monitor);
}
