#include "pipeline/resources.h"

#include "base/memory.h"
#include "base/quantity.h"

static const char *keys_to_lower(const struct plan *plan, size_t ring_bytes, size_t other_bytes)
{
    const struct engine_shape *shape = &plan->params.shape;
    size_t spectra_bytes = (size_t)shape->n_signals * shape->bins * 64;
    if (ring_bytes > other_bytes)
        return "compute.ring_size";
    if (plan->history_samples && plan->snapshot_bytes > spectra_bytes)
        return "snapshot.before and snapshot.after, whose samples are kept in memory";
    if (config_products(plan->config) & PRODUCT_BIT(PRODUCT_CROSS))
        return "fft.size or the number of signals, or set a band: cross keeps sums for every pair";
    if (shape->taps > 1)
        return "fft.size, fft.taps, input.reorder or the number of signals";
    return "fft.size, input.reorder or the number of signals";
}

static int measure(const struct resources *resources, const struct setup *setup,
                   const struct plan *plan, size_t other_bytes, struct error *err)
{
    struct engine *engine = resources->engine;
    size_t bytes;
    if (engine->ops->measure(engine, &plan->params, &bytes, err) < 0) {
        text_append(err->text, sizeof(err->text), "; lower %s", keys_to_lower(plan, 0, 0));
        return -1;
    }
    bytes += plan_window_bytes(plan) + engine->n_slots * plan->params.shape.validity_bytes +
             snapshots_growth(resources->snapshots, plan->snapshot_bytes);
    size_t shm_bytes = 0;
    for (unsigned i = 0; i < setup->config->n_outputs; i++) {
        size_t queue_bytes = plan->outputs[i].queue_bytes;
        queue_bytes =
            setup->writers[i] ? queue_growth(&setup->writers[i]->queue, queue_bytes) : queue_bytes;
        bytes += queue_bytes;
        shm_bytes += MIN(queue_bytes, (size_t)setup->config->outputs[i].ring_size);
    }
    size_t available = memory_available();
    if (bytes + other_bytes <= available)
        return 0;
    /* Memory that others hold may be free at the next start, so that is no usage error. */
    error_describe(err, bytes + other_bytes > memory_capacity(),
                   "this needs %s of memory, and %s is available; lower %s",
                   quantity_label_bytes((double)(bytes + other_bytes)).text,
                   quantity_label_bytes((double)available).text,
                   2 * shm_bytes > bytes + other_bytes ? "the ring_size of the shm: outputs"
                                                       : keys_to_lower(plan, other_bytes, bytes));
    return -1;
}

int resources_check(const struct resources *resources, const struct setup *setup,
                    const struct segment *segment, size_t other_bytes, struct error *err)
{
    struct plan plan;
    if (plan_make(&plan, setup->config, segment, resources->engine, err) < 0)
        return -1;
    return measure(resources, setup, &plan, other_bytes, err);
}

static int pin_buffers(struct resources *resources, const struct setup *setup, struct error *err)
{
    struct engine *engine = resources->engine;
    const struct plan *plan = &resources->plan;
    if (!resources->held_block &&
        !(resources->held_block = engine->ops->pin(engine, engine->block_bytes)))
        return pinned_allocator_error(engine->block_bytes, "a block", err);

    size_t slot_bytes = plan->params.shape.validity_bytes, bytes = engine->n_slots * slot_bytes;
    if (bytes > resources->validity_bytes) {
        if (resources->validity)
            engine->ops->unpin(engine, resources->validity, resources->validity_bytes);
        resources->validity = engine->ops->pin(engine, bytes);
        resources->validity_bytes = resources->validity ? bytes : 0;
        if (!resources->validity)
            return pinned_allocator_error(bytes, "loss masks", err);
    }
    for (unsigned slot = 0; slot < engine->n_slots; slot++)
        resources->jobs->slots[slot].validity = resources->validity + slot * slot_bytes;
    for (unsigned i = 0; i < setup->config->n_outputs; i++) {
        struct queue_request need = {resources->row_desc[i], plan->outputs[i].queue_bytes,
                                     plan->params.shape.max_rows[i]};
        if (writer_allocate(setup->writers[i], &need, err) < 0)
            return -1;
    }
    if (!snapshots_allocate(resources->snapshots, plan->snapshot_bytes))
        return pinned_allocator_error(plan->snapshot_bytes, "snapshot.before and snapshot.after",
                                      err);
    return 0;
}

static void release_row_descs(struct resources *resources)
{
    for (unsigned i = 0; i < MAX_OUTPUTS; i++) {
        row_desc_unref(resources->row_desc[i]);
        resources->row_desc[i] = NULL;
    }
}

int resources_allocate(struct resources *resources, const struct setup *setup,
                       const struct segment *segment, struct error *err)
{
    struct engine *engine = resources->engine;
    struct plan *plan = &resources->plan, next;
    if (plan_make(&next, setup->config, segment, engine, err) < 0)
        return -1;
    /* Skip the memory check if the shape is the same and the sample ring need not grow: a fast scan
     * retunes hundreds of times a second, and querying free memory is slow. */
    const struct engine_params *last = &plan->params;
    bool is_checked =
        engine_shape_equal(&last->shape, &next.params.shape) &&
        !engine_sample_ring_growth(last->n_substreams, last->sample_ring_bytes, &next.params);
    if (!is_checked && measure(resources, setup, &next, 0, err) < 0)
        return -1;
    *plan = next;
    release_row_descs(resources);
    if (plan_complete(plan, segment, engine->ops->name, &resources->window, resources->row_desc,
                      err) < 0 ||
        pin_buffers(resources, setup, err) < 0)
        return -1;
    return engine->ops->prepare(engine, &plan->params, err);
}

void resources_free(struct resources *resources)
{
    struct engine *engine = resources->engine;
    if (resources->held_block)
        engine->ops->unpin(engine, resources->held_block, engine->block_bytes);
    if (resources->validity)
        engine->ops->unpin(engine, resources->validity, resources->validity_bytes);
    release_row_descs(resources);
    window_free(&resources->window);
}
