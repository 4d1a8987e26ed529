#include "bench/witness.h"

#include "base/clock.h"
#include "base/memory.h"
#include "engine/sample.h"
#include "pipeline/window.h"

#include <complex.h>
#include <stdlib.h>

enum {
    BINS = 3
};

static const double tolerance = 1e-5;

/* A row can be worked out again only if what it lacks is known. */
static bool is_checkable(const struct witness *witness, const struct series *series,
                         const uint8_t *row)
{
    for (unsigned signal = 0; signal < series->layout.n_signals; signal++) {
        uint32_t frames = row_frames(&series->layout, row)[signal];
        if (witness->traffic->faults > 0 ? 2 * (uint64_t)frames <= series->average
                                         : frames != series->average)
            return false;
    }
    return series->segment.number == 0 &&
           (witness->traffic->faults == 0 || !atomic_load(&witness->has_left));
}

void witness_see(void *user, const struct series *series, const uint8_t *rows, size_t n_rows)
{
    struct witness *witness = user;
    int64_t now_ns = clock_monotonic_ns();
    const uint8_t *row = rows + (n_rows - 1) * series->layout.bytes;
    if (now_ns - witness->taken_ns < 200 * NS_PER_MS || !is_checkable(witness, series, row))
        return;
    if (!witness->series) {
        witness->series = series_ref(series);
        witness->row = memory_new(series->layout.bytes, 1);
    }
    memcpy(witness->row, row, series->layout.bytes);
    witness->taken_ns = now_ns;
}

struct reference {
    const struct witness *witness;
    struct signal_info signal;
    struct window window;
    double complex *turns; /* [n]: e^(-2 pi i n / size) */
    size_t bins[BINS];     /* as in the row */

    /* Summed over the frames that are whole. `spectrum` is the last one's. */
    double complex spectrum[BINS];
    double power[BINS], energy, frames;
};

static double complex read_sample(const struct input_config *input, const uint8_t *payload,
                                  uint64_t n, unsigned turn)
{
    const struct sample_layout layout = {input->format, (uint32_t)input->interleave,
                                         (uint32_t)input->interleave_run};
    uint64_t index = sample_index(&layout, n, turn);
    struct format format = input->format;
    if (!format.is_complex)
        return sample_value(format, sample_code(format, payload, UINT64_MAX, index));
    double re =
        sample_value(format, sample_code(format, payload, UINT64_MAX, 2 * index + input->swap_iq));
    double im =
        sample_value(format, sample_code(format, payload, UINT64_MAX, 2 * index + !input->swap_iq));
    return re + (input->inverted ? -im : im) * I;
}

static void add_frame(struct reference *reference, uint64_t first_sample)
{
    const struct traffic *traffic = reference->witness->traffic;
    const struct waveform_request *sent = &traffic->schedule->signal;
    size_t size = reference->window.size, steps[BINS], at[BINS] = {0};
    bool is_mirrored = !sent->input->format.is_complex && sent->input->inverted;
    for (int i = 0; i < BINS; i++)
        steps[i] = sent->input->format.is_complex ? (reference->bins[i] + size / 2) % size
                   : is_mirrored                  ? size / 2 - reference->bins[i]
                                                  : reference->bins[i];

    double complex sums[BINS] = {0};
    double energy = 0;
    for (size_t n = 0; n < size;) {
        uint64_t index = (first_sample + n) / sent->packet_samples,
                 offset = (first_sample + n) % sent->packet_samples;
        const uint8_t *payload =
            traffic_payload(traffic, index * sent->n_lanes + reference->signal.lane);
        if (!payload)
            return;
        for (; n < size && offset < sent->packet_samples; n++, offset++) {
            double complex x = read_sample(sent->input, payload, offset, reference->signal.turn) *
                               reference->window.weights[n];
            energy += creal(x) * creal(x) + cimag(x) * cimag(x);
            for (int i = 0; i < BINS; i++) {
                sums[i] += x * reference->turns[at[i]];
                at[i] += at[i] + steps[i] < size ? steps[i] : steps[i] - size;
            }
        }
    }
    for (int i = 0; i < BINS; i++) {
        reference->spectrum[i] = is_mirrored ? conj(sums[i]) : sums[i];
        reference->power[i] += creal(sums[i] * conj(sums[i]));
    }
    reference->energy += energy * (double)size;
    reference->frames++;
}

static double mirror_factor(const struct series *series, size_t bin)
{
    return !series->segment.format.is_complex && bin > 0 && bin + 1 < series->layout.bins ? 2 : 1;
}

/* Errors in bins are relative to the row's norm, as the promise is. */
static double compare(const struct reference *reference, unsigned signal)
{
    const struct series *series = reference->witness->series;
    const struct row_layout *layout = &series->layout;
    const uint8_t *row = reference->witness->row;
    bool is_complex = layout->products & PRODUCT_BIT(PRODUCT_COMPLEX);
    const float *power = row_values(layout, row, PRODUCT_POWER) + (size_t)signal * layout->bins;
    const float complex *x = (const float complex *)row_values(layout, row, PRODUCT_COMPLEX) +
                             (size_t)signal * layout->bins;
    double scale = is_complex
                       ? 1
                       : series->power_scale * pow(10, series_calibration_db(series, signal) / 10) /
                             reference->frames;

    double total = 0, squares = 0;
    for (size_t bin = 0; bin < layout->bins; bin++) {
        double magnitude = is_complex ? cabsf(x[bin]) : power[bin];
        total += is_complex ? mirror_factor(series, bin) * magnitude * magnitude : magnitude;
        squares += magnitude * magnitude;
    }
    double error = fabs(total / (scale * reference->energy) - 1);
    for (int i = 0; i < BINS; i++) {
        size_t bin = reference->bins[i];
        double off =
            is_complex
                ? cabs(x[bin] - reference->spectrum[i])
                : fabs(power[bin] - scale * mirror_factor(series, bin) * reference->power[i]);
        error = off / sqrt(squares) > error ? off / sqrt(squares) : error;
    }
    return reference->frames == row_frames(layout, row)[signal] && !isnan(error) ? error : INFINITY;
}

static double judge_signal(struct reference reference, unsigned signal)
{
    const struct series *series = reference.witness->series;
    uint64_t first = (uint64_t)((const struct row_head *)reference.witness->row)->sample;
    reference.signal = series->segment.signals[signal];
    for (uint64_t frame = 0; frame < series->average; frame++)
        add_frame(&reference, first + frame * (uint64_t)series->hop);
    return compare(&reference, signal);
}

int witness_judge(const struct witness *witness, double *error, struct error *err)
{
    const struct series *series = witness->series;
    if (!series)
        return error_set(err, "the run made no whole row to check; raise --duration");
    const struct fft_config *fft = &series->config->fft;
    size_t size = (size_t)fft->size, bins = series->layout.bins;
    struct reference reference = {.witness = witness, .bins = {1, bins / 3, bins - 1}};
    if (!window_make(&reference.window, (enum window_kind)fft->window, size,
                     format_scale(series->segment.format), false, false))
        return error_set(err, "no memory for the reference");
    reference.turns = memory_new(size, sizeof(*reference.turns));
    for (size_t n = 0; n < size; n++)
        reference.turns[n] = cexp(-2 * M_PI * I * ((double)n / (double)size));

    *error = judge_signal(reference, 0);
    if (series->layout.n_signals > 1)
        *error = fmax(*error, judge_signal(reference, series->layout.n_signals - 1));
    free(reference.turns);
    window_free(&reference.window);
    return *error <= tolerance ? 0
                               : error_set(err, "a spectrum is wrong, by %.3g of its norm", *error);
}

void witness_free(struct witness *witness)
{
    series_unref(witness->series);
    free(witness->row);
}
