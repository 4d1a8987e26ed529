#include "pipeline/framer.h"

#include "base/memory.h"

#include <stdlib.h>

static size_t mask_words(const struct plan *plan, size_t n_frames)
{
    return ((n_frames - 1) * (size_t)plan->recipe.hop + (size_t)engine_span(&plan->recipe.shape) +
            31) /
           32;
}

size_t framer_notes_bytes(const struct plan *plan)
{
    const struct engine_shape *shape = &plan->recipe.shape;
    size_t per_frame = (size_t)shape->max_frames * shape->n_signals;
    size_t counts = shape->n_outputs * (per_frame + shape->n_signals);
    /* The longest that any hop can make a batch, so that a change of hop needs no new plan. */
    size_t stride = (size_t)MAX(plan->recipe.hop, shape->size);
    size_t mask = plan->needs_mask
                      ? shape->n_signals *
                            ((shape->max_frames * stride + (size_t)engine_span(shape)) / 32 + 1)
                      : 0;
    return round_up(sizeof(uint32_t) * (per_frame + counts + mask), 256);
}

/* From the timeline's sample `from` to the next whose count, less the offset, is a multiple. */
static int64_t samples_to_multiple(const struct config *config, __int128 first_count, int64_t from,
                                   int64_t step)
{
    int64_t past = (int64_t)((first_count + from - config->fft.offset) % step);
    return config->fft.align == ALIGN_COUNTER ? (step - past) % step : 0;
}

int64_t framer_lead_in(const struct config *config, __int128 first_count, int64_t from)
{
    return samples_to_multiple(config, first_count, from, config_hop(config));
}

void framer_begin(struct framer *framer, const struct plan *plan, const struct window *window,
                  __int128 first_count, int64_t origin)
{
    framer->plan = plan;
    framer->window = window;
    framer->origin = origin;
    framer->next_frame = 0;
    for (unsigned i = 0; i < plan->config->n_outputs; i++) {
        int64_t hop = plan->recipe.hop, step = (int64_t)plan->outputs[i].average * hop;
        framer->first_rows[i] = samples_to_multiple(plan->config, first_count, origin, step) / hop;
        framer->taken[i] = (struct range){0};
    }
    framer_confine(framer, (struct range){0, INT64_MAX});
}

/* The first frame of the first row that starts at or after this sample. */
static int64_t row_from(const struct framer *framer, unsigned output, int64_t sample)
{
    int64_t hop = framer->plan->recipe.hop,
            average = (int64_t)framer->plan->outputs[output].average,
            first = framer->first_rows[output];
    if (sample == INT64_MAX)
        return sample;
    int64_t ahead = MAX(sample - framer->origin - first * hop, 0);
    return first + (ahead ? (ahead - 1) / (average * hop) + 1 : 0) * average;
}

void framer_confine(struct framer *framer, struct range samples)
{
    for (unsigned i = 0; i < config_visible_outputs(framer->plan->config); i++)
        if (framer->plan->recipe.shape.layouts[i].bins)
            framer->taken[i] = (struct range){row_from(framer, i, samples.begin),
                                              row_from(framer, i, samples.end)};
}

/* Frames until one of the first outputs takes one, or INT64_MAX. */
static int64_t frames_untaken(const struct framer *framer, unsigned n_outputs)
{
    int64_t next = (int64_t)framer->next_frame, least = INT64_MAX;
    for (const struct range *taken = framer->taken; taken < framer->taken + n_outputs; taken++)
        if (MAX(taken->begin, next) < taken->end)
            least = MIN(least, MAX(taken->begin - next, 0));
    return least;
}

bool framer_has_rows_ahead(const struct framer *framer)
{
    return frames_untaken(framer, config_visible_outputs(framer->plan->config)) < INT64_MAX;
}

static void drop_passed_holes(struct framer *framer)
{
    struct range passed;
    for (uint32_t lane = 0; lane < framer->plan->recipe.n_lanes; lane++)
        while (ranges_take_below(&framer->holes[lane], framer_next_sample(framer), &passed))
            continue;
}

uint64_t framer_skip(struct framer *framer, uint64_t ready)
{
    uint64_t skipped =
        MIN(ready, (uint64_t)frames_untaken(framer, framer->plan->config->n_outputs));
    framer->next_frame += skipped;
    drop_passed_holes(framer);
    return ready - skipped;
}

void framer_switch(struct framer *framer, unsigned output, bool is_on)
{
    if (is_on != (framer->taken[output].end != 0))
        framer->taken[output] =
            is_on ? (struct range){(int64_t)framer->next_frame, INT64_MAX} : (struct range){0};
}

void framer_forget(struct framer *framer)
{
    for (unsigned lane = 0; lane < MAX_LANES; lane++)
        ranges_free(&framer->holes[lane]);
}

void framer_add_hole(struct framer *framer, unsigned lane, struct range bits)
{
    ranges_append(&framer->holes[lane], plan_hole(framer->plan, bits));
}

int64_t framer_next_sample(const struct framer *framer)
{
    return framer->origin + (int64_t)framer->next_frame * framer->plan->recipe.hop;
}

uint64_t framer_ready(const struct framer *framer, int64_t settled_bits)
{
    const struct plan *plan = framer->plan;
    int64_t spare = plan_samples_in(plan, settled_bits) - framer_next_sample(framer) -
                    engine_span(&plan->recipe.shape);
    return spare < 0 ? 0 : (uint64_t)(spare / plan->recipe.hop) + 1;
}

/* The gain of a frame that these holes, from the first on, reach into. */
static float lossy_gain(const struct framer *framer, const struct range *hole,
                        const struct range *last, int64_t start)
{
    const struct window *window = framer->window;
    if (!window->energy)
        return 0;
    int64_t size = (int64_t)window->span, missing = 0;
    double left = window->sum_of_squares;
    for (; hole < last && hole->begin < start + size; hole++) {
        int64_t begin = MAX(hole->begin - start, 0), end = MIN(hole->end - start, size);
        missing += end - begin;
        left -= window->energy[end] - window->energy[begin];
    }
    double allowed = (double)framer->plan->config->fft.max_missing * (double)size;
    if ((double)missing > allowed || left < 1e-9 * window->sum_of_squares)
        return 0;
    /* Never exactly 1, which marks a whole frame. */
    return fmaxf((float)(window->sum_of_squares / left), nextafterf(1, 2));
}

static void weigh_frames(const struct framer *framer, const struct batch *batch, float *gains)
{
    const struct recipe *recipe = &framer->plan->recipe;
    uint32_t n_signals = recipe->shape.n_signals;
    for (uint32_t signal = 0; signal < n_signals; signal++) {
        const struct ranges *holes = &framer->holes[recipe->signals[signal].lane];
        size_t at = 0;
        for (size_t frame = 0; frame < batch->n_frames; frame++) {
            int64_t start = batch->first_sample + (int64_t)frame * recipe->hop;
            while (at < holes->count && holes->items[at].end <= start)
                at++;
            bool is_whole =
                at == holes->count || holes->items[at].begin >= start + engine_span(&recipe->shape);
            gains[frame * n_signals + signal] =
                is_whole
                    ? 1
                    : lossy_gain(framer, holes->items + at, holes->items + holes->count, start);
        }
    }
}

static void set_bits(uint32_t *words, int64_t begin, int64_t end)
{
    while (begin < end) {
        int64_t count = MIN(32 - begin % 32, end - begin);
        words[begin / 32] |= (UINT32_MAX >> (32 - count)) << begin % 32;
        begin += count;
    }
}

static void mask_holes(const struct framer *framer, const struct batch *batch, uint32_t *mask)
{
    int64_t first = batch->first_sample, length = 32 * (int64_t)batch->mask_words;
    uint32_t n_lanes = framer->plan->recipe.n_lanes;
    memset(mask, 0, sizeof(*mask) * n_lanes * batch->mask_words);
    for (uint32_t lane = 0; lane < n_lanes; lane++) {
        const struct ranges *holes = &framer->holes[lane];
        for (size_t i = 0; i < holes->count && holes->items[i].begin < first + length; i++)
            set_bits(mask + lane * batch->mask_words, MAX(holes->items[i].begin - first, 0),
                     MIN(holes->items[i].end - first, length));
    }
}

static bool has_holes(const struct framer *framer, const struct batch *batch)
{
    const struct recipe *recipe = &framer->plan->recipe;
    struct range span = {batch->first_sample, batch->first_sample};
    span.end += (batch->n_frames - 1) * recipe->hop + engine_span(&recipe->shape);
    bool found = false;
    for (uint32_t lane = 0; lane < recipe->n_lanes && batch->n_frames; lane++)
        found |= ranges_touch(&framer->holes[lane], span);
    return found;
}

/* In an output that holds nothing but pairs, a frame counts only beside another signal's. */
static uint32_t count_part(const struct reduction *work, const bool *is_paired, uint32_t begin,
                           uint32_t end, uint32_t signal)
{
    uint32_t count = work->gains ? 0 : end - begin;
    for (uint32_t frame = begin; frame < end && work->gains; frame++)
        count += reduction_gain(work, frame, signal) != 0 && (!is_paired || is_paired[frame]);
    return count;
}

/* To free. */
static bool *find_paired(const struct reduction *work)
{
    bool *is_paired = memory_new(work->n_frames + 1, sizeof(bool));
    for (uint32_t frame = 0; frame < work->n_frames; frame++) {
        uint32_t whole = 0;
        for (uint32_t signal = 0; signal < work->n_signals; signal++)
            whole += reduction_gain(work, frame, signal) == 1;
        is_paired[frame] = whole > 1;
    }
    return is_paired;
}

/* Fills `counts` for the rows that the batch finishes. Returns whether any lacks a frame. */
static bool count_frames(struct framer *framer, const struct batch *batch, unsigned output,
                         uint32_t *counts)
{
    const struct engine_shape *shape = &framer->plan->recipe.shape;
    const struct reduction work = engine_reduction(shape, batch, output, PRODUCT_POWER);
    bool *is_paired = work.gains && !(shape->layouts[output].products & ~PAIR_PRODUCTS)
                          ? find_paired(&work)
                          : NULL;
    bool is_short = false;
    uint32_t *carried = framer->carried_counts[output];
    for (uint32_t part = 0; part < work.n_parts; part++) {
        uint32_t begin = reduction_part_begin(&work, part),
                 end = reduction_part_begin(&work, part + 1);
        for (uint32_t signal = 0; signal < work.n_signals; signal++) {
            uint32_t count = count_part(&work, is_paired, begin, end, signal);
            framer->counted_frames +=
                framer->plan->config->outputs[output].role == ROLE_VIEW ? 0 : count;
            count += part == 0 && work.carried ? carried[signal] : 0;
            if (part == work.n_rows) {
                carried[signal] = count;
                continue;
            }
            counts[(size_t)part * work.n_signals + signal] = count;
            is_short |= count != end - begin + (part ? 0 : work.carried);
        }
    }
    free(is_paired);
    return is_short;
}

static struct batch_output cut_rows(const struct framer *framer, unsigned index, uint32_t n_frames,
                                    bool is_last)
{
    const struct output_config *config = &framer->plan->config->outputs[index];
    const struct output_plan *plan = &framer->plan->outputs[index];
    struct range taken = framer->taken[index];
    int64_t next = (int64_t)framer->next_frame, begin = MAX(next, taken.begin),
            end = MIN(next + n_frames, taken.end);
    if (begin >= taken.end || begin > end)
        return (struct batch_output){0};

    uint64_t carried = (uint64_t)(begin - taken.begin) % plan->average,
             frames = carried + (uint64_t)(end - begin);
    uint32_t n_parts = (uint32_t)((frames + plan->average - 1) / plan->average);
    return (struct batch_output){
        .skipped = (uint32_t)(begin - next),
        .n_frames = (uint32_t)(end - begin),
        .first_bin = plan->first_bin,
        /* Zeros in a frame would spread a strong signal over the bins, and so make an event. */
        .needs_whole = products_are_per_frame(config->products) || config->role == ROLE_DETECT ||
                       !(config->products & ~PAIR_PRODUCTS),
        .threshold = config->products & PRODUCT_BIT(PRODUCT_OCCUPANCY)
                         ? pow(10, (double)config->threshold_db / 10)
                         : 0,
        .average = plan->average,
        .carried = carried,
        .n_rows = is_last ? n_parts : (uint32_t)(frames / plan->average),
        .n_parts = n_parts,
    };
}

void framer_batch(struct framer *framer, uint32_t n_frames, bool is_last, uint8_t *notes,
                  struct batch *batch)
{
    const struct plan *plan = framer->plan;
    const struct engine_shape *shape = &plan->recipe.shape;
    *batch = (struct batch){
        .first_sample = framer_next_sample(framer), .n_frames = n_frames, .notes = notes};
    uint32_t *next = (uint32_t *)notes;

    drop_passed_holes(framer);
    bool is_lossy = has_holes(framer, batch);
    if (is_lossy) {
        batch->gains = (float *)next;
        weigh_frames(framer, batch, (float *)next);
        next += (size_t)n_frames * shape->n_signals;
    }
    if (is_lossy && plan->needs_mask) {
        batch->mask = next;
        batch->mask_words = mask_words(plan, n_frames);
        mask_holes(framer, batch, next);
        next += plan->recipe.n_lanes * batch->mask_words;
    }
    for (unsigned i = 0; i < shape->n_outputs && (n_frames || is_last); i++) {
        struct batch_output *output = &batch->outputs[i];
        *output = cut_rows(framer, i, n_frames, is_last);
        output->counts = next;
        is_lossy |= count_frames(framer, batch, i, next);
        next += (size_t)output->n_rows * shape->n_signals;
    }
    batch->notes_bytes = is_lossy ? (size_t)((uint8_t *)next - notes) : 0;
    framer->next_frame += n_frames;
}
