/* memory_source.h: a source with no network, as fast as the pipeline can take.
 *
 * The first lap of the ring fills each block with packets. Later laps only write new headers over
 * the old, as if a NIC had put the packets there, and list them as any source does. */
#pragma once

#include "capture/source.h"
#include "tools/bench/traffic.h"

/* Its `user` is a struct traffic, whose `lap` it sets. */
extern const struct source_ops source_memory;
