/* planner.h: FFTW plans that are fast, and the same on every run.
 *
 * A measured plan beats an estimated one by half, but which plan wins a measurement varies, and
 * with it the last bit of every result. So the first winner for each size is kept in
 * $XDG_CACHE_HOME/wirefft. Where nothing can be kept, the plan is estimated. */
#pragma once

#include <fftw3.h>
#include <stdbool.h>

/* One thread at a time. Overwrites both arrays. */
fftwf_plan planner_plan(int size, bool is_complex, float *frame, fftwf_complex *spectrum);
