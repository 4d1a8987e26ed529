/* memory_source.h: a source that makes packets in memory, as fast as the pipeline can take them.
 *
 * The first pass through the ring fills each block with whole packets. Later passes rewrite only
 * the headers and keep the payloads, as if a NIC had put the packets there. The packets go through
 * the block writer like those of any other source. */
#pragma once

#include "capture/source.h"
#include "tools/bench/traffic.h"

/* The source's `user` must point to a struct traffic. The source sets that struct's `period`. */
extern const struct source_ops source_memory;
