#include "analysis/plan.h"

#include "analysis/channel_plan.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "config/iq.h"
#include "detect/detector.h"
#include "output/output.h"
#include "snapshot/dump.h"
#include <stdlib.h>

/* A queue rides out a short disk stall. A live run drops the rows that do not fit, so there it
 * holds this much time, and more for each signal with files of its own, within these sizes. */
static const double live_queue_s = 0.2, file_change_s = 2e-3;
static const size_t min_queue_bytes = 16 * MIB, max_live_queue_bytes = 128 * MIB;
/* Limits one batch's rows, because each queue holds many batches in pinned memory. */
static const size_t max_batch_bytes = 20 * MIB;
/* What is sent at the pace of its samples must not keep a run waiting long at its end. */
static const double paced_batch_s = 0.02;
/* The live view averages more frames per row if its rows would otherwise exceed this rate. */
static const double view_bytes_per_s = 100e6;
/* How far detection may lag on a live source before an event's samples are gone. */
static const double detection_lag_s = 0.25, detection_lag_bytes = 512.0 * MIB;

void plan_tune(struct segment *segment, const struct input_config *input)
{
    for (unsigned i = 0; i < segment->n_signals; i++) {
        struct signal_info *signal = &segment->signals[i];
        signal->frequency_hz =
            config_per_signal(segment->reason ? config_frequencies(input) : &input->frequency, i,
                              signal->frequency_hz);
        signal->inverted = config_per_signal(&input->inverted, i, signal->inverted) != 0;
    }
}

struct segment plan_guess_segment(struct signal_info signals[MAX_SIGNALS],
                                  const struct config *config, unsigned n_substreams)
{
    const struct input_config *input = &config->input;
    const struct format default_format = {.bits = 16, .is_complex = true};
    size_t interleave = (size_t)input->interleave;
    size_t listed = MAX(config_listed_signals(config), config_needs_pairs(config) ? 2U : 1U);
    size_t n_signals =
        input->signals.count ? input->signals.count : MAX(n_substreams * interleave, listed);
    struct sample_layout layout = config_sample_layout(input, input->format);
    struct segment segment = {
        .format = input->format.bits ? layout.format : default_format,
        .rate_hz = input->sample_rate > 0 ? input->sample_rate : 1e6L,
        .interleave = (unsigned)interleave,
        .interleave_run = (unsigned)input->interleave_run,
        .iq_run = layout.iq_run,
        .swap_iq = layout.swap_iq,
        .n_signals = (unsigned)MIN(n_signals, MAX_SIGNALS),
        .signals = signals,
    };
    for (unsigned i = 0; i < segment.n_signals; i++)
        signals[i] =
            (struct signal_info){input->signals.count ? (uint64_t)input->signals.items[i] : i,
                                 i / segment.interleave, i % segment.interleave};
    plan_tune(&segment, input);
    segment.n_substreams = (unsigned)((segment.n_signals + interleave - 1) / interleave);
    if (input->is_channelised)
        channel_plan_guess(&segment, input);
    double window_bits = 8.0 * 9000 * (double)input->reorder;
    double lag_bits =
        segment_lag_bits((double)segment.rate_hz * (double)segment_stride_bits(&segment),
                         (double)input->max_gap, segment.n_substreams);
    segment.reach_bits =
        (int64_t)fmax(window_bits,
                      segment.n_substreams > 1 || input->sources.count > 1 ? lag_bits : 0) +
        8L * MAX_DATAGRAM;
    return segment;
}

/* Gives the plan the output's signals. In a guess, an unknown id stands for the first signal. */
static void select_signals(struct plan *plan, const struct output_config *output,
                           const struct segment *segment)
{
    const struct number_list *ids = &output->signals;
    struct segment *input = &plan->tuning.input;
    *input = *segment;
    input->n_groups = 0;
    input->n_signals = ids->count ? (unsigned)ids->count : segment->n_signals;
    input->signals = memory_new(input->n_signals, sizeof(struct signal_info));
    for (unsigned i = 0; i < input->n_signals; i++) {
        unsigned index = ids->count ? 0 : i;
        while (ids->count && index < segment->n_signals &&
               segment->signals[index].id != (uint64_t)ids->items[i])
            index++;
        if (index == segment->n_signals && segment->reason) {
            plan->is_unsuited = true;
            error_describe(&plan->idle_reason, true,
                           "%s takes signal %.0Lf, which the input does not have; see its signals",
                           output->name, ids->items[i]);
        }
        index = index < segment->n_signals ? index : 0;
        struct signal_info *signal = &input->signals[i];
        *signal = segment->signals[index];
        signal->reference_db =
            config_per_signal(&output->fft.calibration.db, index, signal->reference_db);
    }
}

/* Returns the decimation, or -1 if the input's rate, format or signals do not suit the output. */
static int check_input(const struct config *config, const struct output_config *output,
                       const struct segment *input, struct error *err)
{
    const struct number_list *frequencies = &output->tune.frequency;
    if (input->n_signals * frequencies->count > MAX_SIGNALS)
        return config_refuse(config, frequencies, err,
                             "%zu frequencies in each of %u signals make more than %d; take fewer "
                             "signals, or use several outputs",
                             frequencies->count, input->n_signals, MAX_SIGNALS);
    if (iq_check_kind(config, output, input->format.is_complex || frequencies->count, err) < 0)
        return -1;
    return tune_decimation(config, output, input->rate_hz, err);
}

/* Gives the plan its segment. A live sender may yet change, so an unsuitable one is no failure. */
static int plan_segment(struct plan *plan, const struct config *config,
                        const struct output_config *output, bool is_live, struct error *err)
{
    const struct segment *input = &plan->tuning.input;
    int decimation = check_input(config, output, input, err);
    if (decimation < 0 && input->reason) {
        if (!is_live)
            return -1;
        plan->idle_reason = *err;
        plan->is_unsuited = true;
    }
    plan->tuning.decimation = 1;
    plan->segment =
        decimation > 1 ? tuning_plan_make(&plan->tuning, config, output, (uint32_t)decimation)
                       : segment_copy(input, memory_new(input->n_signals, sizeof(*input->signals)));
    return 0;
}

static enum row_packing choose_packing(const struct output_config *output)
{
    return !output->fft.is_bare                                            ? PACKING_ROWS
           : strstr(output->path, SIGNAL_FIELD) || output_is_paced(output) ? PACKING_PLANAR
                                                                           : PACKING_INTERLEAVED;
}

static struct row_layout plan_layout(const struct output_config *output,
                                     const struct segment *segment, struct row_names fields,
                                     uint32_t *first_bin)
{
    int64_t size = output->fft.size;
    const struct bin_axis axis = row_desc_axis(segment, size);
    long double bins = axis.bins, width_hz = axis.width_hz;
    struct band band = output->band;
    bool has_band = config_has_band(output);
    long double first = has_band ? bins : 0, end = has_band ? 0 : bins;
    /* All signals use the same range of bins, so keep every bin that any of them needs. */
    for (unsigned i = 0; i < segment->n_signals && has_band; i++) {
        long double lowest_hz = row_desc_lowest_hz(segment, size, i), slack = 1e-6L;
        long double own_first = fmaxl(0, ceill((band.low_hz - lowest_hz) / width_hz - slack));
        long double own_end =
            fminl(bins, floorl((band.high_hz - lowest_hz) / width_hz + slack) + 1);
        if (own_first < own_end) {
            first = fminl(first, own_first);
            end = fmaxl(end, own_end);
        }
    }
    *first_bin = first < end ? (uint32_t)first : 0;
    unsigned channels =
        !axis.channel_bins ? 0
        : first < end ? ((unsigned)end - 1) / axis.channel_bins + 1 - *first_bin / axis.channel_bins
                      : 1;
    return row_layout_make((struct row_layout){
        segment->n_signals, output->fft.skips_fft ? 0 : (unsigned)fmaxl(0, end - first),
        output->products, config_complex_bits(output), fields,
        output->products & PRODUCT_BIT(PRODUCT_IQ) ? (unsigned)size : 0,
        iq_format(output, segment->format.is_complex), choose_packing(output), channels});
}

static int check_layout(const struct config *config, const struct output_config *output,
                        const struct row_layout *layout, struct error *err)
{
    const struct input_config *input = &config->input;
    if (!layout->bins && !output->fft.skips_fft && input->sample_rate > 0 &&
        input->frequency.count && input->format.bits)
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

/* It does not depend on the rate, which is often unknown until packets arrive. */
static uint32_t count_batch_frames(const struct fft_config *fft, const struct segment *segment,
                                   uint32_t n_signals, const struct engine *engine)
{
    size_t hop = (size_t)grid_reach(config_grid(fft), 1), stride = MAX(hop, (size_t)fft->size);
    /* Each batch costs the dispatcher the same, however few bytes it covers. It also carries every
     * sum over, which with many signals moves more memory than a few frames do. */
    size_t in_block = 8 * engine->block_bytes / format_sample_bits(segment->format) / hop,
           wanted = MAX(in_block, 8 * (size_t)n_signals),
           most = engine->max_batch_floats / (segment->format.is_complex ? 2 : 1) / stride;
    return (uint32_t)MAX(1, MAX(engine->batch_samples / stride, MIN(wanted, most)) /
                                MAX(n_signals, 1));
}

/* Returns the most samples by which one batch moves a cursor through frames. */
static int64_t batch_advance(const struct fft_config *fft, uint32_t frames)
{
    return grid_reach(config_grid(fft), frames - 1) + MIN(config_hop(fft), fft->size);
}

static struct transform_shape make_shape(const struct fft_config *fft,
                                         const struct segment *segment,
                                         const struct engine_signal *signals, uint32_t n_signals,
                                         const struct engine *engine)
{
    uint32_t size = (uint32_t)fft->size;
    bool is_complex = segment->format.is_complex;
    return (struct transform_shape){fft,
                                    size,
                                    (uint32_t)fft->taps,
                                    is_complex ? size : size / 2 + 1,
                                    fft->length ? (uint32_t)fft->length : size,
                                    config_grid(fft),
                                    is_complex,
                                    count_batch_frames(fft, segment, n_signals, engine),
                                    n_signals,
                                    signals};
}

/* A mixer turns an inverted signal upright by itself. */
static struct engine_signal *list_sources(const struct segment *input, bool is_for_mixers)
{
    struct engine_signal *sources = memory_new(input->n_signals, sizeof(*sources));
    for (unsigned i = 0; i < input->n_signals; i++) {
        const struct signal_info *signal = &input->signals[i];
        sources[i] = (struct engine_signal){signal->substream, signal->interleave_index,
                                            signal->inverted && !is_for_mixers ? -1 : 1};
    }
    return sources;
}

/* The output's batches take about as many tuned samples as this many of the tuner's make. */
static const uint32_t tuner_batches = 4;

static void plan_tuner(struct plan *plan, const struct output_config *output,
                       const struct engine *engine)
{
    struct tuning_plan *tuning = &plan->tuning;
    uint32_t n_signals = plan->segment.n_signals;
    tuning->transform = make_shape(&tuning->fft, &tuning->input, list_sources(&tuning->input, true),
                                   tuning->input.n_signals, engine);
    uint32_t frames = (uint32_t)MIN(tuning->transform.max_frames,
                                    MAX(1, engine->batch_samples / TUNER_HOP / n_signals));
    struct engine_signal *sources = memory_new(n_signals, sizeof(*sources));
    for (uint32_t i = 0; i < n_signals; i++)
        sources[i] = (struct engine_signal){i, 0, 1};
    struct transform_shape *shape = &plan->transform;
    *shape = make_shape(&output->fft, &plan->segment, sources, n_signals, engine);
    int64_t made = (int64_t)frames * TUNER_HOP;
    shape->max_frames =
        (uint32_t)MIN(shape->max_frames, MAX(1, tuner_batches * made / shape->grid.hop));
    /* While a job reads its frames, each of the other slots may hold a batch of the tuner. */
    tuning->held_samples = shape_batch_span(shape, &shape->grid, shape->max_frames) +
                           (engine->n_slots + 1) * made + TUNER_POINTS;
    tuning->shape = (struct tuner_shape){tuning->decimation,
                                         tuning->input.format.is_complex,
                                         tuning->input.n_signals,
                                         n_signals,
                                         frames,
                                         next_power_of_two((size_t)tuning->held_samples)};
}

/* Only the channels that the output's band touches are transformed. */
static void plan_channels(struct plan *plan, const struct output_config *output,
                          const struct segment *segment, const struct engine *engine)
{
    uint32_t first_bin,
        channel_bins = row_desc_axis(segment, output->fft.size).channel_bins,
        n_channels =
            plan_layout(output, &plan->segment, (struct row_names){0}, &first_bin).channels;
    plan->transform = make_shape(
        &output->fft, &plan->segment,
        channel_plan_sources(segment, &plan->segment, first_bin / channel_bins, n_channels),
        plan->segment.n_signals * n_channels, engine);
    plan->transform.n_channels = n_channels;
    plan->transform.channel_bins = channel_bins;
}

/* Frames come far faster on a GPU than the bus could take them, so their ring is as large as the
 * engine suggests, unless the rows' heads would then outgrow the usual one. */
static void plan_ring(struct plan *plan, const struct output_config *output,
                      const struct row_layout *layout, const struct engine *engine)
{
    plan->ring_bytes = output_ring_bytes(output);
    plan->stays_on_gpu =
        plan->ring_bytes && output_kind(output->path) == &output_gpu && engine->shared_bytes;
    if (plan->stays_on_gpu && !output->ring_size && products_are_per_frame(output->products))
        plan->ring_bytes =
            MIN(engine->shared_bytes, plan->ring_bytes / layout->values_at * layout->bytes);
}

static int plan_rows(struct plan *plan, const struct config *config,
                     const struct output_config *output, const struct engine *engine,
                     struct error *err)
{
    const struct header_config *header = &config->input.header;
    const struct row_names fields = {
        header->field_names,
        output->role == ROLE_LISTED && !output->fft.is_bare ? header->n_fields : 0};
    struct row_layout layout = plan_layout(output, &plan->segment, fields, &plan->first_bin);
    long double rate_hz = plan->segment.rate_hz, average = config_average(output, rate_hz);
    if (output->role == ROLE_VIEW && !config->input.record_samples)
        average = fminl(UINT32_MAX, fmaxl(average, ceill((double)layout.bytes / view_bytes_per_s *
                                                         rate_hz / plan->transform.grid.hop)));
    if (average > UINT32_MAX)
        return config_refuse(config, &output->integration, err,
                             "a row would hold %.0Lf frames, and the most is 2^32 - 1", average);
    if (average < 2 && output->products & PRODUCT_BIT(PRODUCT_KURTOSIS) &&
        config->input.sample_rate > 0)
        return config_refuse(config,
                             config->input.record_samples ? (const void *)&output->average
                                                          : &output->integration,
                             err, "kurtosis needs at least two frames in a row, and this is one");
    if (check_layout(config, output, &layout, err) < 0)
        return -1;
    if (output->keep.is_bare &&
        check_keep(config, &output->keep,
                   (double)output_kind(output->path)->row_bytes(output, &layout), "row", err) < 0)
        return -1;
    if (!layout.bins && !output->fft.skips_fft && !plan->is_unsuited)
        error_describe(
            &plan->idle_reason, false,
            "no bin has its centre in the band of %s, which takes true frequencies, not offsets",
            output->name);

    plan_ring(plan, output, &layout, engine);
    size_t batch_bytes =
        plan->ring_bytes ? MIN(plan->ring_bytes / 4, max_batch_bytes) : max_batch_bytes;
    /* While a reader has its turn on the GPU, only the jobs in flight keep the bus busy, so each
     * should cover a whole block. Together they still leave it three quarters of the ring. */
    if (plan->stays_on_gpu)
        batch_bytes = MAX(batch_bytes, plan->ring_bytes / 4 / engine->n_slots);
    if (output_is_paced(output))
        batch_bytes = (size_t)fminl(batch_bytes, paced_batch_s * rate_hz * layout.bytes);
    uint32_t max_frames = plan->transform.max_frames,
             max_rows = (uint32_t)MIN(max_frames, MAX(1, batch_bytes / layout.bytes));
    plan->reducer = (struct reducer_shape){layout, plan->transform.bins, max_frames, max_rows};
    plan->average = (uint64_t)average;
    plan->batch_frames = (uint32_t)MIN(max_frames, max_rows * plan->average);
    return 0;
}

/* A queue holds more than all the jobs in flight, so that only a slow writer can fill it. */
static size_t plan_queue(const struct plan *plan, const struct output_config *output,
                         unsigned n_slots, bool is_live)
{
    const struct row_layout *layout = &plan->reducer.layout;
    size_t batch_bytes =
        row_chunk_bytes(layout, (plan->batch_frames + plan->average - 1) / plan->average);
    double rows_per_s = (double)(plan->segment.rate_hz / plan->average / plan->transform.grid.hop),
           files_s = strstr(output->path, SIGNAL_FIELD) ? file_change_s * layout->n_signals : 0;
    size_t live_bytes =
        is_live ? (size_t)fmin((live_queue_s + files_s) * rows_per_s * (double)layout->bytes,
                               (double)max_live_queue_bytes)
                : 0;
    if (output->role == ROLE_VIEW)
        return MAX(3 * batch_bytes, 2 * MIB);
    return plan->ring_bytes
               ? MAX(plan->ring_bytes, 4 * batch_bytes)
               : MAX((n_slots + 3) * batch_bytes,
                     MAX(output_is_paced(output) && !is_live ? 0 : min_queue_bytes, live_bytes));
}

int plan_make(struct plan *plan, const struct config *config, const struct output_config *output,
              const struct segment *segment, const struct engine *engine, bool is_live,
              struct error *err)
{
    const struct fft_config *fft = &output->fft;
    plan_free(plan);
    if (segment->reason && config_check_output_signals(config, output, segment->n_signals, err) < 0)
        return -1;
    if (segment->reason && fft->align == ALIGN_COUNTER && !segment->has_sample_count)
        return config_refuse(
            config, config_is_set(config, &fft->align) ? &fft->align : &config->fft.align, err,
            "these packets have neither a count of samples nor a running timestamp to align to");
    select_signals(plan, output, segment);
    if (channel_plan_check(config, output, &plan->tuning.input, err) < 0 ||
        plan_segment(plan, config, output, is_live, err) < 0)
        return -1;
    if (tuning_is_on(&plan->tuning))
        plan_tuner(plan, output, engine);
    else if (segment->channels.count)
        plan_channels(plan, output, segment, engine);
    else
        plan->transform = make_shape(fft, &plan->segment, list_sources(&plan->segment, false),
                                     plan->segment.n_signals, engine);
    if (plan_rows(plan, config, output, engine, err) < 0)
        return -1;
    plan->queue_bytes = plan_queue(plan, output, engine->n_slots, is_live);
    const struct transform_shape *first =
        tuning_is_on(&plan->tuning) ? &plan->tuning.transform : &plan->transform;
    plan->ring_samples = config_frame_samples(first->fft) +
                         engine->n_slots / 2 * batch_advance(first->fft, first->max_frames);
    return 0;
}

void plan_free(struct plan *plan)
{
    free(plan->tuning.input.signals);
    free((void *)plan->tuning.transform.signals);
    free(plan->segment.signals);
    free((void *)plan->transform.signals);
    *plan = (struct plan){0};
}

/* What lies between the input and the detector's rows, in samples of the input. */
struct detector_delay {
    int64_t row, in_flight;
};

static int plan_delay(struct detector_delay *delay, const struct config *config,
                      const struct output_config *output, const struct segment *segment,
                      const struct engine *engine, struct error *err)
{
    struct plan plan = {0};
    int rc = plan_make(&plan, config, output, segment, engine, true, err);
    if (rc == 0) {
        int64_t decimation = plan.tuning.decimation;
        delay->row = (int64_t)plan.average * config_hop(&output->fft) * decimation;
        delay->in_flight =
            decimation * (plan.tuning.held_samples + config_frame_samples(&output->fft) +
                          engine->n_slots * batch_advance(&output->fft, plan.transform.max_frames));
    }
    plan_free(&plan);
    return rc;
}

/* The history covers detection's lag too, because an event's snapshot is requested only after
 * detection has passed the snapshot's end. */
int plan_history(struct history_plan *history, const struct config *config,
                 const struct segment *segment, const struct engine *engine, struct error *err)
{
    *history = (struct history_plan){0};
    if (!config->snapshot.path)
        return 0;
    struct range reach = snapshot_range(config, segment, 0);
    int64_t samples = reach.end - reach.begin;
    double sample_bytes = segment_sample_bytes(segment);
    double lag =
        fmin(detection_lag_s * (double)segment->rate_hz, detection_lag_bytes / sample_bytes);
    int detect = config_find_role(config, ROLE_DETECT);
    const struct fft_config *fft = detect >= 0 ? &config->outputs[detect].fft : &config->fft;
    struct detector_delay delay = {0};
    if (detect >= 0 && config->snapshot.on_detect) {
        if (plan_delay(&delay, config, &config->outputs[detect], segment, engine, err) < 0)
            return -1;
        double row = (double)delay.row;
        /* While the first rows are held back, detection has no backlog. */
        lag = fmax(lag + row + (double)detector_begin_lag(config, segment->rate_hz, (int64_t)row),
                   row * (double)(detector_first_rows(config, row * sample_bytes) + 1) + lag / 4);
    }
    double bytes = ((double)samples + lag) * sample_bytes;
    if (bytes > 0x1p44)
        return config_refuse(config, &config->snapshot.before, err,
                             "the history would take %s of memory; lower snapshot.before, "
                             "snapshot.after, detect.integration or detect.min_duration",
                             quantity_label_bytes(bytes).text);
    /* While the rate and the format are only guessed, a snapshot is taken to hold one frame. */
    bool is_size_known =
        segment->reason || (config->input.sample_rate > 0 && config->input.format.bits);
    double snapshot_samples = (double)(is_size_known ? samples : MIN(samples, fft->size));
    if (check_keep(config, &config->snapshot.keep, snapshot_samples * sample_bytes, "snapshot",
                   err) < 0)
        return -1;
    history->snapshot_bytes =
        segment->n_substreams *
        ((size_t)segment_bit_of(segment, samples + 3 * segment_group_samples(segment)) / 8 + 2);
    history->samples =
        samples + (int64_t)lag +
        MAX(delay.in_flight,
            config_frame_samples(fft) +
                engine->n_slots *
                    batch_advance(fft,
                                  count_batch_frames(fft, segment, segment->n_signals, engine)));
    return 0;
}

size_t plan_ring_bytes(const struct segment *segment, const struct engine *engine, int64_t samples)
{
    int64_t bits = segment->reach_bits +
                   (samples + 2 * segment_group_samples(segment)) * segment_stride_bits(segment);
    return next_power_of_two((size_t)bits / 8 +
                             2 * engine->block_bytes / MAX(segment->n_substreams, 1));
}
