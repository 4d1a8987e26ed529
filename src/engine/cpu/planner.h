/* planner.h: FFTW plans that are fast, and the same on every run.
 *
 * A measured plan beats an estimated one by half, but the measurement picks different plans from
 * run to run, which changes the last bit of every result. So the first measured plan for each size
 * is saved as FFTW wisdom in $XDG_CACHE_HOME/wirefft. If it cannot be saved, the plan is
 * estimated. */
#pragma once

#include <fftw3.h>
#include <stdbool.h>

/* Any thread. Returns a forward FFT between two arrays that are aligned to 64 bytes, or NULL if
 * allocation fails. */
fftwf_plan planner_plan(int size, bool is_complex);
void planner_destroy(fftwf_plan plan);
