#include "pipeline/plan.h"

#include "base/quantity.h"
#include "output/output.h"
#include "pipeline/validity.h"
#include "snapshot/dump.h"

/* At ordinary row rates, a queue of this size rides out a short disk stall. */
static const size_t min_queue_bytes = 16 * MIB;
/* Limits one batch's rows, because each queue holds many batches in pinned memory. */
static const size_t max_batch_bytes = 20 * MIB;
/* The live view averages more frames per row if its rows would otherwise exceed this rate. */
static const double view_bytes_per_s = 100e6;
/* How far detection may lag on a live source before an event's samples are gone. */
static const double detection_lag_s = 0.25, detection_lag_bytes = 512.0 * MIB;

struct segment plan_guess_segment(struct signal_info signals[MAX_SIGNALS],
                                  const struct config *config, unsigned n_substreams)
{
    const struct input_config *input = &config->input;
    const struct format default_format = {.bits = 16, .is_complex = true};
    size_t interleave = (size_t)input->interleave;
    size_t listed = MAX(input->frequency.count, config->fft.calibration.db.count);
    listed = MAX(listed, config_products(config) & PAIR_PRODUCTS ? 2U : 1U);
    size_t n_signals =
        input->signals.count ? input->signals.count : MAX(n_substreams * interleave, listed);
    struct segment segment = {
        .format = input->format.bits ? input->format : default_format,
        .rate_hz = input->sample_rate > 0 ? input->sample_rate : 1e6L,
        .interleave = (unsigned)interleave,
        .interleave_run = (unsigned)input->interleave_run,
        .inverted = input->inverted,
        .n_signals = (unsigned)MIN(n_signals, MAX_SIGNALS),
        .signals = signals,
    };
    for (unsigned i = 0; i < segment.n_signals; i++)
        signals[i] =
            (struct signal_info){.frequency_hz = config_per_signal(&input->frequency, i, 0)};
    segment.n_substreams = (unsigned)((segment.n_signals + interleave - 1) / interleave);
    double window_bits = 8.0 * 9000 * (double)input->reorder;
    double lag_bits = segment_lag_bits((double)segment.rate_hz *
                                           format_sample_bits(segment.format) * (double)interleave,
                                       (double)input->max_gap, segment.n_substreams);
    segment.reach_bits =
        (int64_t)fmax(window_bits,
                      segment.n_substreams > 1 || input->sources.count > 1 ? lag_bits : 0) +
        8L * MAX_DATAGRAM;
    return segment;
}

struct row_layout plan_layout(const struct config *config, const struct output_config *output,
                              const struct segment *segment, uint32_t *first_bin)
{
    int64_t size = config->fft.size;
    long double bins = segment->format.is_complex ? size : size / 2 + 1,
                width_hz = segment->rate_hz / size;
    struct band band = output->band;
    bool has_band = config_has_band(output);
    long double first = has_band ? bins : 0, end = has_band ? 0 : bins;
    /* All signals use the same range of bins, so keep every bin that any of them needs. */
    for (unsigned i = 0; i < segment->n_signals && has_band; i++) {
        long double lowest_hz = row_desc_lowest_hz(segment, i), slack = 1e-6L;
        long double own_first = fmaxl(0, ceill((band.low_hz - lowest_hz) / width_hz - slack));
        long double own_end =
            fminl(bins, floorl((band.high_hz - lowest_hz) / width_hz + slack) + 1);
        if (own_first < own_end) {
            first = fminl(first, own_first);
            end = fmaxl(end, own_end);
        }
    }
    *first_bin = first < end ? (uint32_t)first : 0;
    return row_layout_make(segment->n_signals, (unsigned)fmaxl(0, end - first), output->products);
}

static int check_layout(const struct config *config, const struct output_config *output,
                        const struct row_layout *layout, struct error *err)
{
    const struct input_config *input = &config->input;
    if (!layout->bins && input->sample_rate > 0 && input->frequency.count && input->format.bits)
        return config_refuse(config, &output->band, err,
                             "no bin of the input has its centre in this band; it takes true "
                             "frequencies, not offsets");
    if (output->products & PAIR_PRODUCTS && layout->bytes >= 2 * GIB)
        return config_refuse(config, &output->products, err,
                             "cross of %u signals makes rows of %s, and the most is 2 GiB; take "
                             "fewer signals, set a band, or lower fft.size",
                             layout->n_signals, quantity_label_bytes((double)layout->bytes).text);
    return 0;
}

/* `keep = 7` reads as seven files or days, but a bare number counts bytes. One that is below the
 * size of a single `item` would delete every file. */
static int check_keep(const struct config *config, const struct limit *keep, double item_bytes,
                      const char *item, struct error *err)
{
    if (!keep->is_bare || (double)keep->bytes >= item_bytes)
        return 0;
    return config_refuse(config, keep, err,
                         "%jd means bytes, which is less than one %s and would delete every file; "
                         "give a size, like \"100 GiB\", or an age, like \"7 d\"",
                         (intmax_t)keep->bytes, item);
}

static int plan_output(struct plan *plan, unsigned index, const struct segment *segment,
                       struct error *err)
{
    const struct config *config = plan->config;
    const struct output_config *output = &config->outputs[index];
    struct engine_shape *shape = &plan->params.shape;
    struct output_plan *own = &plan->outputs[index];
    struct row_layout layout = plan_layout(config, output, segment, &own->first_bin);
    long double average = config_average(config, output, segment->rate_hz);
    if (output->role == ROLE_VIEW)
        average = fminl(UINT32_MAX, fmaxl(average, ceill((double)layout.bytes / view_bytes_per_s *
                                                         segment->rate_hz / plan->params.hop)));
    if (average > UINT32_MAX)
        return config_refuse(config, &output->integration, err,
                             "a row would hold %.0Lf frames, and the most is 2^32 - 1", average);
    if (average < 2 && output->products & PRODUCT_BIT(PRODUCT_KURTOSIS) &&
        config->input.sample_rate > 0)
        return config_refuse(config, &output->integration, err,
                             "kurtosis needs at least two frames in a row, and this is one");
    if (check_layout(config, output, &layout, err) < 0)
        return -1;
    if (output->keep.is_bare &&
        check_keep(config, &output->keep,
                   (double)output_kind(output->path)->row_bytes(output, &layout), "row", err) < 0)
        return -1;

    /* The shape must not depend on the rate, which is often unknown until packets arrive. */
    size_t ring_bytes = output_ring_bytes(output);
    size_t batch_bytes = ring_bytes ? MIN(ring_bytes / 4, max_batch_bytes) : max_batch_bytes;
    shape->layouts[index] = layout;
    shape->max_rows[index] = (uint32_t)MIN(shape->max_frames, MAX(1, batch_bytes / layout.bytes));
    own->average = (uint64_t)average;
    plan->batch_frames = (uint32_t)MIN(plan->batch_frames, shape->max_rows[index] * own->average);
    plan->needs_mask |= products_are_per_frame(output->products);
    return 0;
}

/* Sizes each queue for more than all the jobs in flight, so that only a slow writer can fill it. */
static void plan_queues(struct plan *plan, unsigned n_slots)
{
    for (unsigned i = 0; i < plan->config->n_outputs; i++) {
        const struct output_config *output = &plan->config->outputs[i];
        struct output_plan *own = &plan->outputs[i];
        size_t batch_bytes = (plan->batch_frames + own->average - 1) / own->average *
                             plan->params.shape.layouts[i].bytes;
        own->queue_bytes = output->role == ROLE_VIEW
                               ? MAX(3 * batch_bytes, 2 * MIB)
                               : MAX((n_slots + 3) * batch_bytes, min_queue_bytes);
        if (output_ring_bytes(output))
            own->queue_bytes = MAX(output_ring_bytes(output), 4 * batch_bytes);
    }
}

/* Sizes the snapshot history. It covers detection's lag too, because an event's snapshot is
 * requested only after detection has passed the snapshot's end. */
static int plan_history(struct plan *plan, const struct segment *segment, int64_t in_flight_samples,
                        struct error *err)
{
    const struct config *config = plan->config;
    if (!config->snapshot.path)
        return 0;
    struct range reach = snapshot_range(config, segment, 0);
    int64_t samples = reach.end - reach.begin;
    double sample_bytes = (double)segment->n_substreams * (double)segment_stride_bits(segment) / 8;
    double lag =
        fmin(detection_lag_s * (double)segment->rate_hz, detection_lag_bytes / sample_bytes);
    int detect = config_find_role(config, ROLE_DETECT);
    if (detect >= 0 && config->snapshot.on_detect)
        lag += 2 * (double)plan->outputs[detect].average * (double)plan->params.hop;
    double bytes = ((double)samples + lag) * sample_bytes;
    if (bytes > 0x1p44)
        return config_refuse(config, &config->snapshot.before, err,
                             "the history would take %s of memory; lower snapshot.before, "
                             "snapshot.after or detect.integration",
                             quantity_label_bytes(bytes).text);
    /* While the rate and the format are only guessed, a snapshot is taken to hold one frame. */
    bool is_size_known =
        segment->reason || (config->input.sample_rate > 0 && config->input.format.bits);
    double snapshot_samples = (double)(is_size_known ? samples : MIN(samples, config->fft.size));
    if (check_keep(config, &config->snapshot.keep, snapshot_samples * sample_bytes, "snapshot",
                   err) < 0)
        return -1;
    plan->snapshot_bytes = segment->n_substreams *
                           ((size_t)plan_bit_of(plan, samples + 3 * plan->group_samples) / 8 + 2);
    plan->history_samples =
        samples + (int64_t)lag + in_flight_samples + config_frame_samples(config);
    return 0;
}

static uint32_t count_batch_frames(const struct config *config, const struct segment *segment,
                                   const struct engine *engine)
{
    size_t hop = (size_t)config_hop(config), stride = MAX(hop, (size_t)config->fft.size),
           n_signals = MAX(segment->n_signals, 1);
    if (products_are_per_frame(config_products(config)))
        return (uint32_t)MAX(1, MIN(engine->batch_samples, 2 * MIB) / stride / n_signals);
    /* Each batch costs the dispatcher the same, however few bytes it covers. */
    size_t in_block = 8 * engine->block_bytes / format_sample_bits(segment->format) / hop,
           most = engine->max_batch_floats / (segment->format.is_complex ? 2 : 1) / stride;
    return (uint32_t)MAX(1, MAX(engine->batch_samples / stride, MIN(in_block, most)) / n_signals);
}

int plan_make(struct plan *plan, const struct config *config, const struct segment *segment,
              const struct engine *engine, struct error *err)
{
    const struct input_config *input = &config->input;
    *plan = (struct plan){
        .config = config,
        .group_samples = segment->interleave > 1 ? segment->interleave_run : 1,
        .needs_mask = config->fft.max_missing > 0,
    };
    int64_t stride_bits = segment_stride_bits(segment);
    plan->group_bits = plan->group_samples * stride_bits;

    struct engine_params *params = &plan->params;
    struct engine_shape *shape = &params->shape;
    params->hop = config_hop(config);
    params->n_substreams = segment->n_substreams;
    params->layout =
        (struct sample_layout){segment->format, segment->interleave, (uint32_t)plan->group_samples,
                               input->swap_iq && segment->format.is_complex, segment->inverted};
    for (unsigned i = 0; i < segment->n_signals; i++)
        params->signals[i] = (struct engine_signal){segment->signals[i].substream,
                                                    segment->signals[i].interleave_index};

    shape->size = (uint32_t)config->fft.size;
    shape->taps = (uint32_t)config->fft.taps;
    shape->is_complex = segment->format.is_complex;
    shape->bins = shape->is_complex ? shape->size : shape->size / 2 + 1;
    shape->n_signals = segment->n_signals;
    shape->max_frames = count_batch_frames(config, segment, engine);
    plan->batch_frames = shape->max_frames;
    shape->n_outputs = config->n_outputs;
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (plan_output(plan, i, segment, err) < 0)
            return -1;
    plan_queues(plan, engine->n_slots);
    shape->validity_bytes = validity_max_bytes(plan);

    /* The sample ring holds the reordering window, an unfinished frame, the snapshot history, and
     * the samples that jobs in flight are reading. */
    size_t advance =
        (shape->max_frames - 1) * (size_t)params->hop + MIN((size_t)params->hop, shape->size);
    if (plan_history(plan, segment, (int64_t)(engine->n_slots * advance), err) < 0)
        return -1;
    size_t samples =
        (size_t)(engine_span(shape) + plan->history_samples + 2 * plan->group_samples) +
        engine->n_slots / 2 * advance;
    size_t bits = (size_t)segment->reach_bits + samples * (size_t)stride_bits;
    params->sample_ring_bytes =
        next_power_of_two(bits / 8 + 2 * engine->block_bytes / MAX(params->n_substreams, 1));
    return 0;
}

size_t plan_window_bytes(const struct plan *plan)
{
    return window_bytes((size_t)config_frame_samples(plan->config),
                        plan->config->fft.max_missing > 0);
}

int plan_complete(struct plan *plan, const struct segment *segment, const char *backend,
                  struct window *window, const struct row_desc **row_desc, struct error *err)
{
    const struct config *config = plan->config;
    struct engine_params *params = &plan->params;
    /* Negating every other sample shifts the spectrum by half the sample rate. For complex samples
     * that puts the lowest frequency first; for real ones it reverses and conjugates the bins. */
    bool alternates = segment->format.is_complex || segment->inverted;
    if (!window_make(window, (struct window_request){(enum window_kind)config->fft.window,
                                                     params->shape.size, params->shape.taps,
                                                     format_scale(segment->format), alternates,
                                                     config->fft.max_missing > 0}))
        return error_set(err, "no memory for the window; lower fft.size");
    params->weights = window->weights;

    double coherent = window->sum * window->sum;
    double incoherent = window->sum_of_squares * (double)segment->rate_hz;
    struct row_desc description = {
        .config = config,
        .segment = *segment,
        .hop = params->hop,
        .noise_bandwidth_hz = incoherent / coherent,
        .power_scale = 1 / (config->fft.scaling == SCALING_DENSITY ? incoherent : coherent),
        .backend = backend,
    };
    for (unsigned i = 0; i < segment->n_signals; i++)
        params->scales[i] =
            description.power_scale * pow(10, row_desc_calibration_db(&description, i) / 10);
    for (unsigned i = 0; i < config->n_outputs; i++) {
        description.output = &config->outputs[i];
        description.layout = params->shape.layouts[i];
        description.average = plan->outputs[i].average;
        description.first_bin = plan->outputs[i].first_bin;
        row_desc[i] = row_desc_create(&description);
    }
    return 0;
}
