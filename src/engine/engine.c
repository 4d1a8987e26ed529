#include "engine/engine.h"

void shape_list_steps(const struct transform_shape *shape, enum step steps[STEPS + 1])
{
    const struct fft_config *fft = shape->fft;
#define STEP(name, condition)                                                                      \
    if ((condition) && (!fft->skips_fft || STEP_##name == STEP_validity))                          \
        *steps++ = STEP_##name;
#include "engine/steps.def"
#undef STEP
    *steps = STEPS;
}

struct ring_params tuner_ring(const struct tuner_shape *shape, uint8_t *memory)
{
    return (struct ring_params){
        {memory, sizeof(struct tuned_value) * shape->ring_samples, shape->n_signals},
        {{32, NUMBER_FLOAT, true}, 1, 1, 1}};
}

void *arena_take(struct arena *arena, size_t bytes)
{
    size_t at = arena->bytes;
    /* The extra bytes keep equal offsets in different arrays out of the same cache set. */
    arena->bytes += round_up(bytes, 256) + 256;
    return arena->memory ? arena->memory + at : NULL;
}

struct run engine_coalesce_run(struct run run)
{
    if (8 * (uint64_t)run.stride == run.bits && (uint64_t)run.bits * run.count <= UINT32_MAX) {
        run.bits *= run.count;
        run.count = 1;
    }
    return run;
}
