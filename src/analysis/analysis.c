#include "analysis/analysis.h"

#include "analysis/batch_gaps.h"

/* The frames that an output, or its tuner, would take next. */
struct demand {
    const struct transform *transform;
    int64_t next;
    struct grid grid;
    int64_t ready, longest;
};

static int64_t frames_before(const struct transform *transform, const struct grid *grid,
                             int64_t samples)
{
    return grid_count(grid, samples - shape_span(&transform->shape) + 1);
}

static struct demand gate_demand(const struct analysis_output *output, int64_t watermark)
{
    const struct gate *gate = &output->gate;
    if (!gate_frames_left(gate))
        return (struct demand){0};
    struct demand demand = {output->resources.transform, gate_cursor(gate),
                            grid_from(gate->grid, gate->next)};
    demand.ready = frames_before(demand.transform, &demand.grid, watermark - demand.next);
    demand.longest = MIN(gate_frames_left(gate), output->resources.plan.batch_frames);
    return demand;
}

/* At the end of a segment or an output, a tuner's last frames reach beyond the watermark. */
static struct demand tuner_demand(const struct analysis_output *output,
                                  const struct sample_ring *ring)
{
    const struct gate *gate = &output->gate;
    const struct plan *plan = &output->resources.plan;
    const struct tuner *tuner = &output->resources.tuner;
    if (!gate_frames_left(gate))
        return (struct demand){0};
    int64_t frame = tuner_next_frame(tuner, gate_cursor(gate)),
            end = gate->end < GATE_NEVER
                      ? gate_sample(gate, gate->end - 1) + shape_span(&plan->transform)
                      : GATE_NEVER;
    struct demand demand = {tuner->transform, analysis_output_cursor(output),
                            tuner->transform->shape.grid};
    demand.ready =
        ring->has_ended || tuner->is_ending
            ? MAX(tuner_frames_until(tuner_limit(&plan->tuning, ring)) - frame, 0)
            : frames_before(demand.transform, &demand.grid, ring->watermark - demand.next);
    demand.longest = MIN(MAX(tuner_frames_until(end) - frame, 0), tuner->shape.max_frames);
    return demand;
}

static bool is_tuned(const struct analysis_output *output)
{
    return tuning_is_on(&output->resources.plan.tuning);
}

static struct demand ring_demand(const struct analysis_output *output,
                                 const struct sample_ring *ring)
{
    return is_tuned(output) ? tuner_demand(output, ring) : gate_demand(output, ring->watermark);
}

static bool is_due(struct demand demand, bool only_full)
{
    return demand.longest && demand.ready >= (only_full ? demand.longest : 1);
}

static void begin(struct analysis *analysis, struct demand demand, const struct tuner *source)
{
    analysis->transform = demand.transform;
    analysis->source = source;
    analysis->next = demand.next;
    analysis->grid = demand.grid;
    analysis->ready = demand.ready;
    analysis->n_frames = (uint32_t)MIN(demand.ready, demand.longest);
    analysis->n_outputs = analysis->n_tuned = 0;
}

/* Tuned samples are taken before any more are made, which is what bounds a tuner's ring. */
static bool find_tuned(struct analysis *analysis, struct analysis_output *output,
                       const struct sample_ring *ring, bool only_full)
{
    const struct resources *resources = &output->resources;
    struct demand demand =
        gate_demand(output, tuner_watermark(&resources->tuner, &resources->plan.tuning, ring));
    if (!is_due(demand, only_full))
        return false;
    begin(analysis, demand, &resources->tuner);
    analysis->outputs[analysis->n_outputs++] = output;
    return true;
}

bool analysis_find(struct analysis *analysis, struct analysis_output *const *outputs,
                   unsigned count, const struct sample_ring *ring, bool only_full)
{
    struct demand demands[MAX_OUTPUTS];
    analysis->transform = NULL;
    for (unsigned i = 0; i < count; i++) {
        if (is_tuned(outputs[i]) && find_tuned(analysis, outputs[i], ring, only_full))
            return true;
        demands[i] = ring_demand(outputs[i], ring);
        if (is_due(demands[i], only_full) &&
            (!analysis->transform || demands[i].next < analysis->next))
            begin(analysis, demands[i], NULL);
    }
    for (unsigned i = 0; i < count && analysis->transform; i++) {
        if (demands[i].transform != analysis->transform || !demands[i].longest)
            continue;
        int64_t distance = demands[i].next - analysis->next,
                ahead = grid_count(&analysis->grid, distance);
        if (grid_offset(&analysis->grid, ahead) != distance || (!ahead && !demands[i].ready))
            continue;
        /* The batch ends where another output would join. */
        analysis->n_frames = (uint32_t)MIN(
            analysis->n_frames, ahead ? ahead : MIN(demands[i].longest, demands[i].ready));
        if (!ahead && is_tuned(outputs[i]))
            analysis->tuned[analysis->n_tuned++] = outputs[i];
        else if (!ahead)
            analysis->outputs[analysis->n_outputs++] = outputs[i];
    }
    return analysis->transform;
}

static const struct ranges *gaps_of(const struct analysis *analysis, const struct sample_ring *ring,
                                    uint32_t signal)
{
    return analysis->source ? &analysis->source->gaps
                            : &ring->gaps[analysis->transform->shape.signals[signal].substream];
}

int64_t analysis_empty_frames(const struct analysis *analysis, const struct sample_ring *ring)
{
    int64_t end = GATE_NEVER;
    for (uint32_t signal = 0; signal < analysis->transform->shape.n_signals; signal++) {
        const struct ranges *gaps = gaps_of(analysis, ring, signal);
        size_t at = ranges_find(gaps, analysis->next);
        if (at == gaps->count || gaps->items[at].begin > analysis->next)
            return 0;
        end = MIN(end, gaps->items[at].end);
    }
    return MIN(frames_before(analysis->transform, &analysis->grid, end - analysis->next),
               analysis->ready);
}

/* Empty frames add nothing to a row, so a long gap costs the engine only the rows' ends. */
bool analysis_pass_over(const struct analysis *analysis, int64_t n_frames)
{
    for (unsigned i = 0; i < analysis->n_outputs; i++)
        n_frames = MIN(n_frames, gate_frames_within_row(&analysis->outputs[i]->gate));
    if (n_frames <= analysis->n_frames)
        return false;
    for (unsigned i = 0; i < analysis->n_outputs; i++)
        analysis_output_take(analysis->outputs[i], (uint32_t)n_frames, false);
    for (struct analysis_output *const *at = analysis->tuned;
         at < analysis->tuned + analysis->n_tuned; at++)
        tuner_take(&(*at)->resources.tuner, gate_cursor(&(*at)->gate), n_frames, true);
    return true;
}

void analysis_skip(const struct analysis *analysis)
{
    for (unsigned i = 0; i < analysis->n_outputs; i++)
        analysis_output_skip(analysis->outputs[i], analysis->ready);
    /* A tuner follows its output's gate. */
    for (struct analysis_output *const *at = analysis->tuned;
         at < analysis->tuned + analysis->n_tuned; at++) {
        int64_t cursor = gate_cursor(&(*at)->gate),
                frame = tuner_next_frame(&(*at)->resources.tuner, cursor) + analysis->ready;
        analysis_output_skip(*at,
                             grid_count(&(*at)->gate.grid, tuner_first_sample(frame) - cursor));
    }
}

bool analysis_must_wait(const struct analysis *analysis)
{
    bool must = false;
    for (struct analysis_output *const *at = analysis->tuned;
         at < analysis->tuned + analysis->n_tuned; at++) {
        const struct tuner *tuner = &(*at)->resources.tuner;
        must |=
            tuner->has_jumped || tuner_next_frame(tuner, gate_cursor(&(*at)->gate)) > tuner->next;
    }
    return must;
}

static struct range batch_samples(const struct analysis *analysis)
{
    return (struct range){analysis->next,
                          analysis->next + shape_batch_span(&analysis->transform->shape,
                                                            &analysis->grid, analysis->n_frames)};
}

/* Returns the part of the batch's samples that its ring holds. */
static struct range held_samples(const struct analysis *analysis, const struct sample_ring *ring)
{
    struct range held = batch_samples(analysis);
    if (analysis->n_tuned) {
        held.end = MIN(held.end, ring->watermark);
        held.begin = MIN(MAX(held.begin, sample_ring_oldest_tunable(ring)), held.end);
    }
    return held;
}

bool analysis_reads_beyond(const struct analysis *analysis, const struct sample_ring *ring)
{
    struct range all = batch_samples(analysis), held = held_samples(analysis, ring);
    return held.begin > all.begin || held.end < all.end;
}

void analysis_fill_batch(const struct analysis *analysis, const struct sample_ring *ring,
                         struct batch *batch, size_t *capacity)
{
    const struct transform_shape *shape = &analysis->transform->shape;
    batch->transform = analysis->transform->chain;
    batch->source = analysis->source ? analysis->source->handle : NULL;
    batch->first_sample = analysis->next;
    batch->grid = analysis->grid;
    batch->n_frames = analysis->n_frames;
    batch->uses_lossy_frames = shape->fft->max_missing > 0 || analysis->n_tuned;
    for (unsigned i = 0; i < analysis->n_outputs; i++)
        batch->uses_lossy_frames |=
            products_are_per_frame(analysis->outputs[i]->resources.output->products);
    batch_gaps_fill(batch, capacity,
                    &(struct gap_request){shape, ring,
                                          analysis->source ? &analysis->source->gaps : NULL,
                                          batch_samples(analysis), held_samples(analysis, ring)});
    for (batch->n_tuners = 0; batch->n_tuners < analysis->n_tuned; batch->n_tuners++) {
        struct analysis_output *output = analysis->tuned[batch->n_tuners];
        struct tuner *tuner = &output->resources.tuner;
        tuner_take(tuner, gate_cursor(&output->gate), analysis->n_frames, false);
        batch->tuners[batch->n_tuners] =
            (struct batch_tuner){tuner->handle, tuner->next - analysis->n_frames};
    }
}

double analysis_cost(const struct transform *transform)
{
    const struct transform_shape *shape = &transform->shape;
    return (double)shape->n_signals * shape->size * (log2(shape->size) + shape->taps) /
           (double)shape->grid.hop;
}
