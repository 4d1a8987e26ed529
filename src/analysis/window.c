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

static double cosine_sum(enum window_kind kind, size_t n, size_t size)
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

double window_bessel_i0(double x)
{
    double sum = 1, term = 1;
    for (int k = 1; term > 1e-17 * sum; k++)
        sum += term *= x * x / (4.0 * k * k);
    return sum;
}

/* The Dolph-Chebyshev window, whose ends are 1, as Barbiere's sum over k of
 * size / (size - n) C(n - 1, k - 1) C(size - n, k) ratio^k. Its terms are positive and soon fall,
 * so it needs no DFT of the window's length. */
static double chebyshev(double ratio, size_t n, size_t size)
{
    double near = (double)MIN(n, size - n), far = (double)size - near;
    double term = (double)size * ratio, sum = term;
    for (int k = 1; k < near && term > 1e-17 * sum; k++)
        sum += term *= ratio * (near - k) * (far - k) / (k * (k + 1.0));
    return n ? sum : 1;
}

/* Holds what a window's weights have in common. */
struct taper {
    enum window_kind kind;
    size_t size;
    double parameter, peak;
};

static struct taper make_taper(struct window_config window, size_t size)
{
    struct taper taper = {(enum window_kind)window.kind, size, (double)window.parameter, 1};
    if (taper.kind == WINDOW_KAISER)
        taper.peak = window_bessel_i0(taper.parameter);
    if (taper.kind == WINDOW_CHEBWIN) {
        taper.parameter = pow(tanh(acosh(pow(10, taper.parameter / 20)) / (double)size), 2);
        taper.peak = fmax(1, chebyshev(taper.parameter, size / 2, size));
    }
    return taper;
}

static double taper_at(const struct taper *taper, size_t n)
{
    double from_end = (double)MIN(n, taper->size - n) / (double)taper->size;
    switch (taper->kind) {
    case WINDOW_KAISER:
        return window_bessel_i0(2 * taper->parameter * sqrt(from_end * (1 - from_end))) /
               taper->peak;
    case WINDOW_CHEBWIN:
        return chebyshev(taper->parameter, n, taper->size) / taper->peak;
    case WINDOW_TUKEY:
        return 2 * from_end < taper->parameter ? pow(sin(M_PI * from_end / taper->parameter), 2)
                                               : 1;
    default:
        return cosine_sum(taper->kind, n, taper->size);
    }
}

double window_sinc(double x)
{
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

bool window_make(struct window *window, const struct fft_config *fft, bool alternates)
{
    size_t span = (size_t)config_frame_samples(fft);
    *window = (struct window){span, calloc(MAX(span, (size_t)fft->size), sizeof(float))};
    const struct taper taper = make_taper(fft->window, span);
    for (size_t n = 0; n < span && window->weights; n++) {
        double value = span > 1 ? taper_at(&taper, n) : 1;
        if (fft->taps > 1)
            value *= window_sinc((double)n / (double)fft->size - (double)fft->taps / 2);
        window->weights[n] = (float)(alternates && n % 2 ? -value : value);
        window->sum += value;
        window->sum_of_squares += value * value;
        window->energy += (double)window->weights[n] * window->weights[n];
    }
    return window->weights;
}
