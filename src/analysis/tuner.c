#include "analysis/tuner.h"

#include "analysis/mixer.h"

#include <stdlib.h>

static bool shapes_equal(const struct tuner_shape *a, const struct tuner_shape *b)
{
    return a->decimation == b->decimation && a->is_complex == b->is_complex &&
           a->n_sources == b->n_sources && a->n_signals == b->n_signals &&
           a->max_frames == b->max_frames && a->ring_samples == b->ring_samples;
}

static void drop_handle(struct tuner *tuner, struct engine *engine)
{
    if (tuner->handle)
        engine->ops->destroy_tuner(engine, tuner->handle);
    tuner->handle = NULL;
}

void tuner_replan(struct tuner *tuner, const struct tuning_plan *plan,
                  struct transforms *transforms)
{
    transforms_match(transforms, &plan->transform, &tuner->transform);
    if (!shapes_equal(&tuner->shape, &plan->shape))
        drop_handle(tuner, transforms->engine);
    tuner->shape = plan->shape;
}

int tuner_measure(const struct tuner *tuner, const struct tuning_plan *plan, struct engine *engine,
                  struct footprint *footprint, struct error *err)
{
    if (!tuner->handle)
        footprint->own +=
            tuner_ring_bytes(&plan->shape) + plan->shape.n_signals * sizeof(struct mixer);
    return tuner->transform ? 0
                            : engine->ops->measure(engine, &plan->transform, NULL, footprint, err);
}

int tuner_allocate(struct tuner *tuner, const struct tuning_plan *plan, const struct config *config,
                   const struct output_config *output, struct transforms *transforms,
                   struct error *err)
{
    struct engine *engine = transforms->engine;
    if ((!tuner->transform &&
         transforms_acquire(transforms, config, &plan->transform, &tuner->transform, err) < 0) ||
        (!tuner->handle &&
         engine->ops->create_tuner(engine, &plan->shape, &tuner->handle, err) < 0))
        return -1;
    free(tuner->mixers);
    tuner->mixers = mixers_make(plan, output);
    return engine->ops->set_mixers(engine, tuner->handle, tuner->mixers, err);
}

void tuner_free(struct tuner *tuner, struct transforms *transforms)
{
    drop_handle(tuner, transforms->engine);
    transforms_release(transforms, tuner->transform);
    free(tuner->mixers);
    ranges_free(&tuner->gaps);
}

static bool mixers_equal(const struct mixer *a, const struct mixer *b)
{
    bool is_equal = a->phase == b->phase && a->step == b->step && a->first_bin == b->first_bin &&
                    (a->sign == b->sign || (isnan(a->sign) && isnan(b->sign)));
    for (size_t i = 0; i < TUNER_BINS; i++)
        is_equal &= a->response[i] == b->response[i];
    return is_equal;
}

bool tuner_makes_same(const struct tuner *tuner, const struct tuner *other)
{
    bool is_equal = tuner->handle && other->handle && tuner->transform == other->transform &&
                    shapes_equal(&tuner->shape, &other->shape);
    for (uint32_t i = 0; i < tuner->shape.n_signals && is_equal; i++)
        is_equal = mixers_equal(&tuner->mixers[i], &other->mixers[i]);
    return is_equal;
}

void tuner_continue(struct tuner *tuner, struct tuner *earlier)
{
    struct tuner unused = *tuner;
    *tuner = *earlier;
    *earlier = unused;
    tuner->is_continued = true;
}

bool tuner_take_continued(struct tuner *tuner)
{
    bool is_continued = tuner->is_continued;
    tuner->is_continued = false;
    return is_continued;
}

int64_t tuner_begin(struct tuner *tuner, const struct tuning_plan *plan, int64_t oldest)
{
    tuner->next = tuning_sample(plan, oldest) / TUNER_HOP;
    tuner->has_jumped = false;
    ranges_free(&tuner->gaps);
    ranges_append(&tuner->gaps, (struct range){0, tuner_first_sample(tuner->next)});
    return tuning_sample(plan, oldest) + TUNER_REACH;
}

void tuner_set_ending(struct tuner *tuner)
{
    tuner->is_ending = true;
}

int64_t tuner_next_frame(const struct tuner *tuner, int64_t cursor)
{
    return MAX(tuner->next, (cursor - TUNER_REACH) / TUNER_HOP);
}

void tuner_take(struct tuner *tuner, int64_t cursor, int64_t n_frames, bool are_empty)
{
    struct range passed;
    while (ranges_take_below(&tuner->gaps, cursor, &passed))
        continue;
    int64_t first = tuner_next_frame(tuner, cursor);
    tuner->next = first + n_frames;
    tuner->has_jumped = are_empty;
    if (are_empty)
        ranges_append(&tuner->gaps,
                      (struct range){tuner_first_sample(first), tuner_first_sample(tuner->next)});
}

/* At a segment's end there are also those that the filter's reach makes missing. */
int64_t tuner_limit(const struct tuning_plan *plan, const struct sample_ring *ring)
{
    return ring->has_ended ? tuning_sample(plan, ring->watermark)
                           : MAX(tuning_sample(plan, ring->watermark + 1) - TUNER_REACH, 0);
}

int64_t tuner_watermark(const struct tuner *tuner, const struct tuning_plan *plan,
                        const struct sample_ring *ring)
{
    return MIN(tuner_first_sample(tuner->next), tuner_limit(plan, ring));
}
