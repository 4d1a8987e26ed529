/* channel_gaps.h: makes a row of channelised input look to a tracker as if all its channels had the
 * same frames, in such a way that loss begins no event and does not lower the floor. */
#pragma once

#include "detect/tracker.h"

/* Before tracker_begin: gives each empty channel of the held rows the values that it has in
 * another. */
void channel_gaps_fill_first(struct tracker *tracker, uint8_t *rows, size_t n_rows);
/* Before tracker_add_row. */
void channel_gaps_fill(struct tracker *tracker, uint8_t *row);
