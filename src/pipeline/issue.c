#include "pipeline/issue.h"

#include "base/clock.h"
#include "base/log.h"

#include <limits.h>

/* How long a live run waits for a writer, as long as the ring has room to spare. */
static const int64_t patience_ns = 200 * NS_PER_MS;

/* The job to add to, once its slot is free. NULL after a failure. */
static struct job *current_job(struct issuer *issuer)
{
    struct jobs *jobs = issuer->jobs;
    return jobs_wait(jobs, jobs->n_slots - 1) < 0 ? NULL : jobs_current(jobs, 0);
}

void issue_upload(struct issuer *issuer, struct pending *pending)
{
    struct job *job = pending->runs.count ? current_job(issuer) : NULL;
    struct error err;
    if (job && issuer->engine->ops->place(issuer->engine, (unsigned)(job - issuer->jobs->slots),
                                          pending->runs.items, pending->runs.count, &err) < 0)
        jobs_fail(issuer->jobs, &err);
    pending->runs.count = 0;
}

/* One step of a wait that a file may make last, and a live source only briefly. */
static bool may_wait(struct issuer *issuer, int64_t begun_ns)
{
    atomic_fetch_add(&issuer->turns, 1);
    return !jobs_failed(issuer->jobs, NULL) &&
           (!issuer->capture->is_live || (capture_fill(issuer->capture) <= 0.5 &&
                                          clock_monotonic_ns() - begun_ns <= patience_ns));
}

/* A file waits for its outputs. A live run drops the rows of one that cannot keep up, and goes on
 * dropping until its queue is half empty, so that the gap is one stretch. */
static bool reserve_rows(struct issuer *issuer, unsigned output, size_t bytes, struct room *room)
{
    struct writer *writer = issuer->setup.writers[output];
    if (issuer->setup.config->outputs[output].role == ROLE_VIEW)
        return queue_reserve(&writer->queue, bytes, 0, room);
    if (writer->is_shedding && queue_fill(&writer->queue) > 0.5)
        return false;
    int64_t begun_ns = clock_monotonic_ns();
    for (int64_t wait_ns = 0; !queue_reserve(&writer->queue, bytes, wait_ns, room);
         wait_ns = NS_PER_MS) {
        if (may_wait(issuer, begun_ns))
            continue;
        if (!jobs_failed(issuer->jobs, NULL))
            log_repeating(LEVEL_WARNING,
                          "the output %s cannot keep up, and its rows are dropped; use a faster "
                          "disk or a longer integration",
                          writer->path);
        writer->is_shedding = true;
        return false;
    }
    writer->is_shedding = false;
    return true;
}

static void address_rows(struct issuer *issuer, struct job *job, bool is_last)
{
    struct counters counters = issuer_counters(issuer);
    job->n_outputs = issuer->setup.config->n_outputs;
    for (unsigned i = 0; i < job->n_outputs; i++) {
        struct batch_output *output = &job->batch.outputs[i];
        struct parcel *parcel = &job->parcels[i];
        size_t bytes = output->n_rows * issuer->provision.series[i]->layout.bytes;
        *parcel = (struct parcel){.ends_series = is_last, .counters = counters};
        if (bytes && reserve_rows(issuer, i, bytes, &parcel->room)) {
            parcel->n_rows = output->n_rows;
            output->rows = parcel->room.rows;
            issuer->has_rows[i] = true;
        } else if (bytes) {
            ledger_count_dropped(&issuer->setup.writers[i]->ledger, output->n_rows);
        }
        if (parcel->n_rows || (is_last && issuer->has_rows[i]))
            parcel->series = series_ref(issuer->provision.series[i]);
        job->writers[i] = issuer->setup.writers[i];
    }
}

/* The current job, with all uploads in it and an empty batch. */
static struct job *close_uploads(struct issuer *issuer)
{
    for (unsigned i = 0; i <= issuer->capture->n_feeds; i++)
        issue_upload(issuer, &issuer->pending[i]);
    struct job *job = current_job(issuer);
    if (!job)
        return NULL;
    for (unsigned i = 0; i < issuer->capture->n_feeds; i++)
        job->release[i] = issuer->released[i] = issuer->capture->feeds[i].ring.reading;
    job->keep_bit = issuer->keep_bit;
    job->n_outputs = 0;
    job->batch = (struct batch){0};
    return job;
}

static bool submit(struct issuer *issuer, struct job *job)
{
    struct error err;
    if (issuer->engine->ops->submit(issuer->engine, (unsigned)(job - issuer->jobs->slots),
                                    &job->batch, &err) < 0) {
        jobs_fail(issuer->jobs, &err);
        return false;
    }
    jobs_issue(issuer->jobs);
    atomic_fetch_add(&issuer->turns, 1);
    return true;
}

void issue_snapshots(struct issuer *issuer, int64_t settled, int64_t giving_up)
{
    const struct config *config = issuer->setup.config;
    if (!config->snapshot.path)
        return;
    int detect = config->snapshot.on_detect ? config_find_role(config, ROLE_DETECT) : -1;
    for (int64_t begun_ns = clock_monotonic_ns(); issuer->is_running;) {
        bool is_watched = detect >= 0 && issuer->has_rows[detect] &&
                          !atomic_load(&issuer->setup.writers[detect]->has_given_up);
        struct fetch fetch;
        enum recorder_step step = recorder_next(
            &issuer->recorder,
            (struct recorder_state){issuer->keep_bit, settled, giving_up, is_watched}, &fetch);
        if (step == RECORDER_FETCH) {
            struct job *job = close_uploads(issuer);
            if (job)
                job->batch.fetch = fetch;
            if (!job || !submit(issuer, job))
                return;
        } else if (step == RECORDER_WAIT && (!issuer->capture->is_live || giving_up == INT64_MAX) &&
                   may_wait(issuer, begun_ns)) {
            snapshots_wait(issuer->recorder.snapshots, NS_PER_MS);
        } else {
            break;
        }
    }
    if (!issuer->is_running || giving_up == INT64_MAX)
        recorder_rest(&issuer->recorder);
}

/* Gives up the part of the timeline that neither later frames nor snapshots need. */
static void move_on(struct issuer *issuer, int64_t settled)
{
    const struct plan *plan = &issuer->provision.plan;
    int64_t needed = MIN(plan_bit_of(plan, framer_next_sample(&issuer->framer)), settled);
    needed = MAX(issuer->keep_bit, needed - plan_bit_of(plan, plan->history_samples));
    issue_snapshots(issuer, settled, needed);
    issuer->keep_bit = needed;
}

bool issue_batch(struct issuer *issuer, uint32_t n_frames, bool is_last, int64_t settled)
{
    struct job *job = close_uploads(issuer);
    if (!job)
        return false;
    job->arrival_ns = is_last ? 0 : issuer->arrival_ns;
    if (n_frames || is_last) {
        /* The view is the first thing to go when packets pile up. */
        int view = config_find_role(issuer->setup.config, ROLE_VIEW);
        if (view >= 0)
            framer_switch(&issuer->framer, (unsigned)view,
                          view_is_watched(issuer->view) &&
                              (!issuer->capture->is_live || capture_fill(issuer->capture) < 0.25));
        job->first_frame = issuer->framer.next_frame;
        framer_batch(&issuer->framer, n_frames, is_last, job->notes, &job->batch);
        address_rows(issuer, job, is_last);
    }
    if (!submit(issuer, job))
        return false;
    if (issuer->is_running)
        move_on(issuer, settled);
    return true;
}

void issue_frames(struct issuer *issuer, int64_t settled, uint32_t least)
{
    struct framer *framer = &issuer->framer;
    uint32_t most = issuer->provision.plan.batch_frames;
    for (;;) {
        uint64_t ready = framer_ready(framer, settled);
        ready = issuer->setup.config->slice.count ? framer_skip(framer, ready) : ready;
        if (ready < least || !issue_batch(issuer, (uint32_t)MIN(ready, most), false, settled))
            return;
    }
}

int64_t issue_settled(struct issuer *issuer)
{
    return issuer->is_running ? sequencer_settled(issuer->sequencer) / 8 * 8 : 0;
}

void issue_make_room(struct issuer *issuer, int64_t end)
{
    int64_t capacity = 8 * (int64_t)issuer->provision.plan.recipe.timeline_bytes - 64;
    if (end > issuer->keep_bit + capacity) {
        int64_t settled = issue_settled(issuer);
        issue_frames(issuer, settled, 1);
        issue_batch(issuer, 0, false, settled);
    }
    for (int under_way = jobs_wait(issuer->jobs, UINT_MAX); under_way >= 0;) {
        int64_t oldest = under_way ? jobs_current(issuer->jobs, (unsigned)under_way)->keep_bit
                                   : issuer->keep_bit;
        issuer->room_bit = oldest + capacity;
        if (end <= issuer->room_bit)
            return;
        if (!under_way) {
            jobs_fail(issuer->jobs, &(struct error){"internal error: the timeline is too short"});
            return;
        }
        under_way = jobs_wait(issuer->jobs, (unsigned)under_way - 1);
    }
}
