/* floor.h: one signal's running noise floor, and which bins of a row rise above it or above the
 * fixed level. */
#pragma once

#include "output/row_desc.h"

/* Rows that a floor remembers, however short detect.noise_time is. */
enum {
    FLOOR_MIN_ROWS = 64
};

struct floor {
    size_t bins;
    float *level;
    uint8_t *is_hot; /* in the latest row that had frames */
    double frames;   /* that went into the level */
};

/* False if memory is refused. floor_free follows. */
bool floor_open(struct floor *floor, size_t bins);
void floor_free(struct floor *floor);
/* Marks the hot bins and learns from the others. For a row with frames. */
void floor_judge(struct floor *floor, const struct row_desc *row_desc, const float *power,
                 uint32_t frames);
/* After rows that had no frames, or were dropped. */
void floor_cool(struct floor *floor);
/* Learns every bin anew. */
void floor_restart(struct floor *floor);
/* Takes these bins' power for noise from now on. */
void floor_accept(struct floor *floor, const struct row_desc *row_desc, const float *power,
                  size_t first, size_t end);
/* Events a second that noise alone would make in this series; 0 for a fixed level. */
double floor_false_alarms_per_s(const struct row_desc *row_desc);
