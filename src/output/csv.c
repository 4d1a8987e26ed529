/* csv.c: the .csv output, in rtl_power's format. Each signal of a row gets one line: date, time,
 * low, high, step, samples, and a level in dB for each bin. */
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "output/output.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    HEAD_BYTES = 160,
    VALUE_BYTES = sizeof(", -458.53") - 1, /* the longest value: the smallest float, in dB */
};

static size_t csv_row_bytes(const struct output_config *output, const struct row_layout *layout)
{
    return layout->n_signals * (HEAD_BYTES + VALUE_BYTES * (size_t)layout->bins);
}

static int csv_check(const struct config *config, const struct output_config *output,
                     struct error *err)
{
    unsigned set = output->products;
    if (set != PRODUCT_BIT(PRODUCT_POWER) && set != PRODUCT_BIT(PRODUCT_MAX) &&
        set != PRODUCT_BIT(PRODUCT_MIN))
        return config_refuse(config, &output->products, err,
                             "%s holds one level in dB: power, max or min; use .npy for the rest",
                             output->path);
    return 0;
}

/* Readers of the format keep one line for each time and range of frequencies. */
static int check_lines_differ(const struct output_file *file, struct error *err)
{
    static atomic_bool has_warned;
    const struct segment *segment = &file->row_desc->segment;
    const struct signal_info *signals = segment->signals;
    for (unsigned i = 0; i < segment->n_signals; i++)
        for (unsigned j = 0; j < i; j++)
            if (fabs(signals[i].frequency_hz - signals[j].frequency_hz) < 1)
                return error_set(
                    err,
                    "signals %ju and %ju have one frequency, so their lines in %s could not be "
                    "told apart; write .npy, put " SIGNAL_FIELD
                    " into the name, or choose one with the output's signals or input.signals",
                    (uintmax_t)signals[j].id, (uintmax_t)signals[i].id, file->path);
    if (row_desc_row_seconds(file->row_desc) < 1 && !atomic_exchange(&has_warned, true))
        log_warning("times in %s are whole seconds, and its rows are shorter, so most readers keep "
                    "one row of each second; raise its integration",
                    file->path);
    return 0;
}

static int csv_begin(struct output_file *file, struct error *err)
{
    if (check_lines_differ(file, err) < 0)
        return -1;
    file->state = malloc(csv_row_bytes(file->row_desc->output, &file->row_desc->layout));
    return file->state ? 0 : error_set(err, "no memory for a line of %s", file->path);
}

/* Readers of the format put bin k at low + k * step, and parse low and high as integers. */
static char *print_line(char *text, const struct row_desc *row_desc, const uint8_t *row,
                        unsigned signal)
{
    const struct row_layout *layout = &row_desc->layout;
    const struct row_head *head = (const struct row_head *)row;
    time_t seconds = clock_timespec(head->time_ns).tv_sec;
    struct tm utc;
    text += strftime(text, HEAD_BYTES, "%Y-%m-%d, %H:%M:%S", gmtime_r(&seconds, &utc));
    double low_hz = row_desc_first_frequency_hz(row_desc, signal), step_hz = head->bin_width_hz;
    text +=
        sprintf(text, ", %.0f, %.0f, %.15g, %jd", low_hz, low_hz + step_hz * layout->bins, step_hz,
                (intmax_t)row_frames(layout, row)[signal] * row_desc->output->fft.size);
    const float *levels = row_values(layout, row, (enum product)__builtin_ctz(layout->products)) +
                          (size_t)signal * layout->bins;
    for (size_t bin = 0; bin < layout->bins; bin++)
        text += sprintf(text, ", %.2f", isnan(levels[bin]) ? NAN : 10 * log10((double)levels[bin]));
    *text++ = '\n';
    return text;
}

static int csv_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                     struct error *err)
{
    const struct row_desc *row_desc = file->row_desc;
    for (size_t i = 0; i < n_rows; i++, file->rows++) {
        char *text = file->state, *end = text;
        for (unsigned signal = 0; signal < row_desc->layout.n_signals; signal++)
            end = print_line(end, row_desc, rows + i * row_desc->layout.bytes, signal);
        if (output_append(file, text, (size_t)(end - text), 1, err) != 1)
            return -1;
    }
    return 0;
}

static void csv_release(struct output_file *file)
{
    free(file->state);
}

const struct output_ops output_csv = {
    .suffix = ".csv",
    .row_bytes = csv_row_bytes,
    .check = csv_check,
    .begin = csv_begin,
    .write = csv_write,
    .release = csv_release,
};
