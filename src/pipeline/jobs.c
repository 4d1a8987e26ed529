#include "pipeline/jobs.h"

#include "base/memory.h"

#include <stdlib.h>

void jobs_init(struct jobs *jobs, unsigned n_slots)
{
    *jobs = (struct jobs){.slots = memory_new(n_slots, sizeof(struct job)), .n_slots = n_slots};
    monitor_init(&jobs->monitor);
}

void jobs_destroy(struct jobs *jobs)
{
    if (!jobs->slots)
        return;
    /* A chunk still holds a reference only if a failure kept it from being pushed. */
    for (unsigned slot = 0; slot < jobs->n_slots; slot++)
        for (unsigned output = 0; output < MAX_OUTPUTS; output++)
            row_desc_unref(jobs->slots[slot].chunks[output].row_desc);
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

struct job *jobs_current(const struct jobs *jobs, unsigned back)
{
    return &jobs->slots[(jobs->issued - back) % jobs->n_slots];
}

void jobs_issue(struct jobs *jobs)
{
    monitor_enter(&jobs->monitor);
    jobs->issued++;
    monitor_leave_changed(&jobs->monitor);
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

void jobs_finish(struct jobs *jobs)
{
    monitor_enter(&jobs->monitor);
    jobs->done++;
    monitor_leave_changed(&jobs->monitor);
}
