#include "analysis/resources.h"

#include "analysis/sample_ring.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <stdlib.h>

/* What is still to be allocated. */
struct need {
    struct footprint engine;
    size_t host_bytes, shm_bytes, substream_bytes;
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
    if (!resources->transform ||
        !transform_shapes_equal(&resources->transform->shape, &plan->transform)) {
        transforms_release(transforms, resources->transform);
        resources->transform = transforms_find(transforms, &plan->transform);
    }
    if (has_rows(resources) && !reducer_shapes_equal(&resources->reducer_shape, &plan->reducer))
        drop_reducer(resources, transforms->engine);
    return 0;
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
    size_t row_bytes = plan->reducer.layout.bytes;
    if (has_rows(resources) &&
        (!resources->buffer || resources->buffer->bytes + row_bytes <= plan->queue_bytes)) {
        need->host_bytes += plan->queue_bytes;
        need->shm_bytes += MIN(plan->queue_bytes, (size_t)resources->output->ring_size);
    }
    if (row_bytes * plan->transform.taps >
        need->largest->reducer.layout.bytes * need->largest->transform.taps)
        need->largest = plan;
    return engine->ops->measure(engine, has_transform ? NULL : &plan->transform,
                                resources->reducer || !has_rows(resources) ? NULL : &plan->reducer,
                                &need->engine, err);
}

static const char *keys_to_lower(const struct need *need)
{
    const struct plan *plan = need->largest;
    if (need->history.snapshot_bytes >
        (size_t)plan->transform.n_signals * plan->transform.bins * 64)
        return "snapshot.before and snapshot.after, whose samples are kept in memory";
    if (plan->reducer.layout.products & PRODUCT_BIT(PRODUCT_CROSS))
        return "fft.size or the number of signals, or set a band: cross keeps sums for every pair";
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
                          need->engine.reducer_scratch +
                          need->substream_bytes * fitting->segment->n_substreams,
           available, capacity;
    if (engine->has_own_memory && engine_bytes &&
        (engine->ops->query_memory(engine, &available, &capacity, err) < 0 ||
         require(engine_bytes, available, capacity, "GPU memory", keys_to_lower(need), err) < 0))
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

/* Makes the row description, and tells the reducer of its signals. */
static int describe(struct resources *resources, struct engine *engine, struct error *err)
{
    const struct plan *plan = &resources->plan;
    const struct output_config *output = resources->output;
    double sum = resources->transform->window_sum,
           squares = resources->transform->window_sum_of_squares;
    double coherent = sum * sum, incoherent = squares * (double)plan->segment.rate_hz,
           unit = format_scale(plan->segment.format);
    unsigned bits = plan->reducer.layout.complex_bits;
    row_desc_unref(resources->row_desc);
    const struct row_desc *row_desc = resources->row_desc = row_desc_create(&(struct row_desc){
        .config = resources->config,
        .output = output,
        .segment = plan->segment,
        .layout = plan->reducer.layout,
        .first_bin = plan->first_bin,
        .average = plan->average,
        .grid = plan->transform.grid,
        .noise_bandwidth_hz = incoherent / coherent,
        .power_scale = 1 / (output->fft.scaling == SCALING_DENSITY ? incoherent : coherent),
        .complex_scale =
            bits ? ldexp(sqrt(squares) / pow(10, (double)output->gain_db / 20), 1 - (int)bits) : 1,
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
    if (!resources->transform && transforms_acquire(transforms, resources->config, &plan->transform,
                                                    &resources->transform, err) < 0)
        return -1;
    if (!has_rows(resources))
        return 0;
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
        if (replan(list[i], fitting, err) < 0)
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
    queue_buffer_unref(resources->buffer);
    row_desc_unref(resources->row_desc);
    plan_free(&resources->plan);
    config_unref(resources->config);
}
