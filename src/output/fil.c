/* fil.c: the .fil output, a SIGPROC filterbank of power summed over signals, or of
 * Stokes parameters, in descending frequency.
 *
 * The format has no per-row times, so no row may be left out: gap_filler.h fills those that are
 * empty or were dropped. */

#include "base/log.h"
#include "base/memory.h"
#include "output/fil_header.h"
#include "output/gap_filler.h"
#include "output/quantiser.h"
#include "output/sidecar.h"

#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_BYTES = 1 << 20,
    /* Keeps the sidecar of a very long, lossy file within bounds. */
    MAX_LISTED_ROWS = 1 << 20,
    /* 8-bit output is scaled to fit the first second of rows, within these limits. */
    MAX_FITTED_ROWS = 256,
    MAX_FITTED_BYTES = 64 << 20,
};

static const double min_clipped_s = 0.1;

/* What holds from one file of a segment to the next, so that the files join without a step. */
struct levels_kept {
    uint32_t segment;
    bool is_outdated;
    struct gap_filler filler;
    struct quantiser quantiser;
};

struct fil {
    size_t bins, channels; /* of one parameter, and of all */
    float *sum;            /* of the row at hand */
    int64_t next_sample;

    /* Rows as the file holds them, but floats while they wait for an 8-bit scaling. */
    float *buffer;
    size_t buffered, capacity; /* in rows */
    uint64_t written;          /* rows in the file */
    uint64_t *filled, n_filled;

    bool is_8_bit;
    uint64_t clipped;
};

/* With real input, the bin at the baseband Nyquist frequency is left out, unless it is the only
 * bin. */
static bool has_nyquist_bin(const struct row_desc *row_desc)
{
    unsigned nyquist =
        row_desc->segment.signals->inverted ? 0 : (unsigned)row_desc->output->fft.size / 2;
    return !row_desc->segment.format.is_complex && row_desc->layout.bins > 1 &&
           nyquist - row_desc->first_bin < row_desc->layout.bins;
}

/* Returns the lowest bin of a row that is written to the file. */
static unsigned lowest_bin(const struct row_desc *row_desc)
{
    return has_nyquist_bin(row_desc) && row_desc->segment.signals->inverted;
}

static double lowest_frequency_hz(const struct row_desc *row_desc)
{
    return row_desc_first_frequency_hz(row_desc, 0) +
           lowest_bin(row_desc) * row_desc_bin_width_hz(row_desc);
}

static size_t fil_row_bytes(const struct output_config *output, const struct row_layout *layout)
{
    return (output->fil.bits == 8 ? 1 : sizeof(float)) * layout->bins * fil_header_planes(layout);
}

static int fil_check(const struct config *config, const struct output_config *output,
                     struct error *err)
{
    bool is_stokes = output->products == PRODUCT_BIT(PRODUCT_STOKES);
    if (output->products != PRODUCT_BIT(PRODUCT_POWER) && !is_stokes)
        return config_refuse(
            config, &output->products, err,
            "%s is a filterbank, which holds only power, or only stokes; use .npy for the rest",
            output->path);
    if (is_stokes && output->fil.bits == 8)
        return config_refuse(
            config, &output->fil.bits, err,
            "bytes that are scaled channel by channel would not keep the polarisation; use 32");
    if (config->input.record_samples)
        return config_refuse(config, &config->input.record_samples, err,
                             "%s is a filterbank, whose rows have no time between them; use .npy",
                             output->path);
    const struct number_list *frequency =
        output->tune.frequency.count ? &output->tune.frequency : &config->input.frequency;
    bool sums_all = (!output->signals.count || output->tune.frequency.count) &&
                    !strstr(output->path, SIGNAL_FIELD);
    for (size_t i = 1; i < frequency->count && sums_all; i++)
        if (frequency->items[i] != frequency->items[0])
            return config_refuse(
                config, frequency, err,
                "%s sums the signals, so they must share a frequency; put " SIGNAL_FIELD
                " into the name for a file each",
                output->path);
    return fil_header_check(config, &output->fil, err);
}

static int fil_open(void **priv, const struct output_config *output, struct error *err)
{
    *priv = memory_new(1, sizeof(struct levels_kept));
    return 0;
}

static void forget_levels(struct levels_kept *kept)
{
    gap_filler_free(&kept->filler);
    quantiser_free(&kept->quantiser);
}

static void fil_close(void *priv)
{
    forget_levels(priv);
    free(priv);
}

static int check_frequencies(const struct output_file *file, struct error *err)
{
    const struct segment *segment = &file->row_desc->segment;
    if (segment->n_signals > 1 && segment->may_be_sub_bands)
        return error_set(err,
                         "%s sums the signals, but these %u may be different sub-bands; set "
                         "input.frequency if they share one, put " SIGNAL_FIELD
                         " into the name, or choose with the output's signals or input.signals",
                         file->path, segment->n_signals);
    for (unsigned signal = 1; signal < segment->n_signals; signal++)
        if (segment->signals[signal].frequency_hz != segment->signals[0].frequency_hz)
            return error_set(
                err,
                "%s sums the signals, but their frequencies differ; put " SIGNAL_FIELD
                " into the name, choose with the output's signals or input.signals, or write .npy",
                file->path);
    return 0;
}

static int fil_begin(struct output_file *file, struct error *err)
{
    const struct row_desc *row_desc = file->row_desc;
    struct levels_kept *kept = file->priv;
    struct fil *fil = memory_new(1, sizeof(*fil));
    file->state = fil;
    fil->bins = row_desc->layout.bins - has_nyquist_bin(row_desc);
    fil->channels = fil->bins * fil_header_planes(&row_desc->layout);
    size_t row_bytes = sizeof(float) * fil->channels,
           fitted = (size_t)fmin(MAX_FITTED_ROWS, 1 / row_desc_row_seconds(row_desc));
    fil->is_8_bit = row_desc->output->fil.bits == 8;
    fil->capacity = MAX(1, fil->is_8_bit ? MIN(fitted, MAX_FITTED_BYTES / row_bytes)
                                         : BUFFER_BYTES / row_bytes);
    fil->sum = memory_new(fil->channels, sizeof(float));
    fil->buffer = memory_new(fil->capacity * fil->channels, sizeof(float));
    fil->next_sample = file->first.sample;
    if (!kept->filler.channels || kept->segment != row_desc->segment.number || kept->is_outdated) {
        forget_levels(kept);
        *kept = (struct levels_kept){row_desc->segment.number};
        /* A slice leaves its empty channels to `join`, which knows the rows before them. */
        gap_filler_init(&kept->filler, fil->channels, row_desc_row_seconds(row_desc),
                        row_desc->layout.channels && !row_desc->config->slice.count);
    }
    if (check_frequencies(file, err) < 0)
        return -1;
    return fil_header_write(file, fil->bins,
                            lowest_frequency_hz(row_desc) +
                                (double)(fil->bins - 1) * row_desc_bin_width_hz(row_desc),
                            err);
}

static bool awaits_scaling(const struct output_file *file)
{
    const struct fil *fil = file->state;
    const struct levels_kept *kept = file->priv;
    return fil->is_8_bit && !kept->quantiser.scales;
}

/* Stores a row as the buffer's row of bytes `index`. A burst may clip a few rows, but once the
 * level has left the range for as long as a fit takes, the file ends. */
static void quantise(struct output_file *file, const float *row, size_t index)
{
    struct fil *fil = file->state;
    struct levels_kept *kept = file->priv;
    fil->clipped +=
        quantiser_apply(&kept->quantiser, row, (uint8_t *)fil->buffer + index * fil->channels);
    uint64_t rows = kept->quantiser.clipped_rows;
    if (rows >= MAX(fil->capacity, 2) &&
        (double)rows * row_desc_row_seconds(file->row_desc) >= min_clipped_s && !file->is_full) {
        log_repeating(LEVEL_INFO,
                      "the level has left the range of the bytes in %s, so a new file begins",
                      file->path);
        file->is_full = kept->is_outdated = true;
    }
}

static int flush(struct output_file *file, struct error *err)
{
    struct fil *fil = file->state;
    struct levels_kept *kept = file->priv;
    size_t count = fil->buffered;
    fil->buffered = 0;
    if (count && awaits_scaling(file)) {
        quantiser_fit(&kept->quantiser, fil->buffer, count, fil->channels,
                      (double)file->row_desc->average * file->row_desc->layout.n_signals);
        for (size_t i = 0; i < count; i++)
            quantise(file, fil->buffer + i * fil->channels, i);
        /* 8-bit values are useless without their scaling, so write the sidecar first. */
        if (sidecar_write(file, &output_fil, false, err) < 0)
            return -1;
    }
    size_t written = output_append(file, fil->buffer,
                                   (fil->is_8_bit ? 1 : sizeof(float)) * fil->channels, count, err);
    fil->written += written;
    return written == count ? 0 : -1;
}

static bool is_silent(const float *row, size_t channels)
{
    for (size_t channel = 0; channel < channels; channel++)
        if (row[channel] != 0)
            return false;
    return true;
}

static int put_row(void *user, const float *row, bool is_filled, struct error *err)
{
    struct output_file *file = user;
    struct fil *fil = file->state;
    if (is_filled && fil->n_filled < MAX_LISTED_ROWS) {
        fil->filled = memory_grow(fil->filled, fil->n_filled, sizeof(uint64_t));
        fil->filled[fil->n_filled] = fil->written + fil->buffered;
    }
    fil->n_filled += is_filled;
    /* Leading rows of zeros say nothing about the levels, so keep them out of the fit. A float 0 is
     * all zero bytes, so the row can be written as the 8-bit one. */
    if (awaits_scaling(file) && !fil->buffered && is_silent(row, fil->channels)) {
        size_t written = output_append(file, row, fil->channels, 1, err);
        fil->written += written;
        return written ? 0 : -1;
    }
    if (fil->is_8_bit && !awaits_scaling(file))
        quantise(file, row, fil->buffered);
    else
        memcpy(fil->buffer + fil->buffered * fil->channels, row, sizeof(float) * fil->channels);
    return ++fil->buffered == fil->capacity ? flush(file, err) : 0;
}

static bool copy_stokes(struct fil *fil, const struct row_desc *row_desc, const uint8_t *row)
{
    const struct row_layout *layout = &row_desc->layout;
    const float *values = row_values(layout, row, PRODUCT_STOKES) + lowest_bin(row_desc);
    for (size_t plane = 0; plane < fil->channels / fil->bins; plane++)
        for (size_t bin = 0; bin < fil->bins; bin++)
            fil->sum[plane * fil->bins + bin] = values[plane * layout->bins + fil->bins - 1 - bin];
    return *(const uint32_t *)(row + layout->pair_frames_at);
}

/* Each bin is scaled up for the signals that lack its channel, and is NaN if all do. */
static bool sum_channels(struct fil *fil, const struct row_desc *row_desc, const uint8_t *row)
{
    const struct row_layout *layout = &row_desc->layout;
    const float *power = row_values(layout, row, PRODUCT_POWER);
    bool has_any = false;
    for (size_t bin = 0; bin < fil->bins; bin++) {
        float sum = 0, live = 0;
        for (const float *value = power + bin; value < power + layout->n_signals * fil->bins;
             value += fil->bins) {
            sum += isnan(*value) ? 0 : *value;
            live += isnan(*value) ? 0.0F : 1.0F;
        }
        fil->sum[fil->bins - 1 - bin] = live > 0 ? sum * ((float)layout->n_signals / live) : NAN;
        has_any |= live > 0;
    }
    return has_any;
}

/* Sums the row's signals into `sum`. Returns false, changing nothing, if the row is empty. */
static bool sum_signals(struct fil *fil, const struct row_desc *row_desc, const uint8_t *row)
{
    const struct row_layout *layout = &row_desc->layout;
    const uint32_t *frames = row_frames(layout, row);
    unsigned live = 0;
    for (unsigned signal = 0; signal < layout->n_signals; signal++)
        live += frames[signal] > 0;
    if (!live)
        return false;

    memset(fil->sum, 0, sizeof(float) * fil->channels);
    float scale = (float)layout->n_signals / (float)live;
    for (size_t signal = 0; signal < layout->n_signals; signal++) {
        const float *power =
            row_values(layout, row, PRODUCT_POWER) + signal * layout->bins + lowest_bin(row_desc);
        for (size_t channel = 0; channel < fil->channels && frames[signal]; channel++)
            fil->sum[channel] += scale * power[fil->channels - 1 - channel];
    }
    return true;
}

static int add_row(struct output_file *file, const uint8_t *row, struct error *err)
{
    struct fil *fil = file->state;
    struct gap_filler *filler = &((struct levels_kept *)file->priv)->filler;
    const struct gap_sink sink = {put_row, file};
    int64_t step = row_desc_step(file->row_desc);
    for (; fil->next_sample < ((const struct row_head *)row)->sample; fil->next_sample += step)
        if (gap_filler_add(filler, NULL, sink, err) < 0)
            return -1;
    fil->next_sample += step;
    bool has_frames = fil->channels > fil->bins         ? copy_stokes(fil, file->row_desc, row)
                      : file->row_desc->layout.channels ? sum_channels(fil, file->row_desc, row)
                                                        : sum_signals(fil, file->row_desc, row);
    return gap_filler_add(filler, has_frames ? fil->sum : NULL, sink, err);
}

static int fil_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                     struct error *err)
{
    struct fil *fil = file->state;
    const struct row_desc *row_desc = file->row_desc;
    int rc = 0;
    size_t taken = 0;
    while (taken < n_rows && rc == 0 && !file->is_full)
        rc = add_row(file, rows + taken++ * row_desc->layout.bytes, err);
    if (rc == 0 && (awaits_scaling(file) || flush(file, err) == 0)) {
        file->rows += taken;
        return 0;
    }
    int64_t first = ((const struct row_head *)rows)->sample - file->first.sample;
    uint64_t before = (uint64_t)(first / row_desc_step(row_desc));
    file->rows += fil->written - MIN(before, fil->written);
    gap_filler_discard(&((struct levels_kept *)file->priv)->filler);
    fil->buffered = 0;
    return -1;
}

static int fil_end(struct output_file *file, struct error *err)
{
    struct levels_kept *kept = file->priv;
    return gap_filler_flush(&kept->filler, (struct gap_sink){put_row, file}, err) < 0
               ? -1
               : flush(file, err);
}

static void fil_describe(const struct output_file *file, json_t *sidecar)
{
    const struct fil *fil = file->state;
    json_t *filled = json_array(), *lowest = json_array();
    for (uint64_t i = 0; i < MIN(fil->n_filled, MAX_LISTED_ROWS); i++)
        if (fil->filled[i] < fil->written)
            json_array_append_new(filled, json_integer((json_int_t)fil->filled[i]));
    for (unsigned signal = 0; signal < file->row_desc->layout.n_signals; signal++)
        json_array_append_new(lowest, json_real(lowest_frequency_hz(file->row_desc)));
    json_object_update_new(
        sidecar, json_pack("{so sI sI so sb}", "first_frequency_hz", lowest, "bins",
                           (json_int_t)fil->bins, "rows", (json_int_t)fil->written, "repeated_rows",
                           filled, "repeated_rows_complete", fil->n_filled <= MAX_LISTED_ROWS));
    if (fil->channels > fil->bins)
        json_object_set_new(sidecar, "nifs",
                            json_integer(fil_header_planes(&file->row_desc->layout)));
    if (!fil->is_8_bit)
        return;
    quantiser_describe(&((const struct levels_kept *)file->priv)->quantiser, sidecar);
    json_object_set_new(sidecar, "clipped_values", json_integer((json_int_t)fil->clipped));
}

static void fil_release(struct output_file *file)
{
    struct fil *fil = file->state;
    free(fil->sum);
    free(fil->buffer);
    free(fil->filled);
    free(fil);
}

const struct output_ops output_fil = {
    .suffix = ".fil",
    .row_bytes = fil_row_bytes,
    .check = fil_check,
    .open = fil_open,
    .close = fil_close,
    .begin = fil_begin,
    .write = fil_write,
    .end = fil_end,
    .describe = fil_describe,
    .release = fil_release,
};
