/* channels.h: input that arrives already split into channels, and the order of its samples. */
#pragma once

#include "base/format.h"

enum axis_kind {
    AXIS_TIME,
    AXIS_CHANNEL,
    AXIS_SIGNAL,
    AXIS_KINDS
};

/* An axis is named once with no run, and perhaps again, further in, with the length of its runs. */
struct axis {
    uint32_t kind, run;
};

struct channel_order {
    uint32_t count;
    struct axis axes[2 * AXIS_KINDS]; /* the slowest first */
};

struct channels {
    uint32_t count; /* 0 if the input is not channelised */
    uint32_t per_packet;
    /* The samples of each channel after which the order repeats; 0 if the packets must show it. */
    uint32_t block;
    struct channel_order order;
    double width_hz; /* negative if they descend; 0 for the sample rate */
};

#define CHANNELS_USUAL_ORDER                                                                       \
    ((struct channel_order){3, {{AXIS_TIME}, {AXIS_CHANNEL}, {AXIS_SIGNAL}}})

/* Returns how many channels of a signal share a substream. */
static inline uint32_t channels_per_packet(const struct channels *channels)
{
    return channels->count ? channels->per_packet : 1;
}

/* Returns the length of an axis's inner runs, or 1. */
uint32_t channels_run(const struct channel_order *order, enum axis_kind kind);
/* Returns the block that follows from the order alone, or 0 if time is not its slowest axis. */
uint32_t channels_natural_block(const struct channel_order *order);
bool channels_equal(const struct channels *a, const struct channels *b);
/* Returns the step between channels, which is as large as the rate if they differ only by rounding.
 */
long double channels_width_hz(const struct channels *channels, long double rate_hz);

/* Makes each channel of each signal that `layout` interleaves a signal of its own there. */
void channels_lay_out(const struct channels *channels, struct sample_layout *layout);
/* Returns the interleave index in such a layout. `channel` counts from the packet's first. */
uint32_t channels_index(const struct channels *channels, uint32_t interleave, uint32_t channel,
                        uint32_t signal);
