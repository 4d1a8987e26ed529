/* engine.h: the interface of the engines, which turn packed samples into rows. An engine holds the
 * sample ring and does the arithmetic; every decision about loss, time and rows is made outside it.
 *
 * The sample ring is a circular buffer of packed samples for each substream (the packets that share
 * one counter), addressed by position in bits. A batch is a series of consecutive frames that are
 * transformed together.
 *
 * Work comes in jobs, which use the `n_slots` slots round-robin. A job is any number of `place`
 * calls and then one `submit`, from the dispatcher thread, followed by `wait` from the drain
 * thread. Host memory that a job refers to must come from `pin` and stay untouched until `wait`
 * returns. */
#pragma once

#include "base/row.h"
#include "config/config.h"
#include "engine/reduction.h"

/* The parameters that determine an engine's buffers and FFT plans. */
struct engine_shape {
    uint32_t size, taps, bins;
    bool is_complex;
    uint32_t n_signals;
    uint32_t max_frames;   /* in a batch */
    size_t validity_bytes; /* the largest size of a batch's validity data */
    unsigned n_outputs;
    struct row_layout layouts[MAX_OUTPUTS];
    uint32_t max_rows[MAX_OUTPUTS]; /* the most rows that one batch finishes */
};

struct engine_signal {
    uint32_t substream, interleave_index;
};

/* The engine parameters, which are constant during a segment. */
struct engine_params {
    struct engine_shape shape;
    uint32_t n_substreams;
    size_t sample_ring_bytes; /* the minimum for each substream; a power of two */
    struct sample_layout layout;
    int64_t hop;
    /* [taps * size]: the window divided by full scale, with signs that make the bins come out in
     * ascending order. */
    const float *weights;
    struct engine_signal signals[MAX_SIGNALS];
    double scales[MAX_SIGNALS]; /* factors from |X|^2 to calibrated power */
};

/* A run: equal-sized payloads, evenly spaced in a block, that are consecutive in one substream. */
struct run {
    const uint8_t *source;
    int64_t position; /* in bits */
    uint32_t bits, count;
    uint32_t stride; /* bytes */
    uint32_t substream;
};

struct batch_output {
    uint32_t skipped, n_frames; /* the output uses `n_frames` after the first `skipped` */
    uint32_t first_bin;
    bool needs_whole;
    double threshold;
    uint64_t average, carried;
    uint32_t n_rows, n_parts;
    const uint32_t *counts;
    uint8_t *rows; /* NULL: discard them. The engine writes values and pair_frames. */
};

/* A request to copy the same byte range of every substream out of the sample ring, still packed. */
struct readback {
    uint8_t *target; /* [substream][bytes] */
    uint64_t first_byte;
    size_t bytes;
};

/* Fields here and in struct batch_output mean the same as in struct reduction. A batch may have no
 * frames: it then finishes carried rows, or only marks the point at which its job's blocks are
 * free. */
struct batch {
    int64_t first_sample;
    uint32_t n_frames;
    /* The validity data (see pipeline/validity.h). If nothing is missing, validity_bytes is 0 and
     * the engine ignores the pointers into it. */
    const uint8_t *validity;
    size_t validity_bytes;
    const float *frame_weights;
    /* [substream][mask_words] or NULL. A set bit is a missing sample, counting from
     * first_sample. */
    const uint32_t *mask;
    size_t mask_words;
    struct batch_output outputs[MAX_OUTPUTS];
    struct readback readback; /* only in a batch with no other work */
};

enum stage {
    STAGE_UPLOAD,
    STAGE_COMPUTE,
    STAGE_DOWNLOAD,
    STAGES
};

/* A stage that the job did not have has length 0. */
struct job_times {
    double begin_s[STAGES]; /* since the engine opened; reliable only with compute.trace */
    double length_s[STAGES];
    unsigned stream;
};

/* The rates of plain memory copies, in bits per second. */
struct copy_rates {
    double upload, download;
    double both_ways; /* in each direction, with both running at once */
};

struct engine {
    const struct engine_ops *ops;
    char description[320];
    char bus_address[32]; /* of a GPU, as sysfs names it; empty otherwise */
    unsigned n_slots;
    unsigned n_workers;   /* streams or threads that compute side by side */
    size_t block_bytes;   /* the most memory that the runs of one `place` may span */
    size_t batch_samples; /* the preferred number of samples in a batch */
    /* A batch of narrow samples may grow to this many floats, so that it covers a whole block. */
    size_t max_batch_floats;
};

struct engine_ops {
    /* Bump with every change to this file's types: the CUDA engine is loaded at run time. */
    unsigned version;
    const char *name;
    size_t default_block_bytes;
    bool can_hang; /* the engine waits for a device, so compute.timeout applies */

    int (*open)(struct engine **out, const struct compute_config *compute, size_t block_bytes,
                struct error *err);
    /* Any thread. Allocates host memory that the device can access. Returns NULL on failure. */
    void *(*pin)(struct engine *engine, size_t bytes);
    void (*unpin)(struct engine *engine, void *memory, size_t bytes);
    /* Any thread. Pins memory that the caller has mapped. Returns false if it cannot. */
    bool (*register_memory)(struct engine *engine, void *memory, size_t bytes);
    void (*unregister_memory)(struct engine *engine, void *memory);

    /* Measures the copy rates. The CPU engine sets only `upload`, to the rate of memcpy. */
    int (*time_copies)(struct engine *engine, struct copy_rates *rates, struct error *err);
    /* Fails if the device lacks the memory for `params`. Otherwise sets `host_bytes` to the
     * additional host memory that `prepare` would allocate. Allocates nothing itself. */
    int (*measure)(struct engine *engine, const struct engine_params *params, size_t *host_bytes,
                   struct error *err);
    /* Allocates buffers and FFT plans for `params`. No job may be in flight. The sample ring keeps
     * its samples if the number of substreams is unchanged. */
    int (*prepare)(struct engine *engine, const struct engine_params *params, struct error *err);

    /* Copies the runs, which must all lie in one block, into the sample ring. */
    int (*place)(struct engine *engine, unsigned slot, const struct run *runs, size_t n_runs,
                 struct error *err);
    int (*submit)(struct engine *engine, unsigned slot, const struct batch *batch,
                  struct error *err);
    int (*wait)(struct engine *engine, unsigned slot, struct job_times *times, struct error *err);
    void (*close)(struct engine *engine);
};

enum {
    ENGINE_VERSION = 4
};

/* The symbol under which an engine module exports its struct engine_ops. */
#define ENGINE_MODULE_SYMBOL "wirefft_engine"

/* Returns the number of samples in a frame. */
static inline int64_t engine_span(const struct engine_shape *shape)
{
    return (int64_t)shape->taps * shape->size;
}

/* Whether both shapes can use the same FFT plans. */
bool engine_ffts_equal(const struct engine_shape *a, const struct engine_shape *b);
bool engine_shape_equal(const struct engine_shape *a, const struct engine_shape *b);
/* Whether the batch has frames to transform or rows to finish. */
bool engine_batch_has_work(const struct engine_shape *shape, const struct batch *batch);
/* Describes one product of one output for this batch. The pointers refer to host memory, and the
 * engine must set `scales`. */
struct reduction engine_reduction(const struct engine_shape *shape, const struct batch *batch,
                                  unsigned output, enum product product);
/* Returns the total bytes of the new sample ring that `params` needs, or 0 if the current one, of
 * `n_substreams` times `substream_bytes`, is enough. */
size_t engine_sample_ring_growth(uint32_t n_substreams, size_t substream_bytes,
                                 const struct engine_params *params);
/* Returns the run as one long payload if its payloads are contiguous, and otherwise unchanged. */
struct run engine_coalesce_run(struct run run);
