#include "tools/bench/verify.h"

#include "analysis/window.h"
#include "base/clock.h"
#include "base/memory.h"
#include "tools/bench/one_channel.h"

#include <stdlib.h>

enum {
    CHECKED_BINS = 3
};

static const double tolerance = 1e-5, tuned_tolerance = 2e-4;

/* A row can be recomputed only if it is known which frames it lacks. So it must be complete, or,
 * when the benchmark itself drops packets, hold more than half of its frames. */
static bool is_checkable(const struct verifier *verifier, const struct row_desc *row_desc,
                         const uint8_t *row)
{
    for (unsigned signal = 0; signal < row_desc->layout.n_signals; signal++) {
        uint32_t frames = row_frames(&row_desc->layout, row)[signal];
        if (verifier->traffic->faults > 0 ? 2 * (uint64_t)frames <= row_desc->average
                                          : frames != row_desc->average)
            return false;
    }
    for (size_t i = 0; i < (size_t)row_desc->layout.n_signals * row_desc->layout.channels; i++)
        if (verifier->traffic->faults == 0 &&
            row_channel_frames(&row_desc->layout, row, 0)[i] != row_desc->average)
            return false;
    return verifier->traffic->faults == 0 || !atomic_load(&verifier->is_stopping);
}

void verifier_on_rows(struct verifier *verifier, const struct chunk *chunk)
{
    const struct row_desc *row_desc = chunk->row_desc;
    int64_t now_ns = clock_monotonic_ns();
    const uint8_t *row = chunk->reservation.rows + (chunk->n_rows - 1) * row_desc->layout.bytes;
    verifier->is_on_gpu = chunk->reservation.buffer->gpu_memory;
    if (verifier->is_on_gpu || now_ns - verifier->copied_ns < 200 * NS_PER_MS ||
        row_desc->segment.number ||
        (row_desc->layout.bins && !is_checkable(verifier, row_desc, row)) ||
        (row_desc->layout.iq_format.bits && !iq_excerpt_take(&verifier->excerpt, chunk)))
        return;
    if (!verifier->row_desc) {
        verifier->row_desc = row_desc_ref(row_desc);
        verifier->row = row_desc->layout.bins ? memory_new(row_desc->layout.bytes, 1) : NULL;
    }
    if (verifier->row)
        memcpy(verifier->row, row, row_desc->layout.bytes);
    verifier->copied_ns = now_ns;
}

/* Sums over the complete frames of one signal. Only the first and the last signal are checked. */
struct sums {
    double complex spectrum[CHECKED_BINS]; /* of the last frame */
    double power[CHECKED_BINS], squares[CHECKED_BINS], max_power[CHECKED_BINS],
        min_power[CHECKED_BINS], above[CHECKED_BINS];
    double energy, frames;
};

struct reference {
    const struct verifier *verifier;
    struct window window;
    size_t size;
    double complex *samples;   /* of one frame */
    double complex *twiddles;  /* [n]: e^(-2 pi i n / size) */
    double complex *folded;    /* one windowed frame, with its polyphase taps summed */
    size_t bins[CHECKED_BINS]; /* the checked bins, as indices into the row */
    unsigned signals[2];
    struct sums sums[2];
    /* These sums cover only the frames that are complete in both signals. */
    double complex cross[CHECKED_BINS];
    double paired[2][CHECKED_BINS], paired_frames;
};

/* Fills `folded` with the frame that starts at `first_sample`. Returns false if one of the frame's
 * packets was lost. */
static bool fold_frame(const struct reference *reference, unsigned signal, int64_t first_sample)
{
    const struct row_desc *row_desc = reference->verifier->row_desc;
    size_t size = reference->size, span = reference->window.span;
    double complex *samples = reference->samples, mean = 0;
    if (!sent_samples(reference->verifier->traffic, row_desc, signal, first_sample, span, samples))
        return false;
    for (size_t n = 0; n < span; n++)
        mean += samples[n] =
            row_desc->segment.signals[signal].inverted ? conj(samples[n]) : samples[n];
    mean = row_desc->output->fft.detrend == DETREND_CONSTANT ? mean / (double)span : 0;
    memset(reference->folded, 0, size * sizeof(*reference->folded));
    for (size_t n = 0; n < span; n += size)
        for (size_t at = 0; at < MIN(size, span); at++)
            reference->folded[at] += (samples[n + at] - mean) * reference->window.weights[n + at];
    return true;
}

/* In the one-sided spectrum of a real signal, every bin but DC and Nyquist counts twice. */
static double one_sided_factor(const struct row_desc *row_desc, size_t bin)
{
    bin += row_desc->first_bin;
    return !row_desc->segment.format.is_complex && bin > 0 &&
                   bin < (size_t)row_desc->output->fft.size / 2
               ? 2
               : 1;
}

static double signal_scale(const struct row_desc *row_desc, unsigned signal)
{
    return row_desc->power_scale * pow(10, row_desc_calibration_db(row_desc, signal) / 10);
}

static double squared(double complex x)
{
    return creal(x) * creal(x) + cimag(x) * cimag(x);
}

static double complex transform_bin(const struct reference *reference, unsigned signal, size_t bin)
{
    const struct row_desc *row_desc = reference->verifier->row_desc;
    size_t size = reference->size;
    bool is_complex = row_desc->segment.format.is_complex,
         is_mirrored = !is_complex && row_desc->segment.signals[signal].inverted;
    bin += row_desc->first_bin;
    size_t step = is_complex    ? (bin < size / 2 ? bin + size / 2 : bin - size / 2)
                  : is_mirrored ? size / 2 - bin
                                : bin;
    double complex sum = 0;
    for (size_t n = 0, at = 0; n < size; n++, at += at + step < size ? step : step - size)
        sum += reference->folded[n] * reference->twiddles[at];
    return is_mirrored ? conj(sum) : sum;
}

static void add_frame(struct reference *reference, int64_t first_sample)
{
    const struct row_desc *row_desc = reference->verifier->row_desc;
    size_t size = reference->size;
    double complex scaled[2][CHECKED_BINS];
    int n_complete = 0;
    for (int which = 0; which < (row_desc->layout.n_signals > 1 ? 2 : 1); which++) {
        unsigned signal = reference->signals[which];
        struct sums *sums = &reference->sums[which];
        if (!fold_frame(reference, signal, first_sample))
            continue;
        for (size_t n = 0; n < size; n++)
            sums->energy += (double)size * squared(reference->folded[n]);
        for (int i = 0; i < CHECKED_BINS; i++) {
            sums->spectrum[i] = transform_bin(reference, signal, reference->bins[i]);
            scaled[which][i] =
                sums->spectrum[i] * sqrt(signal_scale(row_desc, signal) *
                                         one_sided_factor(row_desc, reference->bins[i]));
            double power = squared(scaled[which][i]);
            sums->power[i] += power;
            sums->squares[i] += power * power;
            sums->max_power[i] = fmax(sums->max_power[i], power);
            sums->min_power[i] = sums->frames > 0 ? fmin(sums->min_power[i], power) : power;
            sums->above[i] += 10 * log10(power) > row_desc->output->threshold_db;
        }
        sums->frames++;
        n_complete++;
    }
    for (int i = 0; i < CHECKED_BINS && n_complete == 2; i++) {
        reference->cross[i] += scaled[0][i] * conj(scaled[1][i]);
        reference->paired[0][i] += squared(scaled[0][i]);
        reference->paired[1][i] += squared(scaled[1][i]);
    }
    reference->paired_frames += n_complete == 2;
}

/* Returns the reference value of checked bin `i`. `which` selects the first or the last signal, or
 * for `stokes` one of the four parameters. */
static double complex expected(const struct reference *reference, enum product product,
                               unsigned which, int i)
{
    const struct sums *sums = &reference->sums[which % 2];
    double frames = sums->frames, xx = reference->paired[0][i], yy = reference->paired[1][i];
    const double stokes[] = {xx + yy, xx - yy, 2 * creal(reference->cross[i]),
                             2 * cimag(reference->cross[i])};
    const double complex values[PRODUCTS] = {
        [PRODUCT_COMPLEX] = sums->spectrum[i],
        [PRODUCT_POWER] = sums->power[i] / frames,
        [PRODUCT_MAX] = sums->max_power[i],
        [PRODUCT_MIN] = sums->min_power[i],
        [PRODUCT_KURTOSIS] =
            (frames + 1) / (frames - 1) * (frames * sums->squares[i] / squared(sums->power[i]) - 1),
        [PRODUCT_OCCUPANCY] = sums->above[i] / frames,
        [PRODUCT_CROSS] = reference->cross[i] / reference->paired_frames,
        [PRODUCT_STOKES] = stokes[which] / reference->paired_frames,
    };
    return values[product];
}

static double complex value_at(const struct verifier *verifier, enum product product, size_t plane,
                               size_t bin)
{
    const struct row_layout *layout = &verifier->row_desc->layout;
    const float *values = row_values(layout, verifier->row, product);
    size_t at = plane * layout->bins + bin;
    if (product == PRODUCT_COMPLEX)
        return verifier->row_desc->complex_scale *
               (row_complex_part(layout, verifier->row, 2 * at) +
                row_complex_part(layout, verifier->row, 2 * at + 1) * I);
    return products[product].is_complex ? values[2 * at] + values[2 * at + 1] * I : values[at];
}

/* Returns by how much an integer of `complex` is further from the true part than rounding and
 * clipping explain. */
static double integer_error(const struct row_desc *row_desc, double value, double truth)
{
    double step = row_desc->complex_scale,
           limit = step * (ldexp(1, (int)row_desc->layout.complex_bits - 1) - 1);
    return fmax(0, fabs(value - fmax(-limit, fmin(truth, limit))) - step / 2);
}

/* Returns the largest error in one plane of a product (the bins of one signal, pair or Stokes
 * parameter). Errors in bins are relative to the plane's norm, as in the documented accuracy. */
static double plane_error(const struct reference *reference, enum product product, unsigned which,
                          size_t plane)
{
    const struct verifier *verifier = reference->verifier;
    const struct row_desc *row_desc = verifier->row_desc;
    double total = 0, squares = 0, error = 0;
    for (size_t bin = 0; bin < row_desc->layout.bins; bin++) {
        double complex value = value_at(verifier, product, plane, bin);
        total += product == PRODUCT_COMPLEX ? one_sided_factor(row_desc, bin) * squared(value)
                                            : creal(value);
        squares += squared(value);
    }
    bool is_integer = product == PRODUCT_COMPLEX && row_desc->layout.complex_bits;
    if (product <= PRODUCT_POWER && !is_integer && !config_has_band(row_desc->output) &&
        (!row_desc->channel_bins || row_desc->layout.bins == reference->size)) {
        const struct sums *sums = &reference->sums[which];
        double scale =
            product == PRODUCT_COMPLEX ? 1 : signal_scale(row_desc, (unsigned)plane) / sums->frames;
        error = fabs(total / (scale * sums->energy) - 1);
    }
    for (int i = 0; i < CHECKED_BINS; i++) {
        double complex value = value_at(verifier, product, plane, reference->bins[i]),
                       truth = expected(reference, product, which, i);
        double difference = is_integer ? hypot(integer_error(row_desc, creal(value), creal(truth)),
                                               integer_error(row_desc, cimag(value), cimag(truth)))
                                       : cabs(value - truth);
        error =
            isnan(difference) || isnan(error) ? INFINITY : fmax(error, difference / sqrt(squares));
    }
    return error;
}

static double product_error(const struct reference *reference, enum product product)
{
    const struct row_layout *layout = &reference->verifier->row_desc->layout;
    if (product == PRODUCT_CROSS)
        return plane_error(reference, product, 0, layout->n_signals - 2);
    double error = 0;
    bool is_stokes = product == PRODUCT_STOKES;
    for (unsigned which = 0; which < (is_stokes ? 4 : MIN(layout->n_signals, 2)); which++) {
        size_t plane = is_stokes ? which : reference->signals[which];
        if (!is_stokes &&
            reference->sums[which].frames != row_frames(layout, reference->verifier->row)[plane])
            return INFINITY;
        error = fmax(error, plane_error(reference, product, which, plane));
    }
    return error;
}

static int measure_spectra(const struct verifier *verifier, double *error, struct error *err)
{
    const struct row_desc *row_desc = verifier->row_desc;
    const struct fft_config *fft = &row_desc->output->fft;
    size_t size = (size_t)fft->size, bins = row_desc->layout.bins;
    struct reference reference = {verifier, .size = size,
                                  .bins = {MIN(1, bins - 1), bins / 3, bins - 1},
                                  .signals = {0, row_desc->layout.n_signals - 1}};
    if (!window_make(&reference.window, fft, false))
        return error_set(err, "no memory for the reference");
    reference.twiddles = memory_new(size, sizeof(*reference.twiddles));
    reference.samples = memory_new(reference.window.span, sizeof(*reference.samples));
    reference.folded = memory_new(size, sizeof(*reference.folded));
    for (size_t n = 0; n < size; n++)
        reference.twiddles[n] = cexp(-2 * M_PI * I * ((double)n / (double)size));

    int64_t first = grid_count(&row_desc->grid, ((const struct row_head *)verifier->row)->sample);
    for (int64_t frame = first; frame < first + (int64_t)row_desc->average; frame++)
        add_frame(&reference, grid_offset(&row_desc->grid, frame));
    for (enum product product = 0; product < PRODUCTS; product++)
        if (row_desc->layout.products & PRODUCT_BIT(product) && product != PRODUCT_IQ)
            *error = fmax(*error, product_error(&reference, product));
    free(reference.twiddles);
    free(reference.folded);
    free(reference.samples);
    free(reference.window.weights);
    return 0;
}

/* Checks the first channel, the last and one between, as far as enough of their frames arrived. */
static int measure_channels(const struct verifier *verifier, double *error, struct error *err)
{
    unsigned count = verifier->row_desc->layout.channels;
    const unsigned checked[] = {0, count / 3, count - 1};
    int rc = 0;
    for (size_t i = 0; i < COUNT_OF(checked) && rc == 0; i++) {
        struct verifier single = {verifier->traffic};
        single.row_desc =
            one_channel_take(verifier->row_desc, verifier->row, checked[i], &single.row);
        if (verifier->traffic->faults == 0 || is_checkable(&single, single.row_desc, single.row))
            rc = measure_spectra(&single, error, err);
        verifier_free(&single);
    }
    return rc;
}

int verifier_check(const struct verifier *verifier, double *error, struct error *err)
{
    const struct row_desc *row_desc = verifier->row_desc;
    if (!row_desc)
        return error_set(err, "the run made no whole row to check; raise --duration, or lower "
                              "--faults or the frame's length");
    *error = row_desc->layout.iq_format.bits
                 ? iq_excerpt_error(&verifier->excerpt, verifier->traffic, row_desc)
                 : 0;
    if (verifier->row &&
        (row_desc->layout.channels ? measure_channels : measure_spectra)(verifier, error, err) < 0)
        return -1;
    return *error <= (row_desc->decimation > 1 ? tuned_tolerance : tolerance)
               ? 0
               : error_set(err, "a %s is wrong, by %.3g of its norm",
                           verifier->row ? "spectrum" : "sample", *error);
}

void verifier_free(struct verifier *verifier)
{
    row_desc_unref(verifier->row_desc);
    free(verifier->row);
}
