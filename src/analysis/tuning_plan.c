#include "analysis/tuning_plan.h"

#include "base/memory.h"

struct sampled_band tuning_band(const struct segment *input, unsigned signal)
{
    return (struct sampled_band){input->signals[signal].frequency_hz, input->rate_hz,
                                 input->format.is_complex, input->signals[signal].inverted};
}

static void find_outside(struct tuning_plan *plan, const struct config *config,
                         const struct output_config *output)
{
    const struct number_list *frequencies = &output->tune.frequency;
    for (size_t i = 0; i < frequencies->count && !plan->is_outside_all; i++) {
        unsigned n_lacking = 0, first = 0;
        for (unsigned signal = plan->input.n_signals; signal-- > 0;) {
            bool lacks = !tune_is_inside(tuning_band(&plan->input, signal), frequencies->items[i]);
            n_lacking += lacks;
            first = lacks ? signal : first;
        }
        plan->is_outside_all = n_lacking == plan->input.n_signals;
        if (!plan->is_outside_all && (!n_lacking || *plan->outside.text))
            continue;
        tune_refuse_outside(config, output, tuning_band(&plan->input, first), frequencies->items[i],
                            &plan->outside);
        if (!plan->is_outside_all)
            error_prefix(&plan->outside, "signal %ju", (uintmax_t)plan->input.signals[first].id);
    }
}

/* A tuned signal keeps the substream of its source, whose packets have its header fields. */
static struct signal_info *list_signals(const struct segment *input,
                                        const struct number_list *frequencies)
{
    size_t count = frequencies->count;
    struct signal_info *signals = memory_new(input->n_signals * count, sizeof(*signals));
    for (size_t i = 0; i < input->n_signals * count; i++) {
        signals[i] = input->signals[i / count];
        signals[i].id = signals[i].id * count + i % count;
        signals[i].frequency_hz = (double)frequencies->items[i % count];
        signals[i].inverted = false;
    }
    return signals;
}

struct segment tuning_plan_make(struct tuning_plan *plan, const struct config *config,
                                const struct output_config *output, uint32_t decimation)
{
    struct segment tuned = plan->input;
    plan->decimation = decimation;
    plan->fft = (struct fft_config){.size = (int64_t)TUNER_POINTS * decimation,
                                    .taps = 1,
                                    .hop = (int64_t)TUNER_HOP * decimation};
    if (output->fft.align == ALIGN_COUNTER) {
        plan->origin = (decimation - (int64_t)(tuned.first_count % decimation)) % decimation;
        plan->first_count = tuned.first_count + plan->origin;
        segment_skip(&tuned, plan->origin);
    }
    if (tuned.reason)
        find_outside(plan, config, output);
    tuned.first_count = plan->first_count / decimation;
    tuned.format = (struct format){32, NUMBER_FLOAT, true};
    tuned.rate_hz /= decimation;
    tuned.interleave = tuned.interleave_run = tuned.iq_run = 1;
    tuned.swap_iq = tuned.may_be_sub_bands = false;
    tuned.n_signals = tuned.n_substreams = plan->input.n_signals * config_tunings(output);
    tuned.signals = list_signals(&plan->input, &output->tune.frequency);
    return tuned;
}

int64_t tuning_sample(const struct tuning_plan *plan, int64_t input_sample)
{
    return (MAX(input_sample - plan->origin, 0) + plan->decimation - 1) / plan->decimation;
}

int64_t tuning_input_sample(const struct tuning_plan *plan, int64_t sample)
{
    return plan->origin + MIN(sample, (INT64_C(1) << 62) / plan->decimation) * plan->decimation;
}
