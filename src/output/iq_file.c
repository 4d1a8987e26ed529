/* iq_file.c: the outputs that are files of bare samples, with their signals interleaved: .cf32,
 * .cs16, .cs8, .cu8, and .sigmf-data with its .sigmf-meta. */
#include "base/memory.h"
#include "output/chunk_flags.h"
#include "output/json_file.h"
#include "output/sigmf_meta.h"

#include <stdlib.h>
#include <unistd.h>

/* The list of gaps is written out again and again, so a file ends once it has this many. */
static const size_t max_gaps = 32768, max_gaps_per_signal = 256;

struct iq_file {
    int64_t length; /* in samples of each signal, with the silence for dropped ones */
    size_t n_gaps;
    struct ranges gaps[]; /* of each signal */
};

static size_t iq_row_bytes(const struct output_config *output, const struct row_layout *layout)
{
    return layout->bytes;
}

static int iq_begin(struct output_file *file, struct error *err)
{
    file->state = memory_new(1, sizeof(struct iq_file) +
                                    file->row_desc->layout.n_signals * sizeof(struct ranges));
    return 0;
}

static void add_gap(struct iq_file *state, unsigned signal, struct range samples)
{
    state->n_gaps -= state->gaps[signal].count;
    ranges_append(&state->gaps[signal], samples);
    state->n_gaps += state->gaps[signal].count;
}

/* Samples are dropped because the disk is slow, so their silence is a hole, which costs it nothing.
 * Where a hole cannot serve, the file ends, and the next has its own time. */
static void pass_over_dropped(struct output_file *file, int64_t count)
{
    struct iq_file *state = file->state;
    const struct row_desc *row_desc = file->row_desc;
    off_t end = file->bytes + count * (off_t)row_desc->layout.bytes;
    file->is_full = row_desc->layout.iq_format.kind == NUMBER_UNSIGNED ||
                    row_desc->output->rotate.bytes || ftruncate(file->fd, end) < 0;
    if (file->is_full)
        return;
    file->bytes = lseek(file->fd, end, SEEK_SET);
    for (unsigned signal = 0; signal < row_desc->layout.n_signals; signal++)
        add_gap(state, signal, (struct range){state->length, state->length + count});
    state->length += count;
}

static int iq_write(struct output_file *file, const uint8_t *rows, size_t n_rows, struct error *err)
{
    struct iq_file *state = file->state;
    const struct row_layout *layout = &file->row_desc->layout;
    int64_t first = (int64_t)file->chunk_row,
            dropped = file->chunk->first_sample + first - file->first.sample - state->length;
    if (dropped)
        pass_over_dropped(file, dropped);
    if (file->is_full)
        return 0;
    size_t written = output_append(file, rows, layout->bytes, n_rows, err);
    for (unsigned signal = 0; signal < layout->n_signals; signal++) {
        struct range rest = {first, first + (int64_t)written}, gap;
        for (; (gap = chunk_find_missing(file->chunk, file->chunk_signal + signal, rest)).begin <
               rest.end;
             rest.begin = gap.end)
            add_gap(
                state, signal,
                (struct range){state->length + gap.begin - first, state->length + gap.end - first});
    }
    state->length += (int64_t)written;
    file->rows += written;
    file->is_full = state->n_gaps > max_gaps + max_gaps_per_signal * layout->n_signals;
    return written == n_rows ? 0 : -1;
}

static void describe_length(const struct output_file *file, json_t *sidecar)
{
    const struct iq_file *state = file->state;
    json_t *missing = json_array();
    for (unsigned signal = 0; signal < file->row_desc->layout.n_signals; signal++)
        json_array_append_new(missing, json_integer(ranges_total(&state->gaps[signal])));
    json_object_set_new(sidecar, "rows", json_integer(state->length));
    json_object_set_new(sidecar, "samples_missing", missing);
}

static void describe_gaps(const struct output_file *file, json_t *sidecar)
{
    const struct iq_file *state = file->state;
    json_t *all = json_array();
    for (const struct ranges *gaps = state->gaps;
         gaps < state->gaps + file->row_desc->layout.n_signals; gaps++) {
        json_t *own = json_array();
        for (size_t i = 0; i < gaps->count; i++)
            json_array_append_new(
                own, json_pack("[II]", (json_int_t)gaps->items[i].begin,
                               (json_int_t)(gaps->items[i].end - gaps->items[i].begin)));
        json_array_append_new(all, own);
    }
    describe_length(file, sidecar);
    json_object_set_new(sidecar, "gaps", all);
}

static int write_meta(const struct output_file *file, struct error *err)
{
    const struct iq_file *state = file->state;
    const struct row_desc *row_desc = file->row_desc;
    const struct ranges *gaps[MAX_SIGNALS];
    for (unsigned signal = 0; signal < row_desc->layout.n_signals; signal++)
        gaps[signal] = &state->gaps[signal];
    json_t *meta = sigmf_meta_describe(
        &(struct sigmf_recording){file, row_desc->output->path, &row_desc->segment,
                                  row_desc->layout.iq_format, row_desc->input.format, gaps});
    int rc = json_file_write(sigmf_meta_path(file->path).text, meta, 0, err);
    json_decref(meta);
    return rc;
}

static void iq_release(struct output_file *file)
{
    struct iq_file *state = file->state;
    for (unsigned signal = 0; state && signal < file->row_desc->layout.n_signals; signal++)
        ranges_free(&state->gaps[signal]);
    free(state);
}

#define IQ_FILE                                                                                    \
    .row_bytes = iq_row_bytes, .begin = iq_begin, .write = iq_write, .release = iq_release

const struct output_ops output_sigmf = {SIGMF_SUFFIX, IQ_FILE, .describe = describe_length,
                                        .write_metadata = write_meta},
                        output_cf32 = {".cf32", IQ_FILE, .describe = describe_gaps},
                        output_cs16 = {".cs16", IQ_FILE, .describe = describe_gaps},
                        output_cs8 = {".cs8", IQ_FILE, .describe = describe_gaps},
                        output_cu8 = {".cu8", IQ_FILE, .describe = describe_gaps};
