/* Transforms a frame with FFTW. */
#include "engine/cpu/planner.h"
#include "engine/cpu/step.h"

static int create(void **state, const struct transform_shape *shape, struct error *err)
{
    *state = planner_plan((int)shape->size, shape->is_complex);
    return *state ? 0 : error_set(err, "no memory for the FFTs; lower fft.size");
}

static void destroy(void *plan)
{
    planner_destroy(plan);
}

static void run(const void *state, struct cpu_frame *frame)
{
    fftwf_plan plan = (fftwf_plan)state;
    if (frame->shape->is_complex)
        fftwf_execute_dft(plan, (fftwf_complex *)frame->samples, (fftwf_complex *)frame->spectrum);
    else
        fftwf_execute_dft_r2c(plan, frame->samples, (fftwf_complex *)frame->spectrum);
}

const struct cpu_step cpu_step_fft = {run, NULL, create, destroy};
