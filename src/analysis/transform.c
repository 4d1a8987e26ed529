#include "analysis/transform.h"

#include "analysis/window.h"
#include "base/memory.h"

#include <stdlib.h>

void transforms_init(struct transforms *transforms, struct engine *engine)
{
    *transforms = (struct transforms){engine};
    monitor_init(&transforms->monitor);
}

void transforms_destroy(struct transforms *transforms)
{
    monitor_destroy(&transforms->monitor);
}

bool transform_shapes_equal(const struct transform_shape *a, const struct transform_shape *b)
{
    return a->is_complex == b->is_complex && a->max_frames == b->max_frames &&
           a->n_signals == b->n_signals && a->n_channels == b->n_channels &&
           a->channel_bins == b->channel_bins &&
           memcmp(a->signals, b->signals, a->n_signals * sizeof(*a->signals)) == 0 &&
           config_spectra_equal(a->fft, b->fft);
}

/* Returns a new reference to a transform of this shape, or NULL if there is none. */
static struct transform *transforms_find(struct transforms *transforms,
                                         const struct transform_shape *shape)
{
    monitor_enter(&transforms->monitor);
    struct transform *transform = transforms->first;
    while (transform && !transform_shapes_equal(&transform->shape, shape))
        transform = transform->next;
    if (transform)
        transform->references++;
    monitor_leave(&transforms->monitor);
    return transform;
}

void transforms_match(struct transforms *transforms, const struct transform_shape *shape,
                      struct transform **transform)
{
    if (*transform && transform_shapes_equal(&(*transform)->shape, shape))
        return;
    transforms_release(transforms, *transform);
    *transform = transforms_find(transforms, shape);
}

int transforms_acquire(struct transforms *transforms, const struct config *config,
                       const struct transform_shape *shape, struct transform **out,
                       struct error *err)
{
    if ((*out = transforms_find(transforms, shape)))
        return 0;
    /* Negating every other sample shifts the spectrum by half the sample rate. For complex samples
     * that puts the lowest frequency first. */
    struct window window;
    if (!window_make(&window, shape->fft, shape->is_complex))
        return error_set(err, "no memory for the window; lower fft.size");
    size_t signals_bytes = shape->n_signals * sizeof(*shape->signals);
    struct transform *transform = memory_new(1, sizeof(*transform) + signals_bytes);
    *transform = (struct transform){NULL,   1,    config,     *shape->fft,
                                    *shape, NULL, window.sum, window.sum_of_squares};
    transform->shape.fft = &transform->fft;
    transform->shape.signals = memcpy(transform->signals, shape->signals, signals_bytes);
    struct engine *engine = transforms->engine;
    atomic_fetch_add(&transforms->n_planning, 1);
    int rc = engine->ops->create_transform(
        engine, &transform->shape,
        (struct engine_window){window.weights, window.energy, window.sum}, &transform->chain, err);
    atomic_fetch_sub(&transforms->n_planning, 1);
    free(window.weights);
    if (rc < 0) {
        free(transform);
        return -1;
    }
    config_ref(config);
    monitor_enter(&transforms->monitor);
    transform->next = transforms->first;
    *out = transforms->first = transform;
    monitor_leave(&transforms->monitor);
    return 0;
}

void transforms_release(struct transforms *transforms, struct transform *transform)
{
    monitor_enter(&transforms->monitor);
    bool is_unused = transform && --transform->references == 0;
    struct transform **link = &transforms->first;
    while (is_unused && *link != transform)
        link = &(*link)->next;
    if (is_unused)
        *link = transform->next;
    monitor_leave(&transforms->monitor);
    if (!is_unused)
        return;
    transforms->engine->ops->destroy_transform(transforms->engine, transform->chain);
    config_unref(transform->config);
    free(transform);
}
