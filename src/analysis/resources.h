/* resources.h: the memory and FFT plans that an output needs for a segment, checked against free
 * memory before they are allocated. Any thread, while no job in flight uses them. */
#pragma once

#include "analysis/plan.h"
#include "analysis/tuner.h"
#include "output/writer.h"
#include "snapshot/snapshots.h"

struct resources {
    const struct config *config;
    const struct output_config *output;
    struct writer *writer;

    struct plan plan;
    /* Valid unless the plan has an idle_reason. The row description begins with the segment. */
    struct tuner tuner; /* if it is tuned */
    struct transform *transform;
    struct reducer_shape reducer_shape;
    void *reducer;
    const struct row_desc *row_desc;
    struct queue_buffer *buffer;
};

struct fitting {
    struct transforms *transforms;
    const struct config *config; /* for the history of snapshots */
    const struct segment *segment;
    bool is_live;
    struct sample_buffer ring;   /* the one in use */
    struct sample_buffer *spare; /* replaced by a larger one if neither is enough */
    struct snapshots *snapshots; /* or NULL, to leave their buffer alone */
    int64_t other_ring_samples;  /* the most that an output outside the list needs */
    /* Only check that all would fit, along with `other_bytes` more on the host. */
    bool only_checks;
    size_t other_bytes;
};

/* `writer` may be NULL for a mere check. */
void resources_init(struct resources *resources, const struct config *config,
                    const struct output_config *output, struct writer *writer);
/* Gives the outputs, and the sample ring, what the segment needs. It is quick where an output
 * already has resources of the same shape. */
int resources_fit(struct resources *const *list, unsigned count, const struct fitting *fitting,
                  struct error *err);
void resources_free(struct resources *resources, struct transforms *transforms);
