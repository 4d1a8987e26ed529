#include "engine/cpu/reducer.h"

#include "base/memory.h"
#include "engine/cpu/iq.h"
#include "engine/cpu/reduce.h"

#include <stdlib.h>

/* A set of sums is a count of frames for each channel of each signal, and then the sums of each
 * product. One set is carried between batches. Each slot has a head set, for a part that continues
 * a row from an earlier batch, and a tail set for every other part. */
struct cpu_reducer {
    struct reducer_shape shape;
    enum product statistics[PRODUCTS]; /* the products that have sums */
    unsigned n_statistics;
    size_t sums_at[PRODUCTS], set_doubles;
    double *sets;
    struct row_signal *signals;
    float *spectra[MAX_THREADS];
    struct arena arena;
};

static void assign_buffers(struct cpu_reducer *reducer, const struct engine *engine)
{
    const struct row_layout *layout = &reducer->shape.layout;
    struct arena *arena = &reducer->arena;
    arena->bytes = reducer->n_statistics = 0;
    reducer->set_doubles = round_up((size_t)layout->n_signals * MAX(layout->channels, 1), 8);
    for (enum product product = 0; product < PRODUCTS; product++) {
        if (!(layout->products & PRODUCT_BIT(product)) || !statistic_sums(product))
            continue;
        reducer->statistics[reducer->n_statistics++] = product;
        reducer->sums_at[product] = reducer->set_doubles;
        reducer->set_doubles += round_up(reduce_sums(product, layout->n_signals, layout->bins), 8);
    }
    reducer->sets = arena_take(arena, (1 + 2 * (size_t)engine->n_slots) * reducer->set_doubles *
                                          sizeof(double));
    reducer->signals = arena_take(arena, layout->n_signals * sizeof(struct row_signal));
    for (unsigned i = 0; i < engine->n_workers && layout->products & PAIR_PRODUCTS; i++)
        reducer->spectra[i] =
            arena_take(arena, 2 * sizeof(float) * layout->n_signals * layout->bins);
}

size_t cpu_reducer_bytes(const struct reducer_shape *shape, const struct engine *engine)
{
    struct cpu_reducer sizing = {*shape};
    assign_buffers(&sizing, engine);
    return sizing.arena.bytes;
}

struct cpu_reducer *cpu_reducer_create(const struct reducer_shape *shape,
                                       const struct engine *engine)
{
    uint8_t *memory = memory_map(cpu_reducer_bytes(shape, engine));
    if (!memory)
        return NULL;
    struct cpu_reducer *reducer = memory_new(1, sizeof(*reducer));
    *reducer = (struct cpu_reducer){*shape, .arena = {memory}};
    assign_buffers(reducer, engine);
    return reducer;
}

void cpu_reducer_set_signals(struct cpu_reducer *reducer, const struct row_signal *signals)
{
    memcpy(reducer->signals, signals, reducer->shape.layout.n_signals * sizeof(*signals));
}

void cpu_reducer_destroy(struct cpu_reducer *reducer)
{
    memory_unmap(reducer->arena.memory, reducer->arena.bytes);
    free(reducer);
}

static double *slot_set(const struct cpu_reducer *reducer, unsigned slot, bool is_head)
{
    return reducer->sets + (2 * (size_t)slot + (is_head ? 1 : 2)) * reducer->set_doubles;
}

/* Makes the reducer's `i`th statistic the work's product, and returns its sums within `set`. */
static double *select_sums(const struct cpu_reducer *reducer, struct reduction *work, unsigned i,
                           double *set)
{
    work->product = reducer->statistics[i];
    return set + reducer->sums_at[work->product];
}

static size_t count_counts(const struct reduction *work)
{
    return (size_t)work->n_signals * work->n_channels;
}

static void finish_row(const struct cpu_reducer *reducer, struct reduction *work, uint32_t row,
                       double *set)
{
    if (!work->rows)
        return;
    work->signals = reducer->signals;
    size_t counts_at =
        work->layout.channels ? work->layout.channel_frames_at : work->layout.frames_at;
    work->counts = reduction_field(work, 0, counts_at);
    work->counts_stride = work->layout.bytes / sizeof(uint32_t);
    uint32_t *counts = reduction_field(work, row, counts_at);
    for (uint32_t signal = 0, at = 0; signal < work->n_signals; signal++) {
        uint32_t most = 0;
        for (uint32_t channel = 0; channel < work->n_channels; channel++, at++) {
            counts[at] = (uint32_t)set[at];
            most = MAX(most, counts[at]);
        }
        reduction_write_head(work, row, signal, most);
    }
    for (unsigned i = 0; i < reducer->n_statistics; i++)
        reduce_finish(work, row, select_sums(reducer, work, i, set));
}

static void begin_part(struct reducer_pass *pass)
{
    const struct cpu_reducer *reducer = pass->reducer;
    pass->part_end = reduction_part_begin(&pass->work, pass->part + 1);
    pass->sums = slot_set(reducer, pass->slot, pass->part == 0 && pass->work.carried);
    memset(pass->sums, 0, count_counts(&pass->work) * sizeof(double));
    for (unsigned i = 0; i < reducer->n_statistics; i++)
        reduce_begin(&pass->work, select_sums(reducer, &pass->work, i, pass->sums));
}

void cpu_reducer_begin(struct reducer_pass *pass, const struct batch_output *output,
                       const float *frame_weights, unsigned worker, unsigned slot)
{
    const struct cpu_reducer *reducer = output->reducer;
    *pass = (struct reducer_pass){reducer, output->work, slot, .spectra = reducer->spectra[worker]};
    pass->work.frame_weights = frame_weights;
    pass->work.signals = reducer->signals;
    begin_part(pass);
}

void cpu_reducer_add(struct reducer_pass *pass, uint32_t frame, const struct cpu_frame *made)
{
    struct reduction *work = &pass->work;
    uint32_t signal = made->signal;
    size_t floats = 2 * (size_t)work->bins;
    const float *spectrum = made->spectrum + 2 * (size_t)work->first_bin;
    if (work->layout.products & PRODUCT_BIT(PRODUCT_IQ) && work->rows)
        iq_write(work, made, frame);
    if (work->layout.products & PRODUCT_BIT(PRODUCT_COMPLEX) && work->rows)
        reduce_complex(work, frame, signal, spectrum);
    if (pass->spectra)
        memcpy(pass->spectra + signal * floats, spectrum, floats * sizeof(float));
    for (unsigned i = 0; i < pass->reducer->n_statistics; i++)
        if (!statistic_is_of_pairs(pass->reducer->statistics[i]))
            reduce_signal(work, frame, signal, spectrum,
                          select_sums(pass->reducer, work, i, pass->sums));
}

void cpu_reducer_end_frame(struct reducer_pass *pass, uint32_t frame)
{
    struct reduction *work = &pass->work;
    double *counts = pass->sums;
    for (size_t at = 0, end = work->frame_weights ? 0 : count_counts(work); at < end; at++)
        counts[at]++;
    for (uint32_t signal = 0; signal < work->n_signals && work->frame_weights; signal++)
        for (uint32_t channel = 0; channel < work->n_channels; channel++)
            *counts++ += reduction_uses_frame(work, frame, signal, channel);
    for (unsigned i = 0; i < pass->reducer->n_statistics; i++)
        if (statistic_is_of_pairs(pass->reducer->statistics[i]))
            reduce_pairs(work, frame, pass->spectra,
                         select_sums(pass->reducer, work, i, pass->sums));
    if (frame + 1 < pass->part_end)
        return;
    if (pass->part < work->n_rows && (pass->part > 0 || !work->carried))
        finish_row(pass->reducer, work, pass->part, pass->sums);
    if (++pass->part < work->n_parts)
        begin_part(pass);
}

void cpu_reducer_join(const struct batch_output *output, unsigned slot)
{
    const struct cpu_reducer *reducer = output->reducer;
    struct reduction work = output->work;
    double *carry = reducer->sets, *head = slot_set(reducer, slot, true);
    if (work.carried && work.n_frames) {
        for (size_t at = 0; at < count_counts(&work); at++)
            carry[at] += head[at];
        for (unsigned i = 0; i < reducer->n_statistics; i++) {
            double *into = select_sums(reducer, &work, i, carry);
            reduce_merge(&work, head + (into - carry), into);
        }
    }
    if (work.carried && work.n_rows)
        finish_row(reducer, &work, 0, carry);
    if (work.n_parts > work.n_rows && (work.n_rows || !work.carried))
        memcpy(carry, slot_set(reducer, slot, false), reducer->set_doubles * sizeof(double));
}
