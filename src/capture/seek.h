/* seek.h: whether a file of bare packets can be skipped through on the way to a slice.
 *
 * That takes packets of one size whose counts say where they belong, and a count at the slice that
 * is about what the file's start leads one to expect. A break that this misses is found by
 * `wirefft join`. */
#pragma once

#include "capture/source.h"

/* Offsets of packets; both 0 for no leap. The packets before it open the segment as they do in a
 * run over the whole file, and those after it settle before the slice begins. */
struct seek_range {
    int64_t from, to;
};

/* For a source whose reader is at its start. */
struct seek_range seek_plan(struct source *source);
