#include "pipeline/plan.h"

#include "pipeline/framer.h"

/* Lets a disk pause for a while at ordinary row rates. */
static const size_t least_queue_bytes = 16 * MIB;

void plan_guess_segment(struct segment *segment, const struct config *config, unsigned n_lanes)
{
    const struct input_config *input = &config->input;
    const struct format usual = {.bits = 16, .is_complex = true};
    size_t interleave = (size_t)input->interleave;
    size_t listed = MAX(input->frequency.count, config->fft.calibration.db.count);
    size_t n_signals =
        input->signals.count ? input->signals.count : MAX(n_lanes * interleave, listed);
    *segment = (struct segment){
        .format = input->format.bits ? input->format : usual,
        .rate_hz = input->sample_rate > 0 ? input->sample_rate : 1e6L,
        .interleave = (unsigned)interleave,
        .inverted = input->inverted,
        .n_signals = (unsigned)MIN(n_signals, MAX_SIGNALS),
    };
    segment->n_lanes = (unsigned)((segment->n_signals + interleave - 1) / interleave);
    double window_bits = 8.0 * 9000 * (double)input->reorder;
    double lag_bits = segment_lag_bits((double)segment->rate_hz *
                                       format_sample_bits(segment->format) * (double)interleave);
    segment->reach_bits =
        (int64_t)fmax(window_bits, segment->n_lanes > 1 ? lag_bits : 0) + 8L * MAX_DATAGRAM;
}

static int plan_outputs(struct plan *plan, const struct segment *segment, unsigned n_slots,
                        struct error *err)
{
    const struct config *config = plan->config;
    struct engine_shape *shape = &plan->recipe.shape;
    shape->n_outputs = config->n_outputs;
    for (unsigned i = 0; i < config->n_outputs; i++) {
        const struct output_config *output = &config->outputs[i];
        long double average = config_average(config, output, segment->rate_hz);
        if (average > UINT32_MAX)
            return config_refuse(config, &output->integration, err,
                                 "a row would hold %.0Lf frames, and the most is 2^32 - 1",
                                 average);
        plan->averages[i] = (uint64_t)average;
        plan->needs_mask |= products_are_per_frame(output->products);
        shape->layouts[i] = row_layout_make(shape->n_signals, shape->bins, output->products);

        /* Room for every job under way and more, so that only a slow writer can fill the queue. */
        size_t batch_rows = (shape->max_frames + plan->averages[i] - 1) / plan->averages[i];
        size_t bytes = (n_slots + 3) * batch_rows * shape->layouts[i].bytes;
        plan->queue_bytes[i] = MAX(bytes, least_queue_bytes);
    }
    return 0;
}

int plan_make(struct plan *plan, const struct config *config, const struct segment *segment,
              const struct engine *engine, struct error *err)
{
    const struct input_config *input = &config->input;
    *plan = (struct plan){
        .config = config,
        .group_samples = segment->interleave > 1 ? input->interleave_run : 1,
        .needs_mask = config->fft.max_missing > 0,
    };
    int64_t instant_bits = segment_instant_bits(segment);
    plan->group_bits = plan->group_samples * instant_bits;

    struct recipe *recipe = &plan->recipe;
    struct engine_shape *shape = &recipe->shape;
    recipe->hop = config_hop(config);
    recipe->n_lanes = segment->n_lanes;
    recipe->layout =
        (struct sample_layout){segment->format, segment->interleave, (uint32_t)plan->group_samples,
                               input->swap_iq && segment->format.is_complex, segment->inverted};
    for (unsigned i = 0; i < segment->n_signals; i++)
        recipe->signals[i] =
            (struct engine_signal){segment->signals[i].lane, segment->signals[i].turn};

    shape->size = (uint32_t)config->fft.size;
    shape->is_complex = segment->format.is_complex;
    shape->bins = shape->is_complex ? shape->size : shape->size / 2 + 1;
    shape->n_signals = segment->n_signals;
    size_t stride = (size_t)MAX(recipe->hop, config->fft.size);
    /* A row for each frame takes queues of many batches, all pinned, so those batches stay small.
     */
    size_t batch_samples = engine->batch_samples;
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (products_are_per_frame(config->outputs[i].products))
            batch_samples = MIN(batch_samples, 2 * MIB);
    shape->max_frames = (uint32_t)MAX(1, batch_samples / stride / MAX(shape->n_signals, 1));
    if (plan_outputs(plan, segment, engine->n_slots, err) < 0)
        return -1;
    shape->notes_bytes = framer_notes_bytes(plan);

    /* It holds what may yet be reordered, an unfinished frame, and what the jobs under way read. */
    size_t advance =
        (shape->max_frames - 1) * (size_t)recipe->hop + MIN((size_t)recipe->hop, shape->size);
    size_t samples = shape->size + engine->n_slots / 2 * advance + 2 * (size_t)plan->group_samples;
    size_t bits = (size_t)segment->reach_bits + samples * (size_t)instant_bits;
    recipe->timeline_bytes =
        next_power_of_two(bits / 8 + 2 * engine->block_bytes / MAX(recipe->n_lanes, 1));
    return 0;
}

size_t plan_window_bytes(const struct plan *plan)
{
    return window_bytes(plan->recipe.shape.size, plan->config->fft.max_missing > 0);
}

int plan_complete(struct plan *plan, const struct segment *segment, const char *backend,
                  struct window *window, const struct series **series, struct error *err)
{
    const struct config *config = plan->config;
    struct recipe *recipe = &plan->recipe;
    /* Changing every other sign moves the spectrum by half the rate. For complex samples that puts
     * the lowest frequency first; for real ones it reverses and conjugates the bins. */
    bool alternates = segment->format.is_complex || segment->inverted;
    if (!window_make(window, (enum window_kind)config->fft.window, recipe->shape.size,
                     format_scale(segment->format), alternates, config->fft.max_missing > 0))
        return error_set(err, "no memory for the window; lower fft.size");
    recipe->weights = window->weights;

    double coherent = window->sum * window->sum;
    double incoherent = window->sum_of_squares * (double)segment->rate_hz;
    struct series description = {
        .config = config,
        .segment = *segment,
        .hop = recipe->hop,
        .noise_bandwidth_hz = incoherent / coherent,
        .power_scale = 1 / (config->fft.scaling == SCALING_DENSITY ? incoherent : coherent),
        .backend = backend,
    };
    for (unsigned i = 0; i < segment->n_signals; i++)
        recipe->scales[i] =
            description.power_scale * pow(10, series_calibration_db(&description, i) / 10);
    for (unsigned i = 0; i < config->n_outputs; i++) {
        description.output = &config->outputs[i];
        description.layout = recipe->shape.layouts[i];
        description.average = plan->averages[i];
        series[i] = series_create(&description);
    }
    return 0;
}
