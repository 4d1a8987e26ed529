#include "pipeline/drain.h"

#include "base/clock.h"

#include <errno.h>
#include <inttypes.h>

const char *const stage_names[STAGES] = {"upload", "compute", "download"};

/* Fills in each row's time, frequencies and counts, and zeroes its padding. The engine writes only
 * the values, so the rest of the reservation holds stale bytes. */
static void write_row_headers(const struct job *job, unsigned output)
{
    const struct chunk *chunk = &job->chunks[output];
    const struct row_desc *row_desc = chunk->row_desc;
    const struct row_layout *layout = &row_desc->layout;
    const struct batch_output *batch = &job->batch.outputs[output];
    double frequencies[MAX_SIGNALS], bin_width_hz = row_desc_bin_width_hz(row_desc);
    for (unsigned signal = 0; signal < layout->n_signals; signal++)
        frequencies[signal] = row_desc_first_frequency_hz(row_desc, signal);

    size_t frames_bytes = sizeof(uint32_t) * layout->n_signals;
    for (size_t i = 0; i < chunk->n_rows; i++) {
        uint8_t *row = chunk->reservation.rows + i * layout->bytes;
        int64_t sample =
            (int64_t)(job->first_frame + batch->skipped - batch->carried + i * batch->average) *
            row_desc->hop;
        *(struct row_head *)row =
            (struct row_head){segment_time_ns(&row_desc->segment, sample), sample, bin_width_hz};
        memcpy(row + sizeof(struct row_head), frequencies, sizeof(double) * layout->n_signals);
        memcpy(row + layout->segment_at, &row_desc->segment.number, sizeof(uint32_t));
        memcpy(row + layout->frames_at, batch->counts + i * layout->n_signals, frames_bytes);
        memset(row + layout->counts_end, 0, layout->values_at - layout->counts_end);
        memset(row + layout->values_end, 0, layout->bytes - layout->values_end);
    }
}

static void deliver_job(struct drain *drain, struct job *job)
{
    for (unsigned i = 0; i < drain->capture->n_rx_queues; i++)
        ring_release(&drain->capture->rx_queues[i].ring, job->release[i]);
    if (job->batch.readback.bytes)
        snapshots_readback_done(drain->snapshots);
    for (unsigned i = 0; i < job->n_outputs; i++) {
        struct chunk *chunk = &job->chunks[i];
        if (!chunk->row_desc)
            continue;
        write_row_headers(job, i);
        chunk->computed_ns = clock_monotonic_ns();
        chunk->arrival_ns = job->arrival_ns ? job->arrival_ns + clock_utc_offset_ns() : 0;
        if (i == 0 && chunk->n_rows)
            peaks_add(&drain->peaks, chunk->row_desc, chunk->reservation.rows, chunk->n_rows);
        if (i == 0 && chunk->n_rows && drain->row_hook.on_rows)
            drain->row_hook.on_rows(drain->row_hook.user, chunk->row_desc, chunk->reservation.rows,
                                    chunk->n_rows);
        queue_push(&job->writers[i]->queue, chunk);
        chunk->row_desc = NULL;
    }
}

static void record_times(struct drain *drain, const struct job *job, const struct job_times *times)
{
    uint64_t rows = 0;
    for (unsigned i = 0; i < job->n_outputs && job->arrival_ns; i++)
        rows += job->chunks[i].n_rows;
    monitor_enter(&drain->shared_stats->monitor);
    if (rows)
        histogram_add(&drain->shared_stats->stats.latency,
                      (double)(clock_monotonic_ns() - job->arrival_ns) * 1e-9, rows);
    for (int stage = 0; stage < STAGES; stage++)
        drain->shared_stats->stats.stage_s[stage] += times->length_s[stage];
    monitor_leave(&drain->shared_stats->monitor);

    for (int stage = 0; stage < STAGES && drain->trace; stage++)
        if (times->length_s[stage] > 0)
            fprintf(drain->trace, "%" PRIu64 ",%s,%u,%u,%.7f,%.7f\n", drain->jobs->done,
                    stage_names[stage], times->stream, job->batch.n_frames, times->begin_s[stage],
                    times->begin_s[stage] + times->length_s[stage]);
}

static void *run_drain(void *argument)
{
    struct drain *drain = argument;
    for (struct job *job; (job = jobs_take(drain->jobs));) {
        struct job_times times;
        struct error err;
        unsigned slot = (unsigned)(job - drain->jobs->slots);
        if (drain->engine->ops->wait(drain->engine, slot, &times, &err) < 0) {
            jobs_fail(drain->jobs, &err);
            break;
        }
        deliver_job(drain, job);
        record_times(drain, job, &times);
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
