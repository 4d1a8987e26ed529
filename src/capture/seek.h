/* seek.h: decides whether a file of bare packets can be skipped through to reach a slice, the part
 * of the input that `--slice K/N` selects.
 *
 * Seeking needs packets of one size whose counters give their position, and a counter at the slice
 * that is close to the value extrapolated from the start of the file. `wirefft join` detects any
 * discontinuity that this check misses. */
#pragma once

#include "capture/source.h"

/* The file offsets to skip between, both at packet boundaries; both 0 for no seek. The packets
 * before `from` start the segment just as when the whole file is read. Those after `to` let the
 * sequencer accept the counter's jump before the slice begins. */
struct seek_range {
    int64_t from, to;
};

/* Returns the range to skip. The source's reader must be at the start of the file. */
struct seek_range seek_plan(struct source *source);
