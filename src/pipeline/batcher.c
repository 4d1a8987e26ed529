#include "pipeline/batcher.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

static bool is_view(const struct analysis_output *output)
{
    return output->resources.output->role == ROLE_VIEW;
}

/* Whether an output other than the live view is taking frames. */
static bool is_at_work(const struct analysis_output *output)
{
    return gate_frames_left(&output->gate) && !output->gate.is_waiting && !is_view(output);
}

/* A live run may wait for a writer only if that holds up no other output, or if the writer does no
 * I/O, so that the wait is really for the engine. */
static bool is_worth_waiting_for(const struct batcher *batcher,
                                 const struct analysis_output *output)
{
    bool is_alone = true;
    for (unsigned i = 0; i < batcher->n_outputs; i++)
        is_alone &= batcher->outputs[i] == output || !is_at_work(batcher->outputs[i]);
    return !is_view(output) && (is_alone || !batcher->uploads->capture->is_live ||
                                output->resources.writer->target.ops->ring_bytes);
}

static bool reserve_rows(const struct batcher *batcher, const struct analysis_output *output,
                         size_t n_rows, struct reservation *reservation)
{
    struct writer *writer = output->resources.writer;
    int64_t begun_ns = clock_monotonic_ns();
    for (int64_t wait_ns = 0;
         !queue_reserve(&writer->queue, output->row_desc, n_rows, wait_ns, reservation);
         wait_ns = NS_PER_MS) {
        if (!writer->queue.is_dropping && is_worth_waiting_for(batcher, output) &&
            uploads_may_wait(batcher->uploads, begun_ns))
            continue;
        if (queue_begin_dropping(&writer->queue) && !is_view(output) &&
            !jobs_failed(batcher->uploads->jobs, NULL))
            log_repeating(LEVEL_WARNING,
                          "the output %s cannot keep up, and its rows are dropped; use a faster "
                          "disk or a longer integration",
                          output->resources.output->name);
        output_stats_count_dropped(&writer->output_stats, n_rows);
        return false;
    }
    return true;
}

static void note_rows(const struct batcher *batcher, struct analysis_output *output,
                      const struct reduction *work, struct notes *notes)
{
    size_t count = work->n_parts ? work->n_parts * row_notes_count(output->row_desc) : 0;
    if (count > notes->capacity)
        notes->items = memory_resize(notes->items, notes->capacity = count, sizeof(*notes->items));
    if (count)
        analysis_output_note_rows(output, &batcher->uploads->ring->log, work, notes->items);
}

/* Has the output take the frames of the job's batch. A batch with none ends its rows. */
static void add_output(const struct batcher *batcher, struct job *job,
                       struct analysis_output *output, const struct progress *progress)
{
    struct batch *batch = &job->batch;
    struct chunk *chunk = &job->chunks[job->n_chunks];
    struct reduction work = analysis_output_take(output, batch->n_frames, !batch->n_frames);
    *chunk = (struct chunk){.first_sample = work.first_sample,
                            .ends_segment = !batch->n_frames,
                            .counters = progress->counters,
                            .measured_rate_hz = progress->measured_rate_hz};
    struct shared_rows shared = {0};
    if (work.n_rows && reserve_rows(batcher, output, work.n_rows, &chunk->reservation)) {
        const struct queue_buffer *buffer = chunk->reservation.buffer;
        size_t row_bytes = output->row_desc->layout.bytes;
        chunk->n_rows = work.n_rows;
        work.rows = chunk->reservation.rows;
        shared = (struct shared_rows){buffer->gpu_memory, buffer->bytes / row_bytes,
                                      (size_t)(work.rows - buffer->memory) / row_bytes};
    }
    note_rows(batcher, output, &work, &job->notes[job->n_chunks]);
    analysis_output_label(output, chunk);
    if (chunk->row_desc)
        job->writers[job->n_chunks++] = output->resources.writer;
    if (work.n_parts)
        batch->outputs[batch->n_outputs++] =
            (struct batch_output){output->resources.reducer, work, shared};
}

static void end_rows(struct batcher *batcher, unsigned first, unsigned count,
                     const struct progress *progress)
{
    struct job *job = uploads_begin_job(batcher->uploads);
    for (unsigned i = first; i < first + count && job; i++)
        add_output(batcher, job, batcher->outputs[i], progress);
    if (job)
        jobs_submit(batcher->uploads->jobs);
}

void batcher_note_counters(const struct batcher *batcher, const struct progress *progress)
{
    struct counters counters = progress->counters;
    counters_add_non_finite(&counters, atomic_load(&batcher->uploads->jobs->non_finite));
    for (unsigned i = 0; i < batcher->n_outputs; i++) {
        const struct gate *gate = &batcher->outputs[i]->gate;
        if (gate->is_waiting &&
            analysis_output_next_sample(batcher->outputs[i]) >= batcher->uploads->ring->watermark)
            analysis_output_note_counters(batcher->outputs[i], &counters);
    }
}

void batcher_attach(struct batcher *batcher, struct analysis_output *output,
                    const struct analysis_output *earlier, const struct progress *progress)
{
    struct counters counters = progress->counters;
    counters_add_non_finite(&counters, atomic_load(&batcher->uploads->jobs->non_finite));
    batcher->outputs[batcher->n_outputs++] = output;
    analysis_output_attach(output, earlier, &counters);
}

void batcher_detach(struct batcher *batcher, unsigned index, const struct progress *progress)
{
    end_rows(batcher, index, 1, progress);
    analysis_output_end(batcher->outputs[index], batcher->uploads->jobs->issued);
    batcher->outputs[index] = batcher->outputs[--batcher->n_outputs];
}

void batcher_end_segment(struct batcher *batcher, const struct progress *progress)
{
    end_rows(batcher, 0, batcher->n_outputs, progress);
}

/* Whether only scans, or the live view, take frames from the transform. */
static bool is_for_scans(const struct batcher *batcher, const struct transform *transform)
{
    for (unsigned i = 0; i < batcher->n_outputs; i++) {
        const struct analysis_output *output = batcher->outputs[i];
        if (analysis_output_reader(output) == transform && gate_frames_left(&output->gate) &&
            !is_view(output) && !output->resources.output->is_started)
            return false;
    }
    return true;
}

static enum overload_level measure_overload(struct batcher *batcher,
                                            const struct progress *progress)
{
    const struct capture *capture = batcher->uploads->capture;
    if (!capture->is_live)
        return OVERLOAD_NONE;
    int64_t now_ns = clock_monotonic_ns(),
            since_ns = MAX(progress->arrival_ns, progress->busy_since_ns) +
                       (int64_t)(capture->config->compute.latency * 1e9L);
    return overload_update(&batcher->overload,
                           (struct overload_signs){now_ns,
                                                   progress->arrival_ns ? now_ns - since_ns : 0,
                                                   capture_fill(capture),
                                                   atomic_load(&batcher->transforms->n_planning)});
}

/* Whether the analysis must give way to another output. */
static bool must_skip(const struct batcher *batcher, const struct analysis *analysis,
                      enum overload_level overload)
{
    if (overload == OVERLOAD_NONE || analysis->source)
        return false;
    bool is_scan = is_for_scans(batcher, analysis->transform), has_rival = false,
         is_costliest = true;
    for (unsigned i = 0; i < batcher->n_outputs; i++) {
        const struct analysis_output *other = batcher->outputs[i];
        const struct transform *transform = analysis_output_reader(other);
        if (transform == analysis->transform || is_view(other) || !gate_frames_left(&other->gate))
            continue;
        bool is_peer = is_at_work(other) && is_for_scans(batcher, transform) == is_scan;
        has_rival |= is_scan || is_peer;
        is_costliest &= !is_peer || analysis_cost(transform) <= analysis_cost(analysis->transform);
    }
    return has_rival && (is_scan ? is_costliest || overload >= OVERLOAD_ALL_SCANS
                                 : is_costliest && overload == OVERLOAD_COSTLIEST_OUTPUT);
}

static void warn_of_skipping(struct analysis_output *const *outputs, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (!is_view(outputs[i]))
            log_repeating(LEVEL_WARNING,
                          "the engine cannot keep up, so rows of %s are dropped; lower its overlap "
                          "or its signals",
                          outputs[i]->resources.output->name);
}

enum batch_result batcher_issue(struct batcher *batcher, bool only_full,
                                const struct progress *progress)
{
    const struct sample_ring *ring = batcher->uploads->ring;
    struct analysis analysis;
    if (!analysis_find(&analysis, batcher->outputs, batcher->n_outputs, ring, only_full))
        return BATCH_NONE;
    if (must_skip(batcher, &analysis, measure_overload(batcher, progress))) {
        analysis_skip(&analysis);
        warn_of_skipping(analysis.outputs, analysis.n_outputs);
        warn_of_skipping(analysis.tuned, analysis.n_tuned);
        return BATCH_DONE;
    }
    int64_t empty_frames = analysis_empty_frames(&analysis, ring);
    if (analysis_pass_over(&analysis, empty_frames))
        return BATCH_EMPTY;
    if (analysis_must_wait(&analysis) && jobs_wait(batcher->uploads->jobs, 0) < 0)
        return BATCH_NONE;

    struct job *job = uploads_begin_job(batcher->uploads);
    if (!job)
        return BATCH_NONE;
    bool must_finish = analysis_reads_beyond(&analysis, ring);
    job->arrival_ns = progress->arrival_ns;
    analysis_fill_batch(&analysis, ring, &job->batch, &job->gaps_capacity);
    for (unsigned i = 0; i < analysis.n_outputs; i++)
        add_output(batcher, job, analysis.outputs[i], progress);
    if (!jobs_submit(batcher->uploads->jobs) ||
        (must_finish && jobs_wait(batcher->uploads->jobs, 0) < 0))
        return BATCH_NONE;
    return empty_frames ? BATCH_EMPTY : BATCH_DONE;
}

void batcher_flush_tuner(struct batcher *batcher, struct analysis_output *output,
                         const struct progress *progress)
{
    if (analysis_output_end_tuner(output))
        while (batcher_issue(batcher, false, progress) != BATCH_NONE)
            continue;
}

struct analysis_output *batcher_find(const struct batcher *batcher, enum output_role role)
{
    for (unsigned i = 0; i < batcher->n_outputs; i++)
        if (batcher->outputs[i]->resources.output->role == role)
            return batcher->outputs[i];
    return NULL;
}

int64_t batcher_oldest(const struct batcher *batcher,
                       int64_t (*sample_of)(const struct analysis_output *output))
{
    int64_t oldest = batcher->uploads->ring->watermark;
    for (unsigned i = 0; i < batcher->n_outputs; i++)
        if (gate_frames_left(&batcher->outputs[i]->gate))
            oldest = MIN(oldest, sample_of(batcher->outputs[i]));
    return oldest;
}
