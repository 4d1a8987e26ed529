/* engine_driver.h: draws a random workload, and runs it on an engine without the pipeline. The
 * program's own analyses make the batches. */
#pragma once

#include "analysis/analysis.h"

/* The same seed gives every engine the same samples, losses and settings. */
struct workload {
    uint64_t seed;
    const struct config *config;
    struct segment segment;
    struct signal_info signals[MAX_SIGNALS];
    uint32_t packet_bits, header_bytes, n_packets; /* packets of each substream */
    double loss;
    bool has_non_finite;
    char settings[2048]; /* for a failure's message */
};

struct driver {
    struct engine *engine;
    uint8_t *blocks, *rows; /* pinned: a block for each slot, and the rows of all outputs */

    uint64_t n_submitted, n_done; /* jobs; an engine takes its slots in turn */

    /* What the last workload gave. */
    struct row_layout layouts[MAX_OUTPUTS];
    uint8_t *output_rows[MAX_OUTPUTS];
    size_t n_rows[MAX_OUTPUTS];
    uint64_t non_finite;
    struct readback readback; /* of all the samples */
};

void workload_draw(struct workload *workload, uint64_t seed);
void workload_free(struct workload *workload);

/* `compute` is a config group, such as `{ backend = "cpu"; }`. */
void driver_open(struct driver *driver, const char *compute);
void driver_close(struct driver *driver);
void driver_run(struct driver *driver, const struct workload *workload);
