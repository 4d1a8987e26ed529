/* samples.h: guesses a sample format from the samples alone. */
#pragma once

#include "base/format.h"

#include <stddef.h>
#include <stdint.h>

/* The payloads begin at a whole sample. With `instants`, each is known to hold that many samples
 * of each of its signals; else it is 0. */
struct format samples_guess(const uint8_t *const *payloads, size_t count, size_t bytes,
                            uint64_t instants);
