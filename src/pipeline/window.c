#include "pipeline/window.h"

#include <math.h>
#include <stdlib.h>

enum {
    TERMS = 5
};

/* w[n] = a0 - a1 cos(x) + a2 cos(2x) - ..., with x = 2 pi n / size. */
static const double coefficients[][TERMS] = {
    [WINDOW_RECT] = {1},
    [WINDOW_HANN] = {0.5, 0.5},
    [WINDOW_HAMMING] = {0.54, 0.46},
    [WINDOW_BLACKMANHARRIS] = {0.35875, 0.48829, 0.14128, 0.01168},
    [WINDOW_FLATTOP] = {0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368},
};

static double window_at(enum window_kind kind, size_t n, size_t size)
{
    /* cos(kx) by Chebyshev's recurrence; the half turn supplies the alternating signs. */
    double first = -cos(2 * M_PI * (double)n / (double)size), before = 1, now = first;
    double value = coefficients[kind][0];
    for (int k = 1; k < TERMS; k++) {
        value += coefficients[kind][k] * now;
        double next = 2 * first * now - before;
        before = now;
        now = next;
    }
    return value;
}

size_t window_bytes(size_t size, bool with_energy)
{
    return size * sizeof(float) + (with_energy ? (size + 1) * sizeof(double) : 0);
}

bool window_make(struct window *window, enum window_kind kind, size_t size, double scale,
                 bool alternates, bool with_energy)
{
    if (window->weights && window->kind == kind && window->size == size && window->scale == scale &&
        window->alternates == alternates && (window->energy != NULL) == with_energy)
        return true;
    window_free(window);
    window->kind = kind;
    window->size = size;
    window->scale = scale;
    window->alternates = alternates;
    window->weights = malloc(size * sizeof(float));
    window->energy = with_energy ? calloc(size + 1, sizeof(double)) : NULL;
    if (!window->weights || (with_energy && !window->energy)) {
        window_free(window);
        return false;
    }
    for (size_t n = 0; n < size; n++) {
        double value = window_at(kind, n, size);
        window->weights[n] = (float)(value * (alternates && n % 2 ? -scale : scale));
        window->sum += value;
        window->sum_of_squares += value * value;
        if (with_energy)
            window->energy[n + 1] = window->sum_of_squares;
    }
    return true;
}

void window_free(struct window *window)
{
    free(window->weights);
    free(window->energy);
    *window = (struct window){0};
}
