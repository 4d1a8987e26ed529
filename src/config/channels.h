/* channels.h: the settings of channelised input, and what it means for the outputs. */
#pragma once

#include "config/config.h"

/* Reads the `channels` group. Where the input is channelised, an `fft` with no size gets 1. */
void channels_apply_defaults(struct config *config);
int channels_check_input(const struct config *config, struct error *err);
/* Checks an output for input that is channelised, or is not. */
int channels_check_output(const struct config *config, const struct output_config *output,
                          bool is_channelised, struct error *err);
/* Completes a config, before any other thread has it, once its sources have shown whether they are
 * a channelised recording. */
int channels_settle(struct config *config, bool is_recorded, struct error *err);

/* Gives the id of the substream whose packets have this signal id and this value for their first
 * channel. Returns false if they have none of the channels that are taken. */
static inline bool channels_find_substream(const struct input_config *input, uint64_t id,
                                           uint64_t value, uint32_t *substream)
{
    const struct header_config *header = &input->header;
    __int128 start = ((__int128)value - header->channel_first) * header->channel_scale +
                     (input->channel_starts > 1 ? input->channels.per_packet - 1 : 0),
             own = (__int128)id * input->channel_starts + start;
    *substream = (uint32_t)own;
    return start >= 0 && start < input->channel_starts && own < UINT32_MAX;
}

/* These two take that id apart again. */
static inline uint32_t channels_signal_id(const struct input_config *input, uint32_t substream)
{
    return substream / input->channel_starts;
}

static inline int32_t channels_first(const struct input_config *input, uint32_t substream)
{
    return input->channel_starts > 1 ? (int32_t)(substream % input->channel_starts) -
                                           (int32_t)input->channels.per_packet + 1
                                     : 0;
}

/* Returns how many packets it takes to send all channels. */
static inline uint32_t channels_groups(const struct channels *channels)
{
    return channels->count ? (channels->count - 1) / channels->per_packet + 1 : 1;
}
