/* window.h: periodic windows, as scipy.signal.get_window gives them. */
#pragma once

#include "config/fft.h"

/* With several taps it is the polyphase filter bank's prototype: the window times a sinc. */
struct window {
    size_t span;
    float *weights; /* padded with zeros to fft.size; the caller frees them */
    double sum, sum_of_squares;
    double energy; /* the sum of squares of the weights as they were rounded */
};

/* With `alternates`, odd weights are negated. Returns false if allocation fails. */
bool window_make(struct window *window, const struct fft_config *fft, bool alternates);
/* The modified Bessel function I0, of which Kaiser's window is made. */
double window_bessel_i0(double x);
/* sin(pi x) / (pi x). */
double window_sinc(double x);
