/* samples.h: guesses a sample format from the samples alone. */
#pragma once

#include "base/format.h"

#include <stddef.h>
#include <stdint.h>

/* Returns the most likely format of `count` payloads of `bytes` each. Every payload must begin at a
 * sample boundary. `samples_per_signal` is how many samples of each signal a payload holds, or 0 if
 * that is unknown. */
struct format samples_guess(const uint8_t *const *payloads, size_t count, size_t bytes,
                            uint64_t samples_per_signal);
