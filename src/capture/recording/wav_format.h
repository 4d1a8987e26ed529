/* wav_format.h: the sample format of a WAV or RF64 file, as libsndfile reads it. The samples go to
 * the engine unconverted. */
#pragma once

#include "capture/recording/recording.h"

/* `chunk` is the whole fmt chunk. Two channels are I and Q unless input.format is
 * real, and any other number of channels are real signals. */
int wav_read_format(const uint8_t *chunk, size_t bytes, const struct config *config,
                    struct context *context, struct error *err);
