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
    /* Computes cos(kx) by Chebyshev's recurrence. Negating cos(x) shifts x by pi, which supplies
     * the alternating signs. */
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

static double sinc(double x)
{
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

size_t window_bytes(size_t span, bool with_energy)
{
    return span * sizeof(float) + (with_energy ? (span + 1) * sizeof(double) : 0);
}

static bool is_same(const struct window_request *a, const struct window_request *b)
{
    return a->kind == b->kind && a->size == b->size && a->taps == b->taps && a->scale == b->scale &&
           a->alternates == b->alternates && a->with_energy == b->with_energy;
}

bool window_make(struct window *window, struct window_request request)
{
    if (window->weights && is_same(&window->request, &request))
        return true;
    window_free(window);
    size_t span = request.taps * request.size;
    window->request = request;
    window->span = span;
    window->weights = malloc(span * sizeof(float));
    window->energy = request.with_energy ? calloc(span + 1, sizeof(double)) : NULL;
    if (!window->weights || (request.with_energy && !window->energy)) {
        window_free(window);
        return false;
    }
    for (size_t n = 0; n < span; n++) {
        double value = window_at(request.kind, n, span);
        if (request.taps > 1)
            value *= sinc((double)n / (double)request.size - (double)request.taps / 2);
        window->weights[n] =
            (float)(value * (request.alternates && n % 2 ? -request.scale : request.scale));
        window->sum += value;
        window->sum_of_squares += value * value;
        if (request.with_energy)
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
