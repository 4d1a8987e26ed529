/* window.h: periodic windows, as scipy.signal.get_window gives them. */
#pragma once

#include "config/config.h"

struct window_request {
    enum window_kind kind;
    size_t size, taps;
    double scale;
    bool alternates, with_energy;
};

/* A window over `span` samples, with what the engine and the framer need of it. With several taps
 * it is the filter bank's prototype: the window times a sinc. */
struct window {
    struct window_request request;
    size_t span;
    float *weights; /* times `scale`, with every other sign changed if it alternates */
    double *energy; /* [n]: the sum of squares before n; NULL unless asked for */
    double sum, sum_of_squares;
};

size_t window_bytes(size_t span, bool with_energy);
/* Replaces a window that differs, or starts from a zeroed one. False if memory is refused. */
bool window_make(struct window *window, struct window_request request);
void window_free(struct window *window);
