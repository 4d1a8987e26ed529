/* tuner.h: the CPU engine's loops for engine/tuning.h. */
#pragma once

#include "engine/cpu/step.h"

struct cpu_tuner;

/* Returns NULL if allocation fails. */
struct cpu_tuner *cpu_tuner_create(const struct tuner_shape *shape);
void cpu_tuner_set_mixers(struct cpu_tuner *tuner, const struct mixer *mixers);
void cpu_tuner_destroy(struct cpu_tuner *tuner);
const struct ring_params *cpu_tuner_ring(const struct cpu_tuner *tuner);

/* Worker threads only. Makes the tuned samples of one signal's spectrum, that of frame `number`. */
void cpu_tuner_add(const struct cpu_tuner *tuner, const struct cpu_frame *frame, int64_t number);
