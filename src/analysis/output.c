#include "analysis/output.h"

#include "base/log.h"
#include "base/memory.h"

#include <stdlib.h>

struct analysis_output *analysis_output_create(const struct config *config,
                                               const struct output_config *output,
                                               struct writer *writer)
{
    struct analysis_output *created = memory_new(1, sizeof(*created));
    resources_init(&created->resources, config, output, writer);
    return created;
}

void analysis_output_destroy(struct analysis_output *output, struct transforms *transforms)
{
    row_desc_unref(output->row_desc);
    resources_free(&output->resources, transforms);
    free(output->carried_notes);
    free(output);
}

int analysis_outputs_fit(struct analysis_output *const *outputs, unsigned count,
                         const struct fitting *fitting, struct error *err)
{
    struct resources *list[MAX_OUTPUTS];
    for (unsigned i = 0; i < count; i++)
        list[i] = &outputs[i]->resources;
    return resources_fit(list, count, fitting, err);
}

void analysis_output_stop(struct analysis_output *output)
{
    atomic_store(&output->must_stop, true);
}

bool analysis_output_has_ended(const struct analysis_output *output, uint64_t jobs_done)
{
    uint64_t ended = atomic_load(&output->ended);
    return ended && ended <= jobs_done + 1;
}

static struct output_stats *stats_of(const struct analysis_output *output)
{
    return &output->resources.writer->output_stats;
}

int64_t analysis_output_next_sample(const struct analysis_output *output)
{
    return tuning_input_sample(&output->resources.plan.tuning, gate_cursor(&output->gate));
}

int64_t analysis_output_cursor(const struct analysis_output *output)
{
    const struct tuning_plan *tuning = &output->resources.plan.tuning;
    int64_t cursor = gate_cursor(&output->gate);
    if (tuning_is_on(tuning))
        cursor = tuner_next_frame(&output->resources.tuner, cursor) * TUNER_HOP;
    return tuning_input_sample(tuning, cursor);
}

const struct transform *analysis_output_reader(const struct analysis_output *output)
{
    const struct resources *resources = &output->resources;
    return tuning_is_on(&resources->plan.tuning) ? resources->tuner.transform
                                                 : resources->transform;
}

bool analysis_output_may_continue(const struct analysis_output *output,
                                  const struct analysis_output *earlier)
{
    const struct plan *plan = &output->resources.plan;
    return tuning_is_on(&plan->tuning) && !*plan->idle_reason.text &&
           plan->tuning.origin == earlier->resources.plan.tuning.origin &&
           tuner_makes_same(&output->resources.tuner, &earlier->resources.tuner);
}

void analysis_output_continue(struct analysis_output *output, struct analysis_output *earlier)
{
    tuner_continue(&output->resources.tuner, &earlier->resources.tuner);
}

bool analysis_output_end_tuner(struct analysis_output *output)
{
    tuner_set_ending(&output->resources.tuner);
    return tuning_is_on(&output->resources.plan.tuning);
}

void analysis_output_attach(struct analysis_output *output, const struct analysis_output *earlier,
                            const struct counters *counted)
{
    const struct output_config *settings = output->resources.output;
    if (earlier && config_times_equal(earlier->resources.output, settings))
        gate_inherit(&output->gate, &earlier->gate);
    output->counted_before = *counted;
    output_stats_open(stats_of(output), settings->start.known && !output->gate.has_opened);
}

static struct reduction make_reduction(const struct row_desc *row_desc,
                                       const struct transform_shape *shape)
{
    const struct output_config *output = row_desc->output;
    return (struct reduction){
        .layout = row_layout_head(row_desc->layout, false),
        .n_signals = row_desc->layout.n_signals,
        .all_bins = shape->bins * MAX(shape->n_channels, 1),
        .first_bin =
            shape->n_channels ? row_desc->first_bin % shape->channel_bins : row_desc->first_bin,
        .n_channels = MAX(shape->n_channels, 1),
        .channel_bins = shape->channel_bins,
        .fft_size = shape->size,
        .bins = row_desc->layout.bins,
        .one_sided = !shape->is_complex,
        /* Detection uses only complete frames: zeroed samples would spread a strong signal over the
         * bins and cause a false event. */
        .needs_whole = products_are_per_frame(output->products) || output->role == ROLE_DETECT ||
                       !(output->products & ~PAIR_PRODUCTS),
        .threshold = pow(10, (double)output->threshold_db / 10),
        .gain = (float)(format_scale(row_desc->segment.format) / row_desc->complex_scale),
        .rights_iq = output_is_paced(output),
        .average = row_desc->average,
        .clock = segment_clock(&row_desc->segment),
        .row_samples = row_desc_step(row_desc),
        .bin_width_hz = row_desc_bin_width_hz(row_desc),
        .segment = row_desc->segment.number,
    };
}

/* Returns the first of its own samples at which a frame can begin, from the input's `from` on. */
static int64_t first_frame_sample(struct resources *resources, int64_t from, int64_t oldest)
{
    const struct tuning_plan *tuning = &resources->plan.tuning;
    bool is_continued = tuner_take_continued(&resources->tuner);
    if (!tuning_is_on(tuning) || is_continued)
        return is_continued ? tuning_sample(tuning, from) : MAX(from, oldest);
    /* Only at the start of the input do the rows begin with the samples that cannot be made. */
    int64_t first = tuner_begin(&resources->tuner, tuning, oldest);
    return from || oldest ? MAX(tuning_sample(tuning, from), first) : 0;
}

void analysis_output_begin(struct analysis_output *output, uint32_t number, const char *reason,
                           int64_t base, int64_t from, int64_t oldest)
{
    struct resources *resources = &output->resources;
    const struct plan *plan = &resources->plan;
    const struct output_config *settings = resources->output;
    struct gate *gate = &output->gate;
    bool begins_at_base = base == from;
    from = first_frame_sample(resources, from, oldest);
    int64_t origin = gate_origin(&settings->fft, &plan->segment,
                                 begins_at_base ? from : tuning_sample(&plan->tuning, base));
    struct segment segment = gate_segment(&settings->fft, &plan->segment, origin);
    segment.number = number;
    segment.reason = reason;
    gate_begin(gate, settings, &segment, plan->average, origin, from);
    double row_samples = (double)grid_offset(&gate->grid, gate->average);
    /* A tuned output's first frame lacks samples, so its first row may be empty. */
    bool begins_empty = tuning_is_on(&plan->tuning);
    double to_first_row = (gate->is_waiting ? row_samples : (double)(gate_cursor(gate) - from)) +
                          row_samples + (double)shape_span(&plan->transform) +
                          (begins_empty ? row_samples + 2 * TUNER_POINTS : 0);
    output_stats_begin_segment(stats_of(output), to_first_row / (double)segment.rate_hz,
                               begins_empty, &plan->idle_reason);
    if (settings->start.known && !gate->has_opened)
        output_stats_open(stats_of(output), gate->is_waiting);

    row_desc_unref(output->row_desc);
    output->row_desc = NULL;
    output->has_rows = false;
    if (*plan->idle_reason.text) {
        log_repeating(LEVEL_WARNING, "%s; it gets no rows until that changes",
                      plan->idle_reason.text);
        gate_pause(gate);
        return;
    }
    if (*plan->tuning.outside.text)
        log_repeating(LEVEL_WARNING, "%s; its samples are missing until that changes",
                      plan->tuning.outside.text);
    if (settings->products & PRODUCT_BIT(PRODUCT_KURTOSIS) && plan->average < 2)
        log_repeating(LEVEL_WARNING,
                      "kurtosis needs at least two frames in a row, so in %s it is NaN; raise its "
                      "integration",
                      settings->name);
    output->row_desc = row_desc_of_segment(resources->row_desc, &segment);
    output->reduction = make_reduction(output->row_desc, &plan->transform);
    output->carried_notes = memory_resize(output->carried_notes,
                                          row_notes_count(output->row_desc) + 1, sizeof(int64_t));
    queue_install(&resources->writer->queue, resources->buffer);
}

void analysis_output_note_counters(struct analysis_output *output, const struct counters *counted)
{
    if (!output->gate.has_opened)
        output->counted_before = *counted;
}

void analysis_output_pass(struct analysis_output *output, int64_t sample)
{
    bool was_waiting = output->gate.is_waiting;
    if (!output->row_desc)
        gate_pass(&output->gate, output->resources.output,
                  tuning_sample(&output->resources.plan.tuning, sample));
    if (was_waiting && !output->gate.is_waiting)
        output_stats_open(stats_of(output), false);
}

void analysis_output_enable(struct analysis_output *output, bool is_on, int64_t from)
{
    const struct row_desc *row_desc = output->row_desc;
    if (!is_on)
        gate_pause(&output->gate);
    else if (row_desc && !output->gate.is_active)
        gate_begin(&output->gate, row_desc->output, &row_desc->segment, row_desc->average,
                   output->gate.origin, from);
}

void analysis_output_limit(struct analysis_output *output, struct range samples)
{
    if (output->row_desc)
        gate_limit(&output->gate, samples);
}

struct reduction analysis_output_take(struct analysis_output *output, uint32_t n_frames,
                                      bool is_last)
{
    if (output->gate.is_waiting && n_frames)
        output_stats_open(stats_of(output), false);
    struct gate_rows rows = gate_take(&output->gate, n_frames, is_last);
    struct reduction work = output->reduction;
    work.n_frames = n_frames;
    work.carried = rows.carried;
    work.n_rows = rows.n_rows;
    work.n_parts = rows.n_parts;
    work.first_sample = grid_offset(&output->gate.grid, rows.first_frame);
    return work;
}

void analysis_output_note_rows(struct analysis_output *output, const struct packet_log *log,
                               const struct reduction *work, int64_t *notes)
{
    const struct gate *gate = &output->gate;
    size_t count = row_notes_count(output->row_desc);
    int64_t frame = grid_count(&gate->grid, work->first_sample);
    for (uint32_t part = 0; part < work->n_parts; part++, frame += gate->average, notes += count) {
        if (part == 0 && work->carried)
            memcpy(notes, output->carried_notes, count * sizeof(*notes));
        else
            row_notes_make(output->row_desc, log,
                           tuning_input_sample(&output->resources.plan.tuning, gate->origin),
                           grid_offset(&gate->grid, frame), notes);
        if (part == work->n_rows)
            memcpy(output->carried_notes, notes, count * sizeof(*notes));
    }
}

void analysis_output_date_records(struct analysis_output *output, const struct packet_log *log,
                                  int64_t watermark)
{
    struct gate *gate = &output->gate;
    while (gate->next_record < watermark)
        gate_date_record(gate, output->resources.output,
                         packet_log_time_ns(log, gate->next_record));
}

void analysis_output_skip(struct analysis_output *output, int64_t n_frames)
{
    if (output->gate.is_waiting)
        output_stats_open(stats_of(output), false);
    output_stats_count_dropped(stats_of(output), gate_skip(&output->gate, n_frames));
}

void analysis_output_label(struct analysis_output *output, struct chunk *chunk)
{
    chunk->counted_before = output->counted_before;
    output->has_rows |= chunk->n_rows > 0;
    if (chunk->n_rows || (chunk->ends_segment && output->has_rows))
        chunk->row_desc = row_desc_ref(output->row_desc);
    output->has_rows &= !chunk->ends_segment;
}

void analysis_output_end(struct analysis_output *output, uint64_t jobs_issued)
{
    atomic_store(&output->ended, jobs_issued + 1);
}
