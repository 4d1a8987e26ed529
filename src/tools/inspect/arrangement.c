#include "tools/inspect/arrangement.h"

#include "base/memory.h"
#include "engine/sample.h"

#include <math.h>
#include <stdlib.h>

enum {
    JUDGED_NUMBERS = 1 << 17,
    WHOLE_SHARE = 0, /* as a run: each signal has one stretch of the payload */
};

/* The likelier come first. */
static const struct {
    bool is_complex;
    uint32_t interleave, run, iq_run;
} candidates[] = {
    {true, 1, 1, 1},
    {false, 1, 1, 1},
    {true, 2, 1, 1},
    {false, 2, 1, 1},
    {true, 1, 1, 2},
    {true, 4, 1, 1},
    {false, 4, 1, 1},
    {true, 4, 1, 4},
    {true, 1, 1, 4},
    {true, 3, 1, 1},
    {false, 3, 1, 1},
    {true, 8, 1, 1},
    {false, 8, 1, 1},
    {true, 2, WHOLE_SHARE, 1},
    {false, 2, WHOLE_SHARE, 1},
    {true, 4, WHOLE_SHARE, 1},
    {false, 4, WHOLE_SHARE, 1},
};

static size_t count_samples(struct payloads payloads, const struct sample_layout *layout)
{
    return 8 * payloads.bytes / format_sample_bits(layout->format) / layout->interleave;
}

/* Of the even and the odd numbers. An offset of I and Q is no sign of any arrangement. */
static void find_means(struct payloads payloads, struct format format, double means[2])
{
    size_t numbers = 8 * payloads.bytes / format.bits,
           count = MIN(payloads.count, JUDGED_NUMBERS / numbers + 1);
    for (size_t i = 0; i < count; i++)
        for (size_t n = 0; n < numbers; n++)
            means[n % 2] += 2 * words_read(format, payloads.items[i], 0, (int64_t)n) /
                            (double)(count * numbers);
}

/* Returns the mean logarithm of the variance that is left in a number, or without `predicts` of
 * all. */
static double measure(struct payloads payloads, const struct sample_layout *layout,
                      const double means[2], bool predicts)
{
    size_t count = count_samples(payloads, layout),
           numbers = 8 * payloads.bytes / layout->format.bits;
    unsigned parts = layout->format.is_complex ? 2 : 1,
             budget = numbers >= 4UL * MAX_ORDER   ? MAX_ORDER
                      : numbers >= 2UL * MAX_ORDER ? MAX_ORDER / 2
                                                   : MAX_ORDER / 6;
    double complex *stretch = memory_new(count, sizeof(*stretch));
    double sum = 0;
    for (uint32_t signal = 0; signal < layout->interleave; signal++) {
        struct predictor predictor = {predicts ? budget / parts / layout->interleave : 0};
        for (size_t i = 0; i < payloads.count && i * numbers < JUDGED_NUMBERS; i++) {
            for (size_t n = 0; n < count; n++) {
                uint64_t index = sample_index(layout, n, signal);
                stretch[n] = 0;
                for (unsigned part = 0; part < parts; part++) {
                    int64_t at = (int64_t)sample_component(layout, index, part);
                    stretch[n] +=
                        (words_read(layout->format, payloads.items[i], 0, at) - means[at % 2]) *
                        (part ? I : 1);
                }
            }
            predictor_add(&predictor, stretch, count);
        }
        sum += log(predictor_solve(&predictor) / parts + 1e-30);
    }
    free(stretch);
    return sum / layout->interleave;
}

static unsigned count_idle_bits(struct payloads payloads, struct format format)
{
    size_t numbers = 8 * payloads.bytes / format.bits;
    double peak = 1;
    for (size_t i = 0; i < payloads.count && i * numbers < JUDGED_NUMBERS; i++)
        for (size_t n = 0; n < numbers; n++)
            peak = fmax(peak, fabs(words_read(format, payloads.items[i], 0, (int64_t)n) + 0.5));
    return format.kind == NUMBER_FLOAT ? 0 : (unsigned)fmax(0, -log2(peak * format_scale(format)));
}

/* Gives candidate `index` the keys that are set. Returns false if the payload holds no whole number
 * of its periods. */
static bool make_layout(struct sample_layout *layout, size_t index, struct payloads payloads,
                        const struct config *config)
{
    const struct input_config *input = &config->input;
    layout->format.is_complex =
        input->format.bits ? input->format.is_complex : candidates[index].is_complex;
    layout->interleave = config_is_set(config, &input->interleave) ? (uint32_t)input->interleave
                                                                   : candidates[index].interleave;
    layout->run = config_is_set(config, &input->interleave_run) ? (uint32_t)input->interleave_run
                                                                : candidates[index].run;
    layout->iq_run = !layout->format.is_complex ? 1
                     : input->iq_run            ? (uint32_t)input->iq_run
                                                : candidates[index].iq_run;
    size_t samples = count_samples(payloads, layout);
    layout->run = layout->interleave == 1      ? 1
                  : layout->run == WHOLE_SHARE ? (uint32_t)samples
                                               : layout->run;
    return samples >= 4 &&
           samples * layout->interleave * format_sample_bits(layout->format) ==
               8 * payloads.bytes &&
           samples % sample_layout_period(layout) == 0;
}

struct arrangement arrangement_guess(struct payloads payloads, struct format format,
                                     const struct config *config, int64_t step)
{
    struct arrangement best = {{format}, .idle_bits = count_idle_bits(payloads, format)};
    make_layout(&best.layout, 0, payloads, config);
    double means[2] = {0};
    find_means(payloads, format, means);
    double white = measure(payloads, &(struct sample_layout){format, 1, 1}, means, false);
    /* Chance gives this much, and so do the small faults of a real I/Q receiver. */
    double numbers =
        fmin(8.0 * (double)(payloads.bytes * payloads.count) / format.bits, JUDGED_NUMBERS);
    double chance = 100 / numbers, fault = 0.004, least = INFINITY,
           by_domain[2] = {INFINITY, INFINITY};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        struct sample_layout layout = {format};
        if (!make_layout(&layout, i, payloads, config))
            continue;
        double left = measure(payloads, &layout, means, true);
        by_domain[layout.format.is_complex] = fmin(by_domain[layout.format.is_complex], left);
        bool is_plain = layout.interleave == 1 && layout.iq_run == 1;
        bool is_counted =
            step == (int64_t)count_samples(payloads, &layout) && step != (int64_t)payloads.bytes;
        /* Noise is likelier complex. A tone that fits both ways lies in the middle of a real band,
         * but at the very edge of a complex one. */
        bool is_likelier = layout.format.is_complex == (left > white - fault - 2 * chance);
        double doubt = is_likelier ? 0 : layout.format.is_complex ? chance / 4 : chance;
        left += is_counted ? -chance : doubt + (is_plain ? 0 : fault + chance);
        best.layout = left < least - chance / 100 ? layout : best.layout;
        least = fmin(least, left);
    }
    best.is_domain_known = fabs(by_domain[0] - by_domain[1]) > fault + chance;
    return best;
}
