#include "engine/engine.h"

bool engine_ffts_equal(const struct engine_shape *a, const struct engine_shape *b)
{
    return a->size == b->size && a->is_complex == b->is_complex && a->n_signals == b->n_signals &&
           a->max_frames == b->max_frames;
}

bool engine_shape_equal(const struct engine_shape *a, const struct engine_shape *b)
{
    if (!engine_ffts_equal(a, b) || a->taps != b->taps || a->validity_bytes != b->validity_bytes ||
        a->n_outputs != b->n_outputs)
        return false;
    for (unsigned i = 0; i < a->n_outputs; i++)
        if (a->layouts[i].products != b->layouts[i].products ||
            a->layouts[i].bins != b->layouts[i].bins || a->max_rows[i] != b->max_rows[i])
            return false;
    return true;
}

bool engine_batch_has_work(const struct engine_shape *shape, const struct batch *batch)
{
    for (unsigned i = 0; i < shape->n_outputs; i++)
        if (batch->outputs[i].n_parts)
            return true;
    return false;
}

struct reduction engine_reduction(const struct engine_shape *shape, const struct batch *batch,
                                  unsigned output, enum product product)
{
    const struct batch_output *rows = &batch->outputs[output];
    const struct row_layout *layout = &shape->layouts[output];
    return (struct reduction){
        .product = product,
        .n_frames = rows->n_frames,
        .n_signals = shape->n_signals,
        .all_bins = shape->bins,
        .first_bin = rows->first_bin,
        .bins = layout->bins,
        .one_sided = !shape->is_complex,
        .needs_whole = rows->needs_whole,
        .threshold = rows->threshold,
        .average = rows->average,
        .carried = rows->carried,
        .n_rows = rows->n_rows,
        .n_parts = rows->n_parts,
        .frame_weights = batch->frame_weights
                             ? batch->frame_weights + (size_t)rows->skipped * shape->n_signals
                             : NULL,
        .counts = batch->validity_bytes ? rows->counts : NULL,
        .rows = rows->rows,
        .row_bytes = layout->bytes,
        .values_at = layout->product_at[product],
        .pair_frames_at = layout->pair_frames_at,
    };
}

struct run engine_coalesce_run(struct run run)
{
    if (8 * (uint64_t)run.stride == run.bits && (uint64_t)run.bits * run.count <= UINT32_MAX) {
        run.bits *= run.count;
        run.count = 1;
    }
    return run;
}

size_t engine_sample_ring_growth(uint32_t n_substreams, size_t substream_bytes,
                                 const struct engine_params *params)
{
    bool suffices =
        n_substreams == params->n_substreams && substream_bytes >= params->sample_ring_bytes;
    return suffices ? 0 : params->n_substreams * params->sample_ring_bytes;
}
