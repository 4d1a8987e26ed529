#include "pipeline/framer.h"

static size_t mask_words(const struct plan *plan, size_t n_frames)
{
    return ((n_frames - 1) * (size_t)plan->recipe.hop + plan->recipe.shape.size + 31) / 32;
}

size_t framer_notes_bytes(const struct plan *plan)
{
    const struct engine_shape *shape = &plan->recipe.shape;
    size_t per_frame = (size_t)shape->max_frames * shape->n_signals;
    size_t counts = shape->n_outputs * (per_frame + shape->n_signals);
    /* The longest that any hop can make a batch, so that a change of hop needs no new plan. */
    size_t stride = (size_t)MAX(plan->recipe.hop, shape->size);
    size_t mask = plan->needs_mask ? shape->n_signals * (shape->max_frames * stride / 32 + 1) : 0;
    return round_up(sizeof(uint32_t) * (per_frame + counts + mask), 256);
}

void framer_begin(struct framer *framer, const struct plan *plan, const struct window *window,
                  int64_t origin)
{
    framer->plan = plan;
    framer->window = window;
    framer->origin = origin;
    framer->next_frame = 0;
}

void framer_forget(struct framer *framer)
{
    for (unsigned lane = 0; lane < MAX_LANES; lane++)
        ranges_free(&framer->holes[lane]);
}

void framer_add_hole(struct framer *framer, unsigned lane, struct range bits)
{
    /* A group of samples that lacks any bit is missing. */
    int64_t group_bits = framer->plan->group_bits, group_samples = framer->plan->group_samples;
    ranges_append(&framer->holes[lane],
                  (struct range){bits.begin / group_bits * group_samples,
                                 (bits.end + group_bits - 1) / group_bits * group_samples});
}

int64_t framer_next_sample(const struct framer *framer)
{
    return framer->origin + (int64_t)framer->next_frame * framer->plan->recipe.hop;
}

int64_t framer_next_bit(const struct framer *framer)
{
    return framer_next_sample(framer) / framer->plan->group_samples * framer->plan->group_bits;
}

uint64_t framer_ready(const struct framer *framer, int64_t settled_bits)
{
    const struct plan *plan = framer->plan;
    int64_t spare = settled_bits / plan->group_bits * plan->group_samples -
                    framer_next_sample(framer) - plan->recipe.shape.size;
    return spare < 0 ? 0 : (uint64_t)(spare / plan->recipe.hop) + 1;
}

/* The gain of a frame that these holes, from the first on, reach into. */
static float lossy_gain(const struct framer *framer, const struct range *hole,
                        const struct range *last, int64_t start)
{
    const struct window *window = framer->window;
    if (!window->energy)
        return 0;
    int64_t size = (int64_t)window->size, missing = 0;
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
                at == holes->count || holes->items[at].begin >= start + recipe->shape.size;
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

/* Also drops the holes that lie before the batch. */
static bool has_holes(struct framer *framer, const struct batch *batch)
{
    const struct recipe *recipe = &framer->plan->recipe;
    struct range passed, span = {batch->first_sample, batch->first_sample};
    span.end += (batch->n_frames - 1) * recipe->hop + recipe->shape.size;
    bool found = false;
    for (uint32_t lane = 0; lane < recipe->n_lanes && batch->n_frames; lane++) {
        while (ranges_take_below(&framer->holes[lane], span.begin, &passed))
            continue;
        found |= ranges_touch(&framer->holes[lane], span);
    }
    return found;
}

/* Fills `counts` for the rows that the batch finishes. Returns whether any lacks a frame. */
static bool count_frames(struct framer *framer, const struct batch *batch, unsigned output,
                         uint32_t *counts)
{
    const struct engine_shape *shape = &framer->plan->recipe.shape;
    const struct reduction work = engine_reduction(shape, batch, output, PRODUCT_POWER);
    bool needs_whole = products_are_per_frame(shape->layouts[output].products), is_short = false;
    uint32_t *carried = framer->carried_counts[output];

    for (uint32_t part = 0; part < work.n_parts; part++) {
        size_t begin = reduction_part_begin(&work, part),
               end = reduction_part_begin(&work, part + 1);
        for (size_t signal = 0; signal < work.n_signals; signal++) {
            uint32_t count = batch->gains ? 0 : (uint32_t)(end - begin);
            for (size_t frame = begin; frame < end && batch->gains; frame++) {
                float gain = batch->gains[frame * work.n_signals + signal];
                count += needs_whole ? gain == 1 : gain != 0;
            }
            framer->counted_frames += output == 0 ? count : 0;
            count += part == 0 && work.carried ? carried[signal] : 0;
            if (part == work.n_rows) {
                carried[signal] = count;
                continue;
            }
            counts[(size_t)part * work.n_signals + signal] = count;
            is_short |= count != end - begin + (part ? 0 : work.carried);
        }
    }
    return is_short;
}

void framer_batch(struct framer *framer, uint32_t n_frames, bool is_last, uint8_t *notes,
                  struct batch *batch)
{
    const struct plan *plan = framer->plan;
    const struct engine_shape *shape = &plan->recipe.shape;
    *batch = (struct batch){
        .first_sample = framer_next_sample(framer), .n_frames = n_frames, .notes = notes};
    uint32_t *next = (uint32_t *)notes;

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
        output->average = plan->averages[i];
        output->carried = framer->next_frame % output->average;
        uint64_t frames = output->carried + n_frames;
        output->n_parts = (uint32_t)((frames + output->average - 1) / output->average);
        output->n_rows = is_last ? output->n_parts : (uint32_t)(frames / output->average);
        output->counts = next;
        is_lossy |= count_frames(framer, batch, i, next);
        next += (size_t)output->n_rows * shape->n_signals;
    }
    batch->notes_bytes = is_lossy ? (size_t)((uint8_t *)next - notes) : 0;
    framer->next_frame += n_frames;
}
