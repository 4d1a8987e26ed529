#include "pipeline/framer.h"

/* Returns the distance from sample `from` to the next sample whose sender's count, minus
 * fft.offset, is a multiple of `step`. Returns 0 unless fft.align is "counter". */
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
        int64_t hop = plan->params.hop, step = (int64_t)plan->outputs[i].average * hop;
        framer->first_row_frames[i] =
            samples_to_multiple(plan->config, first_count, origin, step) / hop;
        framer->used_frames[i] = (struct range){0};
    }
    framer_limit_rows(framer, (struct range){0, INT64_MAX});
}

/* Returns the first frame of the first row that starts at or after `sample`. */
static int64_t next_row_frame(const struct framer *framer, unsigned output, int64_t sample)
{
    int64_t hop = framer->plan->params.hop,
            average = (int64_t)framer->plan->outputs[output].average,
            first = framer->first_row_frames[output];
    if (sample == INT64_MAX)
        return sample;
    int64_t ahead = MAX(sample - framer->origin - first * hop, 0);
    return first + (ahead ? (ahead - 1) / (average * hop) + 1 : 0) * average;
}

void framer_limit_rows(struct framer *framer, struct range samples)
{
    for (unsigned i = 0; i < config_visible_outputs(framer->plan->config); i++)
        if (framer->plan->params.shape.layouts[i].bins)
            framer->used_frames[i] = (struct range){next_row_frame(framer, i, samples.begin),
                                                    next_row_frame(framer, i, samples.end)};
}

/* Returns how many frames pass before any of the first `n_outputs` outputs needs one, or INT64_MAX
 * if none will. */
static int64_t frames_until_needed(const struct framer *framer, unsigned n_outputs)
{
    int64_t next = (int64_t)framer->next_frame, nearest = INT64_MAX;
    for (const struct range *used_frames = framer->used_frames;
         used_frames < framer->used_frames + n_outputs; used_frames++)
        if (MAX(used_frames->begin, next) < used_frames->end)
            nearest = MIN(nearest, MAX(used_frames->begin - next, 0));
    return nearest;
}

bool framer_has_rows_ahead(const struct framer *framer)
{
    return frames_until_needed(framer, config_visible_outputs(framer->plan->config)) < INT64_MAX;
}

uint64_t framer_skip(struct framer *framer, uint64_t ready)
{
    uint64_t skipped =
        MIN(ready, (uint64_t)frames_until_needed(framer, framer->plan->config->n_outputs));
    framer->next_frame += skipped;
    gaps_drop_below(&framer->gaps, framer->plan, framer_next_sample(framer));
    return ready - skipped;
}

void framer_enable_output(struct framer *framer, unsigned output, bool is_on)
{
    if (is_on != (framer->used_frames[output].end != 0))
        framer->used_frames[output] =
            is_on ? (struct range){(int64_t)framer->next_frame, INT64_MAX} : (struct range){0};
}

long double framer_first_row_end(const struct framer *framer, unsigned output)
{
    const struct plan *plan = framer->plan;
    return ((long double)framer->first_row_frames[output] + plan->outputs[output].average) *
               plan->params.hop +
           config_frame_samples(plan->config);
}

int64_t framer_next_sample(const struct framer *framer)
{
    return framer->origin + (int64_t)framer->next_frame * framer->plan->params.hop;
}

uint64_t framer_ready(const struct framer *framer, int64_t watermark_bits)
{
    const struct plan *plan = framer->plan;
    int64_t beyond = plan_samples_in(plan, watermark_bits) - framer_next_sample(framer) -
                     engine_span(&plan->params.shape);
    return beyond < 0 ? 0 : (uint64_t)(beyond / plan->params.hop) + 1;
}

static struct batch_output split_into_rows(const struct framer *framer, unsigned index,
                                           uint32_t n_frames, bool is_last)
{
    const struct output_config *config = &framer->plan->config->outputs[index];
    const struct output_plan *plan = &framer->plan->outputs[index];
    struct range used_frames = framer->used_frames[index];
    int64_t next = (int64_t)framer->next_frame, begin = MAX(next, used_frames.begin),
            end = MIN(next + n_frames, used_frames.end);
    if (begin >= used_frames.end || begin > end)
        return (struct batch_output){0};

    uint64_t carried = (uint64_t)(begin - used_frames.begin) % plan->average,
             frames = carried + (uint64_t)(end - begin);
    uint32_t n_parts = (uint32_t)((frames + plan->average - 1) / plan->average);
    return (struct batch_output){
        .skipped = (uint32_t)(begin - next),
        .n_frames = (uint32_t)(end - begin),
        .first_bin = plan->first_bin,
        /* Detection uses only complete frames: zeroed samples would spread a strong signal over the
         * bins and cause a false event. */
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

void framer_batch(struct framer *framer, uint32_t n_frames, bool is_last, uint8_t *validity,
                  struct batch *batch)
{
    *batch = (struct batch){.first_sample = framer_next_sample(framer), .n_frames = n_frames};
    gaps_drop_below(&framer->gaps, framer->plan, batch->first_sample);
    for (unsigned i = 0; i < framer->plan->config->n_outputs; i++)
        batch->outputs[i] = split_into_rows(framer, i, n_frames, is_last);
    validity_write(framer->plan, framer->window, &framer->gaps, &framer->counts, validity, batch);
    framer->next_frame += n_frames;
}
