#include "pipeline/issue.h"

#include "base/clock.h"
#include "base/log.h"

#include <limits.h>

/* The longest that a live run waits for a writer, while the block rings are at most half full. */
static const int64_t live_timeout_ns = 200 * NS_PER_MS;

/* Waits for a free slot and returns the job being built in it. Returns NULL after a failure. */
static struct job *current_job(struct scheduler *scheduler)
{
    struct jobs *jobs = scheduler->jobs;
    return jobs_wait(jobs, jobs->n_slots - 1) < 0 ? NULL : jobs_current(jobs, 0);
}

void issue_upload(struct scheduler *scheduler, struct pending *pending)
{
    struct job *job = pending->runs.count ? current_job(scheduler) : NULL;
    struct error err;
    if (job &&
        scheduler->engine->ops->place(scheduler->engine, (unsigned)(job - scheduler->jobs->slots),
                                      pending->runs.items, pending->runs.count, &err) < 0)
        jobs_fail(scheduler->jobs, &err);
    pending->runs.count = 0;
}

/* Whether a wait that started at `begun_ns` may continue: without limit for a file, and briefly for
 * a live source. Also advances the heartbeat, so that the watchdog sees no stall. */
static bool may_wait(struct scheduler *scheduler, int64_t begun_ns)
{
    atomic_fetch_add(&scheduler->heartbeats, 1);
    return !jobs_failed(scheduler->jobs, NULL) &&
           (!scheduler->capture->is_live || (capture_fill(scheduler->capture) <= 0.5 &&
                                             clock_monotonic_ns() - begun_ns <= live_timeout_ns));
}

/* Reserves space in an output's queue. With a file source this waits for the writer. A live run
 * drops the rows of an output that cannot keep up, and keeps dropping until the queue is half
 * empty, so that the lost rows are contiguous. */
static bool reserve_rows(struct scheduler *scheduler, unsigned output, size_t bytes,
                         struct reservation *reservation)
{
    struct writer *writer = scheduler->setup.writers[output];
    if (scheduler->setup.config->outputs[output].role == ROLE_VIEW)
        return queue_reserve(&writer->queue, bytes, 0, reservation);
    if (writer->is_dropping && queue_fill(&writer->queue) > 0.5)
        return false;
    int64_t begun_ns = clock_monotonic_ns();
    for (int64_t wait_ns = 0; !queue_reserve(&writer->queue, bytes, wait_ns, reservation);
         wait_ns = NS_PER_MS) {
        if (may_wait(scheduler, begun_ns))
            continue;
        if (!jobs_failed(scheduler->jobs, NULL))
            log_repeating(LEVEL_WARNING,
                          "the output %s cannot keep up, and its rows are dropped; use a faster "
                          "disk or a longer integration",
                          writer->path);
        writer->is_dropping = true;
        return false;
    }
    writer->is_dropping = false;
    return true;
}

static void reserve_chunks(struct scheduler *scheduler, struct job *job, bool is_last)
{
    struct counters counters = scheduler_counters(scheduler);
    job->n_outputs = scheduler->setup.config->n_outputs;
    for (unsigned i = 0; i < job->n_outputs; i++) {
        struct batch_output *output = &job->batch.outputs[i];
        struct chunk *chunk = &job->chunks[i];
        size_t bytes = output->n_rows * scheduler->resources.row_desc[i]->layout.bytes;
        *chunk = (struct chunk){.ends_segment = is_last,
                                .counters = counters,
                                .measured_rate_hz = scheduler->rate_meter.measured_hz};
        if (bytes && reserve_rows(scheduler, i, bytes, &chunk->reservation)) {
            chunk->n_rows = output->n_rows;
            output->rows = chunk->reservation.rows;
            scheduler->has_rows[i] = true;
        } else if (bytes) {
            output_stats_count_dropped(&scheduler->setup.writers[i]->output_stats, output->n_rows);
        }
        if (chunk->n_rows || (is_last && scheduler->has_rows[i]))
            chunk->row_desc = row_desc_ref(scheduler->resources.row_desc[i]);
        job->writers[i] = scheduler->setup.writers[i];
    }
}

/* Adds all pending uploads to the current job, and returns that job with an empty batch. Returns
 * NULL after a failure. */
static struct job *flush_uploads(struct scheduler *scheduler)
{
    for (unsigned i = 0; i <= scheduler->capture->n_rx_queues; i++)
        issue_upload(scheduler, &scheduler->pending[i]);
    struct job *job = current_job(scheduler);
    if (!job)
        return NULL;
    for (unsigned i = 0; i < scheduler->capture->n_rx_queues; i++)
        job->release[i] = scheduler->released[i] = scheduler->capture->rx_queues[i].ring.read_block;
    job->oldest_needed_bit = scheduler->oldest_needed_bit;
    job->n_outputs = 0;
    job->batch = (struct batch){0};
    return job;
}

static bool submit(struct scheduler *scheduler, struct job *job)
{
    struct error err;
    if (scheduler->engine->ops->submit(scheduler->engine, (unsigned)(job - scheduler->jobs->slots),
                                       &job->batch, &err) < 0) {
        jobs_fail(scheduler->jobs, &err);
        return false;
    }
    jobs_issue(scheduler->jobs);
    atomic_fetch_add(&scheduler->heartbeats, 1);
    return true;
}

void issue_snapshots(struct scheduler *scheduler, int64_t watermark, int64_t discard_before)
{
    const struct config *config = scheduler->setup.config;
    if (!config->snapshot.path)
        return;
    int detect = config->snapshot.on_detect ? config_find_role(config, ROLE_DETECT) : -1;
    for (int64_t begun_ns = clock_monotonic_ns(); scheduler->is_running;) {
        bool is_detecting = detect >= 0 && scheduler->has_rows[detect] &&
                            !atomic_load(&scheduler->setup.writers[detect]->has_stopped);
        struct readback readback;
        enum recorder_step step =
            recorder_next(&scheduler->recorder,
                          (struct recorder_state){scheduler->oldest_needed_bit, watermark,
                                                  discard_before, is_detecting},
                          &readback);
        if (step == RECORDER_READBACK) {
            struct job *job = flush_uploads(scheduler);
            if (job)
                job->batch.readback = readback;
            if (!job || !submit(scheduler, job))
                return;
        } else if (step == RECORDER_WAIT &&
                   (!scheduler->capture->is_live || discard_before == INT64_MAX) &&
                   may_wait(scheduler, begun_ns)) {
            snapshots_wait(scheduler->recorder.snapshots, NS_PER_MS);
        } else {
            break;
        }
    }
    if (!scheduler->is_running || discard_before == INT64_MAX)
        recorder_refuse_all(&scheduler->recorder);
}

/* Lets the sample ring overwrite the samples that neither later frames nor snapshots need. */
static void release_samples(struct scheduler *scheduler, int64_t watermark)
{
    const struct plan *plan = &scheduler->resources.plan;
    int64_t needed = MIN(plan_bit_of(plan, framer_next_sample(&scheduler->framer)), watermark);
    needed = MAX(scheduler->oldest_needed_bit, needed - plan_bit_of(plan, plan->history_samples));
    issue_snapshots(scheduler, watermark, needed);
    scheduler->oldest_needed_bit = needed;
}

bool issue_batch(struct scheduler *scheduler, uint32_t n_frames, bool is_last, int64_t watermark)
{
    struct job *job = flush_uploads(scheduler);
    if (!job)
        return false;
    job->arrival_ns = is_last ? 0 : scheduler->arrival_ns;
    if (n_frames || is_last) {
        /* The live view is turned off first under load: once a block ring is a quarter full. */
        int view = config_find_role(scheduler->setup.config, ROLE_VIEW);
        if (view >= 0)
            framer_enable_output(
                &scheduler->framer, (unsigned)view,
                view_is_watched(scheduler->view) &&
                    (!scheduler->capture->is_live || capture_fill(scheduler->capture) < 0.25));
        job->first_frame = scheduler->framer.next_frame;
        framer_batch(&scheduler->framer, n_frames, is_last, job->validity, &job->batch);
        reserve_chunks(scheduler, job, is_last);
    }
    if (!submit(scheduler, job))
        return false;
    if (scheduler->is_running)
        release_samples(scheduler, watermark);
    return true;
}

void issue_frames(struct scheduler *scheduler, int64_t watermark, uint32_t min_frames)
{
    struct framer *framer = &scheduler->framer;
    uint32_t max_frames = scheduler->resources.plan.batch_frames;
    for (;;) {
        uint64_t ready = framer_ready(framer, watermark);
        ready = scheduler->setup.config->slice.count ? framer_skip(framer, ready) : ready;
        if (ready < min_frames ||
            !issue_batch(scheduler, (uint32_t)MIN(ready, max_frames), false, watermark))
            return;
    }
}

void issue_wait_for_space(struct scheduler *scheduler, int64_t end)
{
    int64_t capacity = 8 * (int64_t)scheduler->resources.plan.params.sample_ring_bytes - 64;
    if (end > scheduler->oldest_needed_bit + capacity) {
        issue_frames(scheduler, scheduler->watermark, 1);
        issue_batch(scheduler, 0, false, scheduler->watermark);
    }
    for (int in_flight = jobs_wait(scheduler->jobs, UINT_MAX); in_flight >= 0;) {
        int64_t oldest = in_flight
                             ? jobs_current(scheduler->jobs, (unsigned)in_flight)->oldest_needed_bit
                             : scheduler->oldest_needed_bit;
        scheduler->writable_until_bit = oldest + capacity;
        if (end <= scheduler->writable_until_bit)
            return;
        if (!in_flight) {
            jobs_fail(scheduler->jobs,
                      &(struct error){"internal error: the sample ring is too short"});
            return;
        }
        in_flight = jobs_wait(scheduler->jobs, (unsigned)in_flight - 1);
    }
}
