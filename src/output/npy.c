/* .npy: a NumPy array of rows, whose header is corrected after each write. */
#include "output/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    HEADER_BYTES = 2048,
    PREAMBLE_BYTES = 10,
};

static void append_padding(char *text, size_t size, size_t bytes)
{
    if (bytes)
        text_append(text, size, "('', '|V%zu'), ", bytes);
}

static void append_row_type(char *text, size_t size, const struct row_layout *layout)
{
    const char order = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<';
    unsigned signals = layout->n_signals;
    text_append(text, size,
                "[('time_ns', '%ci8'), ('sample', '%ci8'), ('first_frequency_hz', '%cf8', (%u,)), "
                "('segment', '%cu4'), ('frames', '%cu4', (%u,)), ",
                order, order, order, signals, order, order, signals);
    append_padding(text, size, layout->values_at - layout->frames_at - signals * sizeof(uint32_t));
    for (size_t at = layout->values_at; at < layout->values_end;) {
        int product = 0;
        while (layout->product_at[product] != at)
            product++;
        bool is_complex = products[product].is_complex;
        text_append(text, size, "('%s', '%c%s', (%u, %u)), ", products[product].name, order,
                    is_complex ? "c8" : "f4", signals, layout->bins);
        at += (is_complex ? 2 : 1) * sizeof(float) * signals * layout->bins;
    }
    append_padding(text, size, layout->bytes - layout->values_end);
    text_append(text, size, "]");
}

/* The count has a fixed width, so the header's length never changes. Returns that length. */
static size_t make_header(const struct output_file *file, char header[HEADER_BYTES])
{
    char *text = header + PREAMBLE_BYTES;
    size_t size = HEADER_BYTES - PREAMBLE_BYTES;
    snprintf(text, size,
             "{'shape': (%20" PRIu64 ",), 'fortran_order': False, 'descr': ", file->rows);
    append_row_type(text, size, &file->series->layout);
    text_append(text, size, "}");

    size_t used = PREAMBLE_BYTES + strlen(text), length = round_up(used + 1, 64);
    const uint8_t preamble[PREAMBLE_BYTES] = {0x93,
                                              'N',
                                              'U',
                                              'M',
                                              'P',
                                              'Y',
                                              1,
                                              0,
                                              (uint8_t)(length - PREAMBLE_BYTES),
                                              (uint8_t)((length - PREAMBLE_BYTES) >> 8)};
    memcpy(header, preamble, sizeof(preamble));
    memset(header + used, ' ', length - used);
    header[length - 1] = '\n';
    return length;
}

static size_t npy_row_bytes(const struct row_layout *layout)
{
    return layout->bytes;
}

static int npy_check(const struct config *config, const struct output_config *output,
                     struct error *err)
{
    return 0;
}

static int npy_begin(struct output_file *file, struct error *err)
{
    if (file->series->layout.bytes >= 2 * GIB)
        return error_set(err,
                         "%s: NumPy cannot map a row of 2 GiB; lower fft.size or take fewer "
                         "signals",
                         file->path);
    char header[HEADER_BYTES];
    size_t length = make_header(file, header);
    return output_append(file, header, length, 1, err) == 1 ? 0 : -1;
}

static int npy_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                     struct error *err)
{
    size_t written = output_append(file, rows, file->series->layout.bytes, n_rows, err);
    file->rows += written;

    char header[HEADER_BYTES];
    size_t length = make_header(file, header);
    /* A pipe cannot be corrected, and its reader goes by the end of the data. */
    if (pwrite(file->fd, header, length, 0) < 0 && errno != ESPIPE && written == n_rows)
        return error_set(err, "cannot write %s: %m", file->path);
    return written == n_rows ? 0 : -1;
}

static int npy_end(struct output_file *file, struct error *err)
{
    return 0;
}

static void npy_describe(const struct output_file *file, json_t *sidecar)
{
}

static void npy_release(struct output_file *file)
{
}

const struct output_ops output_npy = {
    .suffix = ".npy",
    .row_bytes = npy_row_bytes,
    .check = npy_check,
    .begin = npy_begin,
    .write = npy_write,
    .end = npy_end,
    .describe = npy_describe,
    .release = npy_release,
};
