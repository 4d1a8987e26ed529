#include "analysis/window.h"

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

bool window_make(struct window *window, const struct fft_config *fft, bool alternates)
{
    size_t span = (size_t)config_frame_samples(fft);
    *window = (struct window){span, malloc(span * sizeof(float))};
    for (size_t n = 0; n < span && window->weights; n++) {
        double value = window_at((enum window_kind)fft->window, n, span);
        if (fft->taps > 1)
            value *= sinc((double)n / (double)fft->size - (double)fft->taps / 2);
        window->weights[n] = (float)(alternates && n % 2 ? -value : value);
        window->sum += value;
        window->sum_of_squares += value * value;
        window->energy += (double)window->weights[n] * window->weights[n];
    }
    return window->weights;
}
