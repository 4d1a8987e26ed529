/* transform.h: the transforms in use. A transform is a window and the engine's chain of steps for
 * one FFT of some signals. It never changes, and all outputs that need an equal one share it. Any
 * thread. */
#pragma once

#include "base/thread.h"
#include "engine/engine.h"

struct transform {
    struct transform *next;
    unsigned references;
    const struct config *config; /* holds the lists of `fft` */
    struct fft_config fft;       /* of `shape` */
    struct transform_shape shape;
    void *chain; /* the engine's */
    double window_sum, window_sum_of_squares;
    struct engine_signal signals[]; /* of `shape` */
};

struct transforms {
    struct engine *engine;
    atomic_uint n_planning; /* transforms that the engine is making */
    struct monitor monitor; /* guards the list, and the references */
    struct transform *first;
};

void transforms_init(struct transforms *transforms, struct engine *engine);
void transforms_destroy(struct transforms *transforms);

bool transform_shapes_equal(const struct transform_shape *a, const struct transform_shape *b);
/* Keeps `transform` if it has this shape, and otherwise replaces it as transforms_find does. */
void transforms_match(struct transforms *transforms, const struct transform_shape *shape,
                      struct transform **transform);
/* Like transforms_find, but makes one if need be, which can take seconds. */
int transforms_acquire(struct transforms *transforms, const struct config *config,
                       const struct transform_shape *shape, struct transform **out,
                       struct error *err);
/* Accepts NULL. No job in flight may use the transform through this reference. */
void transforms_release(struct transforms *transforms, struct transform *transform);
