/* channels.h: frames of one sample of each channel. These have no FFT, and are far too small to go
 * through the steps one by one, so several frames of all channels are unpacked at once. */
#pragma once

#include "engine/cpu/step.h"

/* Returns the most frames that channels_unpack gives at once. */
uint32_t channels_tile_frames(const struct transform_shape *shape);
/* Sets the weights of the batch's frames, [frame][signal], by its gaps. */
void channels_weigh(const struct cpu_frame *frame, float *weights);
/* Gives frames from `first` on as [frame][signal], and returns their number. If there are
 * `weights`, it clears those of samples that are not finite, and zeroes what is missing. */
uint32_t channels_unpack(const struct cpu_frame *frame, uint32_t first, float *weights,
                         float *tile);
