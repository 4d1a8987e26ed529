#include "pipeline/drain.h"

#include "analysis/row_notes.h"
#include "base/clock.h"

#include <errno.h>
#include <inttypes.h>

const char *const stage_names[STAGES] = {"upload", "compute", "download"};

static void deliver_job(struct drain *drain, struct job *job)
{
    for (unsigned i = 0; i < drain->capture->n_rx_queues; i++)
        ring_release(&drain->capture->rx_queues[i].ring, job->release[i]);
    if (job->batch.readback.bytes)
        snapshots_readback_done(drain->snapshots);
    for (unsigned i = 0; i < job->n_chunks; i++) {
        struct chunk *chunk = &job->chunks[i];
        const struct row_desc *row_desc = chunk->row_desc;
        if (chunk->n_rows)
            row_notes_write(row_desc, job->notes[i].items, chunk->reservation.rows, chunk->n_rows);
        counters_add_non_finite(&chunk->counters, atomic_load(&drain->jobs->non_finite));
        chunk->computed_ns = clock_monotonic_ns();
        chunk->arrival_ns = job->arrival_ns ? job->arrival_ns + clock_utc_offset_ns() : 0;
        if (chunk->n_rows && row_desc->output == row_desc->config->outputs &&
            !row_desc->output->is_started && !row_desc->layout.is_head_only)
            peaks_add(&drain->peaks, row_desc, chunk->reservation.rows, chunk->n_rows);
        if (chunk->n_rows && drain->row_hook.on_rows)
            drain->row_hook.on_rows(drain->row_hook.user, chunk);
        queue_push(&job->writers[i]->queue, chunk);
    }
}

static void record_result(struct drain *drain, const struct job *job,
                          const struct job_result *result)
{
    uint64_t rows = 0;
    for (unsigned i = 0; i < job->n_chunks && job->arrival_ns; i++)
        rows += job->chunks[i].n_rows;
    monitor_enter(&drain->shared_stats->monitor);
    if (rows)
        histogram_add(&drain->shared_stats->stats.latency,
                      (double)(clock_monotonic_ns() - job->arrival_ns) * 1e-9, rows);
    for (int stage = 0; stage < STAGES; stage++)
        drain->shared_stats->stats.stage_s[stage] += result->length_s[stage];
    monitor_leave(&drain->shared_stats->monitor);

    for (int stage = 0; stage < STAGES && drain->trace; stage++)
        if (result->length_s[stage] > 0)
            fprintf(drain->trace, "%" PRIu64 ",%s,%u,%u,%.7f,%.7f\n", drain->jobs->done,
                    stage_names[stage], result->stream, job->batch.n_frames, result->begin_s[stage],
                    result->begin_s[stage] + result->length_s[stage]);
}

static void *run_drain(void *argument)
{
    struct drain *drain = argument;
    for (struct job *job; (job = jobs_take(drain->jobs));) {
        struct job_result result;
        if (!jobs_await(drain->jobs, job, &result))
            break;
        record_result(drain, job, &result);
        deliver_job(drain, job);
        jobs_finish(drain->jobs);
    }
    return NULL;
}

int drain_start(struct drain *drain, const char *trace_path, struct error *err)
{
    if (trace_path && !(drain->trace = fopen(trace_path, "wxe"))) {
        error_describe(err, errno == EEXIST, "compute.trace: cannot create %s: %m", trace_path);
        return -1;
    }
    if (drain->trace)
        fprintf(drain->trace, "job,stage,stream,frames,begin_s,end_s\n");
    return thread_start(&drain->thread, "drain", run_drain, drain, err);
}

void drain_close(struct drain *drain)
{
    if (drain->trace)
        fclose(drain->trace);
    peaks_free(&drain->peaks);
}
