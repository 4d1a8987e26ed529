#include "analysis/channel_plan.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "config/channels.h"

#include <inttypes.h>
#include <stdlib.h>

/* The engines index a frame's spectra with 32 bits. */
static const double max_frame_values = 0x1p30;

int channel_plan_check(const struct config *config, const struct output_config *output,
                       const struct segment *segment, struct error *err)
{
    const struct channels *channels = &segment->channels;
    if (segment->reason && (channels->count > 0) != config->input.is_channelised)
        return error_set(
            err,
            "the recording changes between channelised samples and others; give each part a run");
    if (segment->reason && channels_check_output(config, output, channels->count, err) < 0)
        return -1;
    int64_t size = output->fft.size;
    const void *key =
        config_is_set(config, &output->fft.size) ? &output->fft.size : &config->fft.size;
    if ((double)size * channels->count * segment->n_signals > max_frame_values)
        return config_refuse(
            config, key, err,
            "%" PRId64 " bins for each of %u channels of %u signals are more than 2^30; lower it, "
            "or take fewer signals",
            size, channels->count, segment->n_signals);
    if (!channels->count || size == 1 || !(segment->reason || config->input.sample_rate > 0))
        return 0;
    long double width_hz = fabsl(channels_width_hz(channels, segment->rate_hz)),
                kept = size * width_hz / segment->rate_hz;
    if (kept > size)
        return config_refuse(
            config, key, err,
            "channels that lie %s apart but have only %s cannot be split into one axis; "
            "use 1, or if the rate is rounded, set input.sample_rate exactly",
            quantity_label((double)width_hz, "Hz", 9).text,
            quantity_label((double)segment->rate_hz, "S/s", 9).text);
    if (kept < 1 || fabsl(kept - 2 * roundl(kept / 2)) > 2e-9L * kept)
        return config_refuse(config, key, err,
                             "%.9Lg of these %" PRId64
                             " bins would lie within a channel's width, and that must be a "
                             "whole, even number; if the rate is rounded, set input.sample_rate "
                             "exactly",
                             kept, size);
    return 0;
}

static void locate_channels(const struct segment *segment, const struct signal_info *signal,
                            struct engine_signal *sources)
{
    const struct channels *channels = &segment->channels;
    const struct signal_info *groups = segment->signals + segment->n_signals;
    float sign = signal->inverted ? -1 : 1;
    for (uint32_t channel = 0; channel < channels->count; channel++)
        sources[channel] = (struct engine_signal){segment->n_substreams - 1, 0, sign};
    for (const struct signal_info *group = groups; group < groups + segment->n_groups; group++) {
        int64_t end =
            group->id == signal->id - signal->interleave_index
                ? MIN((int64_t)group->first_channel + channels->per_packet, channels->count)
                : 0;
        for (int64_t channel = MAX(group->first_channel, 0); channel < end; channel++)
            sources[channel] =
                (struct engine_signal){group->substream,
                                       channels_index(channels, segment->interleave,
                                                      (uint32_t)(channel - group->first_channel),
                                                      signal->interleave_index),
                                       sign};
    }
}

struct engine_signal *channel_plan_sources(const struct segment *segment,
                                           const struct segment *taken, uint32_t first,
                                           uint32_t n_channels)
{
    uint32_t count = segment->channels.count;
    struct engine_signal *sources =
                             memory_new((size_t)taken->n_signals * n_channels, sizeof(*sources)),
                         *all = memory_new(count, sizeof(*all));
    for (size_t signal = 0; signal < taken->n_signals; signal++) {
        locate_channels(segment, &taken->signals[signal], all);
        for (uint32_t i = 0; i < n_channels; i++)
            sources[signal * n_channels + i] =
                all[segment->channels.width_hz < 0 ? count - 1 - first - i : first + i];
    }
    free(all);
    return sources;
}

void channel_plan_guess(struct segment *segment, const struct input_config *input)
{
    struct channels *channels = &segment->channels;
    *channels =
        input->channels.count ? input->channels : (struct channels){1, 1, 1, CHANNELS_USUAL_ORDER};
    channels->block = channels->block ? channels->block : channels_run(&channels->order, AXIS_TIME);
    uint32_t per_id = channels_groups(channels), room = MAX_SIGNALS - segment->n_signals;
    segment->n_groups = segment->n_substreams =
        MIN(segment->n_substreams * per_id, MIN(room, MAX_SUBSTREAMS));
    segment->n_substreams = MAX(segment->n_substreams, 1);
    for (uint32_t i = 0; i < segment->n_groups; i++)
        segment->signals[segment->n_signals + i] =
            (struct signal_info){(uint64_t)(i / per_id) * segment->interleave, i,
                                 .first_channel = (int32_t)(i % per_id * channels->per_packet)};
}
