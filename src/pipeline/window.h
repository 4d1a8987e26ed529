/* window.h: periodic windows, as scipy.signal.get_window gives them. */
#pragma once

#include "config/config.h"

struct window_request {
    enum window_kind kind;
    size_t size, taps;
    double scale;
    bool alternates, with_energy;
};

/* A window over `span` samples, with the sums that the engine and the framer need. With several
 * taps it is the polyphase filter bank's prototype: the window times a sinc. */
struct window {
    struct window_request request;
    size_t span;
    float *weights; /* times request.scale; odd ones are negated if request.alternates */
    double *energy; /* [n]: the sum of squares before n; NULL unless request.with_energy */
    double sum, sum_of_squares;
};

size_t window_bytes(size_t span, bool with_energy);
/* Computes the window, unless it already matches `request`. `window` must be zeroed or hold an
 * earlier window. Returns false if allocation fails. */
bool window_make(struct window *window, struct window_request request);
void window_free(struct window *window);
