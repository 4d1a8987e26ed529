/* floor.h: one signal's noise floor, a running average of each bin's power. A bin is hot when its
 * power exceeds the threshold: detect.above_noise_db over the floor, or the fixed
 * detect.threshold_db. */
#pragma once

#include "output/row_desc.h"

/* The floor averages over at least this many rows, however short detect.noise_time is. */
enum {
    FLOOR_MIN_ROWS = 64
};

struct floor {
    size_t bins;
    float *level;
    uint8_t *is_hot; /* in the latest row that had frames */
    double frames;   /* the number of frames averaged into `level` */
};

/* Returns false if allocation fails. Call floor_free() in either case. */
bool floor_init(struct floor *floor, size_t bins);
void floor_free(struct floor *floor);
/* Marks the row's hot bins, and averages the other bins into the floor. `frames` must not be 0. */
void floor_update(struct floor *floor, const struct row_desc *row_desc, const float *power,
                  uint32_t frames);
/* Marks every bin as not hot. Call it after rows that had no frames or were dropped. */
void floor_clear_hot(struct floor *floor);
/* Restarts the average of every bin. */
void floor_restart(struct floor *floor);
/* Sets the floor of bins [first, end) from `power`, so that a steady signal there counts as noise
 * from now on. Does nothing with a fixed threshold. */
void floor_set_from_power(struct floor *floor, const struct row_desc *row_desc, const float *power,
                          size_t first, size_t end);
/* Estimates the events per second that noise alone would cause in these rows. Returns 0 with a
 * fixed threshold. */
double floor_false_alarms_per_s(const struct row_desc *row_desc);
