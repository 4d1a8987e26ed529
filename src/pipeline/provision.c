#include "pipeline/provision.h"

#include "base/memory.h"
#include "base/quantity.h"

static const char *hungriest_keys(const struct plan *plan, size_t ring_bytes, size_t other_bytes)
{
    const struct engine_shape *shape = &plan->recipe.shape;
    size_t spectra_bytes = (size_t)shape->n_signals * shape->bins * 64;
    if (ring_bytes > other_bytes)
        return "compute.ring_size";
    if (plan->history_samples && plan->snapshot_bytes > spectra_bytes)
        return "snapshot.before and snapshot.after, whose samples are kept in memory";
    if (config_products(plan->config) & PRODUCT_BIT(PRODUCT_CROSS))
        return "fft.size or the number of signals, or set a band: cross keeps sums for every pair";
    return "fft.size, input.reorder or the number of signals";
}

static int measure(const struct provision *provision, const struct setup *setup,
                   const struct plan *plan, size_t other_bytes, struct error *err)
{
    struct engine *engine = provision->engine;
    size_t bytes;
    if (engine->ops->measure(engine, &plan->recipe, &bytes, err) < 0) {
        if (err->usage)
            text_append(err->text, sizeof(err->text), "; lower %s", hungriest_keys(plan, 0, 0));
        return -1;
    }
    bytes += plan_window_bytes(plan) + engine->n_slots * plan->recipe.shape.notes_bytes +
             snapshots_growth(provision->snapshots, plan->snapshot_bytes);
    for (unsigned i = 0; i < setup->config->n_outputs; i++) {
        size_t queue_bytes = plan->outputs[i].queue_bytes;
        bytes +=
            setup->writers[i] ? queue_growth(&setup->writers[i]->queue, queue_bytes) : queue_bytes;
    }
    size_t available = memory_available();
    if (bytes + other_bytes <= available)
        return 0;
    return error_usage(err, "this needs %s of memory, and %s is available; lower %s",
                       quantity_label_bytes((double)(bytes + other_bytes)).text,
                       quantity_label_bytes((double)available).text,
                       hungriest_keys(plan, other_bytes, bytes));
}

int provision_check(const struct provision *provision, const struct setup *setup,
                    const struct segment *segment, size_t other_bytes, struct error *err)
{
    struct plan plan;
    if (plan_make(&plan, setup->config, segment, provision->engine, err) < 0)
        return -1;
    return measure(provision, setup, &plan, other_bytes, err);
}

static int pin_buffers(struct provision *provision, const struct setup *setup, struct error *err)
{
    struct engine *engine = provision->engine;
    const struct plan *plan = &provision->plan;
    if (!provision->spare && !(provision->spare = engine->ops->pin(engine, engine->block_bytes)))
        return pinner_refuse(engine->block_bytes, "a block", err);

    size_t slot_bytes = plan->recipe.shape.notes_bytes, bytes = engine->n_slots * slot_bytes;
    if (bytes > provision->notes_bytes) {
        if (provision->notes)
            engine->ops->unpin(engine, provision->notes, provision->notes_bytes);
        provision->notes = engine->ops->pin(engine, bytes);
        provision->notes_bytes = provision->notes ? bytes : 0;
        if (!provision->notes)
            return pinner_refuse(bytes, "loss masks", err);
    }
    for (unsigned slot = 0; slot < engine->n_slots; slot++)
        provision->jobs->slots[slot].notes = provision->notes + slot * slot_bytes;
    for (unsigned i = 0; i < setup->config->n_outputs; i++) {
        struct queue_need need = {provision->series[i], plan->outputs[i].queue_bytes,
                                  plan->recipe.shape.max_rows[i]};
        if (writer_provide(setup->writers[i], &need, err) < 0)
            return -1;
    }
    if (!snapshots_provide(provision->snapshots, plan->snapshot_bytes))
        return pinner_refuse(plan->snapshot_bytes, "snapshot.before and snapshot.after", err);
    return 0;
}

static void release_series(struct provision *provision)
{
    for (unsigned i = 0; i < MAX_OUTPUTS; i++) {
        series_unref(provision->series[i]);
        provision->series[i] = NULL;
    }
}

int provision_make(struct provision *provision, const struct setup *setup,
                   const struct segment *segment, struct error *err)
{
    struct engine *engine = provision->engine;
    struct plan *plan = &provision->plan, next;
    if (plan_make(&next, setup->config, segment, engine, err) < 0)
        return -1;
    /* A fast scan retunes hundreds of times a second, and asking what memory is free is slow. */
    const struct recipe *last = &plan->recipe;
    bool is_known = engine_shape_equal(&last->shape, &next.recipe.shape) &&
                    !engine_timeline_growth(last->n_lanes, last->timeline_bytes, &next.recipe);
    if (!is_known && measure(provision, setup, &next, 0, err) < 0)
        return -1;
    *plan = next;
    release_series(provision);
    if (plan_complete(plan, segment, engine->ops->name, &provision->window, provision->series,
                      err) < 0 ||
        pin_buffers(provision, setup, err) < 0)
        return -1;
    return engine->ops->prepare(engine, &plan->recipe, err);
}

void provision_free(struct provision *provision)
{
    struct engine *engine = provision->engine;
    if (provision->spare)
        engine->ops->unpin(engine, provision->spare, engine->block_bytes);
    if (provision->notes)
        engine->ops->unpin(engine, provision->notes, provision->notes_bytes);
    release_series(provision);
    window_free(&provision->window);
}
