#include "base/channels.h"

#include <math.h>
#include <string.h>

/* The samples from one run of each axis to the next, and from one step within a run to the next. */
struct strides {
    uint32_t outer[AXIS_KINDS], inner[AXIS_KINDS];
};

uint32_t channels_run(const struct channel_order *order, enum axis_kind kind)
{
    for (uint32_t i = 0; i < order->count; i++)
        if (order->axes[i].kind == kind && order->axes[i].run)
            return order->axes[i].run;
    return 1;
}

uint32_t channels_natural_block(const struct channel_order *order)
{
    return order->axes[0].kind == AXIS_TIME ? channels_run(order, AXIS_TIME) : 0;
}

bool channels_equal(const struct channels *a, const struct channels *b)
{
    return a->count == b->count && a->per_packet == b->per_packet && a->block == b->block &&
           a->width_hz == b->width_hz && memcmp(&a->order, &b->order, sizeof(a->order)) == 0;
}

long double channels_width_hz(const struct channels *channels, long double rate_hz)
{
    long double width_hz = channels->width_hz;
    return width_hz == 0 || fabsl(fabsl(width_hz) - rate_hz) <= 1e-9L * rate_hz
               ? copysignl(rate_hz, width_hz)
               : width_hz;
}

static struct strides find_strides(const struct channels *channels, uint32_t interleave)
{
    const uint32_t lengths[] = {channels->block, channels->per_packet, interleave};
    struct strides strides = {0};
    for (uint32_t i = channels->order.count, stride = 1; i-- > 0;) {
        struct axis axis = channels->order.axes[i];
        (axis.run ? strides.inner : strides.outer)[axis.kind] = stride;
        stride *=
            axis.run ? axis.run : lengths[axis.kind] / channels_run(&channels->order, axis.kind);
    }
    return strides;
}

void channels_lay_out(const struct channels *channels, struct sample_layout *layout)
{
    struct strides strides = find_strides(channels, layout->interleave);
    uint32_t run = channels_run(&channels->order, AXIS_TIME), block = channels->block;
    layout->interleave *= channels->per_packet;
    layout->run = 1;
    if (block <= 1)
        return;
    layout->block = block;
    layout->block_shift = block & (block - 1) ? 0 : (uint32_t)__builtin_ctz(block);
    layout->run = run > 1 ? run : block;
    layout->step = run > 1 ? strides.inner[AXIS_TIME] : strides.outer[AXIS_TIME];
    layout->run_step = strides.outer[AXIS_TIME];
}

uint32_t channels_index(const struct channels *channels, uint32_t interleave, uint32_t channel,
                        uint32_t signal)
{
    struct strides strides = find_strides(channels, interleave);
    const uint32_t places[] = {[AXIS_CHANNEL] = channel, [AXIS_SIGNAL] = signal};
    uint32_t index = 0;
    for (enum axis_kind kind = AXIS_CHANNEL; kind < AXIS_KINDS; kind++) {
        uint32_t run = channels_run(&channels->order, kind);
        index +=
            places[kind] / run * strides.outer[kind] + places[kind] % run * strides.inner[kind];
    }
    return index;
}
