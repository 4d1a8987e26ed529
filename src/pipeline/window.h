/* window.h: periodic windows, as scipy.signal.get_window gives them. */
#pragma once

#include "config/config.h"

/* A window with what the engine and the framer need of it. */
struct window {
    enum window_kind kind;
    size_t size;
    double scale;
    bool alternates;

    float *weights; /* times `scale`, with every other sign changed if it alternates */
    double *energy; /* [n]: the sum of squares before n; NULL unless asked for */
    double sum, sum_of_squares;
};

size_t window_bytes(size_t size, bool with_energy);
/* Replaces a window that differs, or starts from a zeroed one. False if memory is refused. */
bool window_make(struct window *window, enum window_kind kind, size_t size, double scale,
                 bool alternates, bool with_energy);
void window_free(struct window *window);
