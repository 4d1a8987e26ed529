#include "analysis/resources.h"

#include "base/file_use.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <stdlib.h>

/* What is still to be allocated. */
struct need {
    struct footprint engine;
    size_t host_bytes, shm_bytes, gpu_ring_bytes, substream_bytes;
    unsigned long open_files;
    struct history_plan history;
    const struct plan *largest;
};

void resources_init(struct resources *resources, const struct config *config,
                    const struct output_config *output, struct writer *writer)
{
    *resources = (struct resources){config_ref(config), output, writer,
                                    .buffer = writer ? queue_current_buffer(&writer->queue) : NULL};
}

static bool has_rows(const struct resources *resources)
{
    return !*resources->plan.idle_reason.text;
}

static bool reducer_shapes_equal(const struct reducer_shape *a, const struct reducer_shape *b)
{
    return a->layout.n_signals == b->layout.n_signals && a->layout.bins == b->layout.bins &&
           a->layout.bytes == b->layout.bytes && a->layout.channels == b->layout.channels &&
           a->all_bins == b->all_bins && a->max_frames == b->max_frames &&
           a->max_rows == b->max_rows;
}

static void drop_reducer(struct resources *resources, struct engine *engine)
{
    if (resources->reducer)
        engine->ops->destroy_reducer(engine, resources->reducer);
    resources->reducer = NULL;
}

/* Plans anew, and lets go of what no longer suits, so that its memory is free for the new. */
static int replan(struct resources *resources, const struct fitting *fitting, struct error *err)
{
    struct transforms *transforms = fitting->transforms;
    struct plan *plan = &resources->plan;
    if (plan_make(plan, resources->config, resources->output, fitting->segment, transforms->engine,
                  fitting->is_live, err) < 0)
        return -1;
    transforms_match(transforms, &plan->transform, &resources->transform);
    if (tuning_is_on(&plan->tuning))
        tuner_replan(&resources->tuner, &plan->tuning, transforms);
    if (has_rows(resources) && !reducer_shapes_equal(&resources->reducer_shape, &plan->reducer))
        drop_reducer(resources, transforms->engine);
    return 0;
}

/* Returns a rough measure of a plan's memory, to tell whose keys an error should name. */
static size_t weigh(const struct plan *plan)
{
    return plan->reducer.layout.bytes * plan->transform.taps +
           (size_t)plan->tuning.transform.size * plan->tuning.transform.n_signals;
}

/* With {signal}, an output keeps a file open for each. */
static int check_open_files(struct need *need, const struct resources *resources, struct error *err)
{
    enum {
        OTHER_FILES = 64
    };
    const struct output_config *output = resources->output;
    if (output->role != ROLE_LISTED || !strstr(output->path, SIGNAL_FIELD))
        return 0;
    need->open_files += resources->plan.segment.n_signals;
    unsigned long limit = file_raise_limit();
    if (need->open_files + OTHER_FILES <= limit)
        return 0;
    return config_refuse(
        resources->config,
        output->tune.frequency.count ? (const void *)&output->tune.frequency : &output->path, err,
        "%s needs %lu open files, and the limit is %lu; raise it with ulimit -n or "
        "LimitNOFILE, or take " SIGNAL_FIELD " out of the path",
        output->name, need->open_files + OTHER_FILES, limit);
}

/* Adds the need of the last of `count` outputs. */
static int add_need(struct need *need, struct resources *const *list, unsigned count,
                    struct engine *engine, struct error *err)
{
    const struct resources *resources = list[count - 1];
    const struct plan *plan = &resources->plan;
    bool has_transform = resources->transform;
    for (unsigned i = 0; i + 1 < count && !has_transform; i++)
        has_transform = transform_shapes_equal(&list[i]->plan.transform, &plan->transform);
    need->host_bytes +=
        has_transform ? 0 : sizeof(float) * plan->transform.taps * plan->transform.size;
    const struct row_layout *layout = &plan->reducer.layout;
    size_t row_bytes = plan->stays_on_gpu ? layout->values_at : layout->bytes,
           bytes = plan->stays_on_gpu ? plan->queue_bytes / layout->bytes * row_bytes
                                      : plan->queue_bytes;
    if (has_rows(resources) &&
        (!resources->buffer || resources->buffer->bytes + row_bytes <= bytes)) {
        need->host_bytes += bytes;
        need->shm_bytes += MIN(bytes, (size_t)resources->output->ring_size);
        need->gpu_ring_bytes += plan->stays_on_gpu ? plan->queue_bytes : 0;
    }
    if (weigh(plan) > weigh(need->largest))
        need->largest = plan;
    if (has_rows(resources) && tuning_is_on(&plan->tuning) &&
        tuner_measure(&resources->tuner, &plan->tuning, engine, &need->engine, err) < 0)
        return -1;
    return engine->ops->measure(engine, has_transform ? NULL : &plan->transform,
                                resources->reducer || !has_rows(resources) ? NULL : &plan->reducer,
                                &need->engine, err);
}

static const char *keys_to_lower(const struct need *need)
{
    const struct plan *plan = need->largest;
    if (need->history.snapshot_bytes >
        MAX((size_t)plan->transform.n_signals * plan->transform.bins, plan->tuning.transform.size) *
            64)
        return "snapshot.before and snapshot.after, whose samples are kept in memory";
    if (plan->reducer.layout.products & PRODUCT_BIT(PRODUCT_CROSS))
        return "fft.size or the number of signals, or set a band: cross keeps sums for every pair";
    if (tuning_is_on(&plan->tuning))
        return "tune.decimate, fft.size, or the number of signals or of tune.frequency";
    if (plan->transform.n_channels)
        return "fft.size, input.reorder or the number of signals, or set a band";
    if (plan->transform.taps > 1)
        return "fft.size, fft.taps, input.reorder or the number of signals";
    return "fft.size, input.reorder or the number of signals";
}

/* Memory that others hold may be free at the next start, so its lack is no usage error. */
static int require(size_t bytes, size_t available, size_t capacity, const char *kind,
                   const char *keys, struct error *err)
{
    if (bytes <= available)
        return 0;
    error_describe(err, bytes > capacity, "this needs %s of %s, and %s is available; lower %s",
                   quantity_label_bytes((double)bytes).text, kind,
                   quantity_label_bytes((double)available).text, keys);
    return -1;
}

/* Asks only if something must be allocated: a fast scan retunes hundreds of times a second, and
 * querying free memory is slow. */
static int check_memory(const struct need *need, const struct fitting *fitting, struct error *err)
{
    struct engine *engine = fitting->transforms->engine;
    size_t engine_bytes = need->engine.own + need->engine.transform_scratch +
                          need->engine.reducer_scratch + need->gpu_ring_bytes +
                          need->substream_bytes * fitting->segment->n_substreams,
           available, capacity;
    if (engine->has_own_memory && engine_bytes &&
        (engine->ops->query_memory(engine, &available, &capacity, err) < 0 ||
         require(engine_bytes, available, capacity, "GPU memory",
                 2 * need->gpu_ring_bytes > engine_bytes ? "the ring_size of the gpu: outputs"
                                                         : keys_to_lower(need),
                 err) < 0))
        return -1;
    size_t bytes =
        need->host_bytes + fitting->other_bytes + (engine->has_own_memory ? 0 : engine_bytes);
    return bytes ? require(bytes, memory_available(), memory_capacity(), "memory",
                           2 * need->shm_bytes > bytes        ? "the ring_size of the shm: outputs"
                           : 2 * fitting->other_bytes > bytes ? "compute.ring_size"
                                                              : keys_to_lower(need),
                           err)
                 : 0;
}

/* Returns the factor from the numbers of `complex` or `iq` to what they stand for. */
static double scale_of_numbers(const struct resources *resources)
{
    const struct row_layout *layout = &resources->plan.reducer.layout;
    double gain = pow(10, (double)resources->output->gain_db / 20);
    if (layout->iq_format.bits)
        return format_scale(layout->iq_format) / gain;
    return layout->complex_bits ? ldexp(sqrt(resources->transform->window_sum_of_squares) / gain,
                                        1 - (int)layout->complex_bits)
                                : 1;
}

/* Makes the row description, and tells the reducer of its signals. */
static int describe(struct resources *resources, struct engine *engine, struct error *err)
{
    const struct plan *plan = &resources->plan;
    const struct output_config *output = resources->output;
    double sum = resources->transform->window_sum,
           squares = resources->transform->window_sum_of_squares;
    double coherent = sum * sum, incoherent = squares * (double)plan->segment.rate_hz,
           unit = format_scale(plan->segment.format);
    struct segment input = plan->tuning.input;
    input.n_signals = 0;
    input.signals = NULL;
    row_desc_unref(resources->row_desc);
    const struct row_desc *row_desc = resources->row_desc = row_desc_create(&(struct row_desc){
        .config = resources->config,
        .output = output,
        .segment = plan->segment,
        .input = input,
        .decimation = plan->tuning.decimation,
        .layout = row_layout_head(plan->reducer.layout, plan->stays_on_gpu),
        .first_bin = plan->first_bin,
        .channel_bins = plan->transform.channel_bins,
        .average = plan->average,
        .grid = plan->transform.grid,
        .noise_bandwidth_hz = incoherent / coherent,
        .power_scale = 1 / (output->fft.scaling == SCALING_DENSITY ? incoherent : coherent),
        .complex_scale = scale_of_numbers(resources),
        .backend = engine->ops->name,
    });
    struct row_signal *signals = memory_new(plan->segment.n_signals, sizeof(*signals));
    for (unsigned i = 0; i < plan->segment.n_signals; i++)
        signals[i] = (struct row_signal){unit * unit * row_desc->power_scale *
                                             pow(10, row_desc_calibration_db(row_desc, i) / 10),
                                         row_desc_first_frequency_hz(row_desc, i)};
    int rc = engine->ops->set_signals(engine, resources->reducer, signals, err);
    free(signals);
    return rc;
}

static int allocate(struct resources *resources, struct transforms *transforms, struct error *err)
{
    struct engine *engine = transforms->engine;
    const struct plan *plan = &resources->plan;
    if (!resources->transform)
        transforms_acquire(transforms, resources->config, &plan->transform, &resources->transform,
                           err);
    if (!resources->transform)
        return -1;
    if (!has_rows(resources))
        return 0;
    if (tuning_is_on(&plan->tuning) &&
        tuner_allocate(&resources->tuner, &plan->tuning, resources->config, resources->output,
                       transforms, err) < 0)
        return -1;
    resources->reducer_shape = plan->reducer;
    if ((!resources->reducer &&
         engine->ops->create_reducer(engine, &plan->reducer, &resources->reducer, err) < 0) ||
        describe(resources, engine, err) < 0)
        return -1;
    const struct queue_request need = {resources->row_desc, plan->queue_bytes,
                                       plan->reducer.max_rows};
    if (writer_suits(resources->writer, resources->buffer, &need))
        return 0;
    queue_buffer_unref(resources->buffer);
    resources->buffer = NULL;
    return writer_allocate(resources->writer, &need, &resources->buffer, err);
}

static int allocate_shared(const struct need *need, const struct fitting *fitting,
                           struct error *err)
{
    struct engine *engine = fitting->transforms->engine;
    if (fitting->snapshots && !snapshots_allocate(fitting->snapshots, need->history.snapshot_bytes))
        return pinned_allocator_error(need->history.snapshot_bytes,
                                      "snapshot.before and snapshot.after", err);
    if (!need->substream_bytes)
        return 0;
    unsigned n_substreams = fitting->segment->n_substreams;
    uint8_t *memory = engine->ops->allocate(engine, n_substreams * need->substream_bytes);
    if (!memory)
        return error_set(err, "no memory for the sample ring; lower %s", keys_to_lower(need));
    sample_buffer_free(fitting->spare, engine);
    *fitting->spare = (struct sample_buffer){memory, need->substream_bytes, n_substreams};
    return 0;
}

int resources_fit(struct resources *const *list, unsigned count, const struct fitting *fitting,
                  struct error *err)
{
    struct engine *engine = fitting->transforms->engine;
    const struct segment *segment = fitting->segment;
    static const struct plan no_plan;
    struct need need = {.largest = &no_plan};
    int64_t ring_samples = fitting->other_ring_samples;
    for (unsigned i = 0; i < count; i++) {
        if (replan(list[i], fitting, err) < 0 || check_open_files(&need, list[i], err) < 0)
            return -1;
        if (add_need(&need, list, i + 1, engine, err) < 0) {
            text_append(err->text, sizeof(err->text), "; lower %s", keys_to_lower(&need));
            return -1;
        }
        ring_samples = MAX(ring_samples, list[i]->plan.ring_samples);
    }
    if (plan_history(&need.history, fitting->config, segment, engine, err) < 0)
        return -1;
    size_t bytes = plan_ring_bytes(segment, engine, ring_samples + need.history.samples);
    if (!sample_buffer_holds(&fitting->ring, segment, bytes) &&
        !sample_buffer_holds(fitting->spare, segment, bytes))
        need.substream_bytes = bytes;
    need.host_bytes +=
        fitting->snapshots ? snapshots_growth(fitting->snapshots, need.history.snapshot_bytes) : 0;

    if (check_memory(&need, fitting, err) < 0)
        return -1;
    for (unsigned i = 0; i < count && !fitting->only_checks; i++)
        if (allocate(list[i], fitting->transforms, err) < 0)
            return -1;
    return fitting->only_checks ? 0 : allocate_shared(&need, fitting, err);
}

void resources_free(struct resources *resources, struct transforms *transforms)
{
    drop_reducer(resources, transforms->engine);
    transforms_release(transforms, resources->transform);
    tuner_free(&resources->tuner, transforms);
    queue_buffer_unref(resources->buffer);
    row_desc_unref(resources->row_desc);
    plan_free(&resources->plan);
    config_unref(resources->config);
}
