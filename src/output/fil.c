/* fil.c: the .fil output, a SIGPROC filterbank of power summed over signals, in descending
 * frequency.
 *
 * The format has no per-row times, so no row may be left out. An empty or dropped row is replaced
 * by a repeat of the last good row. Rows before the first good row are copies of that first one. */

#include "base/log.h"
#include "base/memory.h"
#include "output/fil_header.h"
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

struct fil {
    size_t channels;
    float *good; /* the last good row */
    bool has_good;
    uint64_t pending_repeats; /* empty or dropped rows not yet written as repeats of `good` */
    int64_t next_sample;

    float *buffer;
    size_t buffered, capacity; /* in rows */
    uint64_t written;          /* rows in the file */
    uint64_t *repeated, n_repeated;

    bool is_8_bit;
    struct quantiser quantiser;
};

/* With real input, the bin at the baseband Nyquist frequency is left out, unless it is the only
 * bin. */
static bool has_nyquist_bin(const struct row_desc *row_desc)
{
    unsigned nyquist = row_desc->segment.inverted ? 0 : (unsigned)row_desc->config->fft.size / 2;
    return !row_desc->segment.format.is_complex && row_desc->layout.bins > 1 &&
           nyquist - row_desc->first_bin < row_desc->layout.bins;
}

/* Returns the lowest bin of a row that is written to the file. */
static unsigned lowest_bin(const struct row_desc *row_desc)
{
    return has_nyquist_bin(row_desc) && row_desc->segment.inverted;
}

static double lowest_frequency_hz(const struct row_desc *row_desc)
{
    return row_desc_first_frequency_hz(row_desc, 0) +
           lowest_bin(row_desc) * row_desc_bin_width_hz(row_desc);
}

static size_t fil_row_bytes(const struct output_config *output, const struct row_layout *layout)
{
    return (output->fil.bits == 8 ? 1 : sizeof(float)) * layout->bins;
}

static int fil_check(const struct config *config, const struct output_config *output,
                     struct error *err)
{
    if (output->products != PRODUCT_BIT(PRODUCT_POWER))
        return config_refuse(config, &output->products, err,
                             "%s is a filterbank, which holds only power; use .npy for the rest",
                             output->path);
    const struct number_list *frequency = &config->input.frequency;
    for (size_t i = 1; i < frequency->count; i++)
        if (frequency->items[i] != frequency->items[0])
            return config_refuse(config, frequency, err,
                                 "%s sums the signals, so they must share a frequency",
                                 output->path);
    return fil_header_check(config, &output->fil, err);
}

static int fil_begin(struct output_file *file, struct error *err)
{
    const struct row_desc *row_desc = file->row_desc;
    struct fil *fil = memory_new(1, sizeof(*fil));
    file->state = fil;
    fil->channels = row_desc->layout.bins - has_nyquist_bin(row_desc);
    size_t row_bytes = sizeof(float) * fil->channels,
           fitted = (size_t)fmin(MAX_FITTED_ROWS, 1 / row_desc_row_seconds(row_desc));
    fil->is_8_bit = row_desc->output->fil.bits == 8;
    fil->capacity = MAX(1, fil->is_8_bit ? MIN(fitted, MAX_FITTED_BYTES / row_bytes)
                                         : BUFFER_BYTES / row_bytes);
    fil->good = memory_new(fil->channels, sizeof(float));
    fil->buffer = memory_new(fil->capacity * fil->channels, sizeof(float));
    fil->next_sample = file->first.sample;

    for (unsigned signal = 1; signal < row_desc->layout.n_signals; signal++)
        if (row_desc_first_frequency_hz(row_desc, signal) !=
            row_desc_first_frequency_hz(row_desc, 0))
            return error_set(err,
                             "%s sums the signals, but their frequencies differ; choose with "
                             "input.signals, or write .npy",
                             file->path);
    return fil_header_write(file, fil->channels,
                            lowest_frequency_hz(row_desc) +
                                (double)(fil->channels - 1) * row_desc_bin_width_hz(row_desc),
                            err);
}

static int flush(struct output_file *file, struct error *err)
{
    struct fil *fil = file->state;
    size_t count = fil->buffered;
    if (fil->is_8_bit && count && !fil->quantiser.scales) {
        quantiser_fit(&fil->quantiser, fil->buffer, count, fil->channels,
                      (double)file->row_desc->average * file->row_desc->layout.n_signals);
        /* 8-bit values are useless without their scaling, so write the sidecar first. */
        if (sidecar_write(file, &output_fil, false, err) < 0) {
            fil->buffered = 0;
            return -1;
        }
    }
    if (fil->is_8_bit &&
        quantiser_apply(&fil->quantiser, fil->buffer, count) > count * fil->channels / 2)
        log_repeating(LEVEL_WARNING,
                      "the level has left the range of the bytes in %s; rotate fits them anew, and "
                      "bits = 32 needs no range",
                      file->path);
    size_t written = output_append(file, fil->buffer,
                                   (fil->is_8_bit ? 1 : sizeof(float)) * fil->channels, count, err);
    fil->written += written;
    fil->buffered = 0;
    return written == count ? 0 : -1;
}

static bool is_silent(const struct fil *fil)
{
    for (size_t channel = 0; channel < fil->channels; channel++)
        if (fil->good[channel] != 0)
            return false;
    return true;
}

static int emit(struct output_file *file, bool is_repeat, struct error *err)
{
    struct fil *fil = file->state;
    if (is_repeat && fil->n_repeated < MAX_LISTED_ROWS) {
        if ((fil->n_repeated & (fil->n_repeated - 1)) == 0)
            fil->repeated = memory_resize(fil->repeated, 2 * fil->n_repeated, sizeof(uint64_t));
        fil->repeated[fil->n_repeated] = fil->written + fil->buffered;
    }
    fil->n_repeated += is_repeat;
    /* Leading rows of zeros say nothing about the levels, so keep them out of the fit. A float 0 is
     * all zero bytes, so `good` can be written as the 8-bit row. */
    if (fil->is_8_bit && !fil->quantiser.scales && !fil->buffered && is_silent(fil)) {
        size_t written = output_append(file, fil->good, fil->channels, 1, err);
        fil->written += written;
        return written ? 0 : -1;
    }
    memcpy(fil->buffer + fil->buffered++ * fil->channels, fil->good, sizeof(float) * fil->channels);
    return fil->buffered == fil->capacity ? flush(file, err) : 0;
}

static int write_repeats(struct output_file *file, struct error *err)
{
    struct fil *fil = file->state;
    for (; fil->pending_repeats; fil->pending_repeats--)
        if (emit(file, true, err) < 0)
            return -1;
    return 0;
}

/* Sums the row's signals into `good`. Returns false, changing nothing, if the row is empty. */
static bool sum_signals(struct fil *fil, const struct row_desc *row_desc, const uint8_t *row)
{
    const struct row_layout *layout = &row_desc->layout;
    const uint32_t *frames = row_frames(layout, row);
    unsigned live = 0;
    for (unsigned signal = 0; signal < layout->n_signals; signal++)
        live += frames[signal] > 0;
    if (!live)
        return false;

    memset(fil->good, 0, sizeof(float) * fil->channels);
    float scale = (float)layout->n_signals / (float)live;
    for (size_t signal = 0; signal < layout->n_signals; signal++) {
        const float *power =
            row_values(layout, row, PRODUCT_POWER) + signal * layout->bins + lowest_bin(row_desc);
        for (size_t channel = 0; channel < fil->channels && frames[signal]; channel++)
            fil->good[channel] += scale * power[fil->channels - 1 - channel];
    }
    return true;
}

static int add_row(struct output_file *file, const uint8_t *row, struct error *err)
{
    struct fil *fil = file->state;
    int64_t step = row_desc_step(file->row_desc);
    int64_t sample = ((const struct row_head *)row)->sample;
    fil->pending_repeats += (uint64_t)((sample - fil->next_sample) / step);
    fil->next_sample = sample + step;
    if (fil->has_good && write_repeats(file, err) < 0)
        return -1;

    bool is_good = sum_signals(fil, file->row_desc, row);
    fil->has_good |= is_good;
    if (!fil->has_good) {
        fil->pending_repeats++;
        return 0;
    }
    return write_repeats(file, err) < 0 ? -1 : emit(file, !is_good, err);
}

static int fil_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                     struct error *err)
{
    struct fil *fil = file->state;
    const struct row_desc *row_desc = file->row_desc;
    int rc = 0;
    for (size_t i = 0; i < n_rows && rc == 0; i++)
        rc = add_row(file, rows + i * row_desc->layout.bytes, err);
    bool awaits_fit = fil->is_8_bit && !fil->quantiser.scales;
    if (rc == 0 && (awaits_fit || flush(file, err) == 0)) {
        file->rows += n_rows;
        return 0;
    }
    int64_t first = ((const struct row_head *)rows)->sample - file->first.sample;
    uint64_t before = (uint64_t)(first / row_desc_step(row_desc));
    file->rows += fil->written - MIN(before, fil->written);
    fil->pending_repeats = fil->buffered = 0;
    return -1;
}

/* If no row was ever good, the file holds zeros. */
static int fil_end(struct output_file *file, struct error *err)
{
    return write_repeats(file, err) < 0 ? -1 : flush(file, err);
}

static void fil_describe(const struct output_file *file, json_t *sidecar)
{
    const struct fil *fil = file->state;
    json_t *repeated = json_array(), *lowest = json_array();
    for (uint64_t i = 0; i < MIN(fil->n_repeated, MAX_LISTED_ROWS); i++)
        if (fil->repeated[i] < fil->written)
            json_array_append_new(repeated, json_integer((json_int_t)fil->repeated[i]));
    for (unsigned signal = 0; signal < file->row_desc->layout.n_signals; signal++)
        json_array_append_new(lowest, json_real(lowest_frequency_hz(file->row_desc)));
    json_object_update_new(sidecar,
                           json_pack("{so sI sI so sb}", "first_frequency_hz", lowest, "bins",
                                     (json_int_t)fil->channels, "rows", (json_int_t)fil->written,
                                     "repeated_rows", repeated, "repeated_rows_complete",
                                     fil->n_repeated <= MAX_LISTED_ROWS));
    if (fil->is_8_bit)
        quantiser_describe(&fil->quantiser, sidecar);
}

static void fil_release(struct output_file *file)
{
    struct fil *fil = file->state;
    quantiser_free(&fil->quantiser);
    free(fil->good);
    free(fil->buffer);
    free(fil->repeated);
    free(fil);
}

const struct output_ops output_fil = {
    .suffix = ".fil",
    .row_bytes = fil_row_bytes,
    .check = fil_check,
    .begin = fil_begin,
    .write = fil_write,
    .end = fil_end,
    .describe = fil_describe,
    .release = fil_release,
};
