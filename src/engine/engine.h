/* engine.h: turns packed samples into rows. An engine holds the timeline and does the arithmetic;
 * every decision about loss, time and rows is made outside it.
 *
 * Work comes in jobs, each in one of `n_slots` slots, used in turn: any number of `place` calls,
 * then one `submit`, both from the dispatcher, then `wait` from the drain. Host memory that a job
 * names comes from `pin` and stays untouched until its `wait` returns. */
#pragma once

#include "base/row.h"
#include "config/config.h"
#include "engine/reduction.h"

/* What decides an engine's buffers and FFT plans. */
struct engine_shape {
    uint32_t size, taps, bins;
    bool is_complex;
    uint32_t n_signals;
    uint32_t max_frames;   /* in a batch */
    size_t validity_bytes; /* the most that a batch's notes take */
    unsigned n_outputs;
    struct row_layout layouts[MAX_OUTPUTS];
    uint32_t max_rows[MAX_OUTPUTS]; /* that a batch finishes */
};

struct engine_signal {
    uint32_t substream, interleave_index;
};

/* Everything that holds for a segment. */
struct engine_params {
    struct engine_shape shape;
    uint32_t n_substreams;
    size_t sample_ring_bytes; /* for each lane, at least; a power of two */
    struct sample_layout layout;
    int64_t hop;
    /* [taps * size]: the window over full scale, signed so that bins come out ascending. */
    const float *weights;
    struct engine_signal signals[MAX_SIGNALS];
    double scales[MAX_SIGNALS]; /* from |X|^2 to P */
};

/* Payloads of one size, evenly spaced in a block, that follow each other in a lane. */
struct run {
    const uint8_t *source;
    int64_t position; /* in bits */
    uint32_t bits, count;
    uint32_t stride; /* bytes */
    uint32_t substream;
};

struct batch_output {
    uint32_t skipped, n_frames; /* the frames of the batch that this output takes */
    uint32_t first_bin;
    bool needs_whole;
    double threshold;
    uint64_t average, carried;
    uint32_t n_rows, n_parts;
    const uint32_t *counts;
    uint8_t *rows; /* NULL: discard them. The engine writes values and pair_frames. */
};

/* The same stretch of every lane of the timeline, to be copied out as it is. */
struct readback {
    uint8_t *target; /* [lane][bytes] */
    uint64_t first_byte;
    size_t bytes;
};

/* The fields mean what they do in struct reduction. A batch may have no frames: it then finishes
 * carried rows, or merely marks the point at which its job's blocks are free. */
struct batch {
    int64_t first_sample;
    uint32_t n_frames;
    /* Where nothing is missing validity_bytes is 0 and the pointers into the notes go unused. */
    const uint8_t *validity;
    size_t validity_bytes;
    const float *frame_weights;
    /* [lane][mask_words] or NULL: a set bit is a missing sample, counting from first_sample. */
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

/* A stage that the job did not have takes no time. */
struct job_times {
    double begin_s[STAGES]; /* since the engine opened; sure only with compute.trace */
    double length_s[STAGES];
    unsigned stream;
};

/* Bits per second of bare copies. */
struct copy_rates {
    double upload, download;
    double both_ways; /* each way, with both at once */
};

struct engine {
    const struct engine_ops *ops;
    char description[320];
    char bus_address[32]; /* of a GPU, as sysfs names it; empty otherwise */
    unsigned n_slots;
    unsigned n_workers;   /* streams or threads that compute side by side */
    size_t block_bytes;   /* the largest stretch that one `place` may span */
    size_t batch_samples; /* a good amount of work for one batch */
};

struct engine_ops {
    /* Bump with every change to this file's types: the CUDA engine is loaded at run time. */
    unsigned version;
    const char *name;
    size_t default_block_bytes;
    bool can_hang; /* it waits for a device, so compute.timeout applies */

    int (*open)(struct engine **out, const struct compute_config *compute, size_t block_bytes,
                struct error *err);
    /* Any thread. Memory that the device can reach, or NULL if it is refused. */
    void *(*pin)(struct engine *engine, size_t bytes);
    void (*unpin)(struct engine *engine, void *memory, size_t bytes);
    /* Any thread. Makes memory that the caller has mapped as good as pinned, or returns false. */
    bool (*register_memory)(struct engine *engine, void *memory, size_t bytes);
    void (*unregister_memory)(struct engine *engine, void *memory);

    /* For an engine with no bus, only `upload` is set: to the rate of memcpy. */
    int (*time_copies)(struct engine *engine, struct copy_rates *rates, struct error *err);
    /* Allocates nothing. Fails if the device cannot hold the recipe; else gives the host memory
     * that `prepare` would take beyond what the engine has. */
    int (*measure)(struct engine *engine, const struct engine_params *params, size_t *host_bytes,
                   struct error *err);
    /* With no job under way. The timeline keeps its samples if the number of lanes is the same. */
    int (*prepare)(struct engine *engine, const struct engine_params *params, struct error *err);

    /* The runs lie in one block. */
    int (*place)(struct engine *engine, unsigned slot, const struct run *runs, size_t n_runs,
                 struct error *err);
    int (*submit)(struct engine *engine, unsigned slot, const struct batch *batch,
                  struct error *err);
    int (*wait)(struct engine *engine, unsigned slot, struct job_times *times, struct error *err);
    void (*close)(struct engine *engine);
};

enum {
    ENGINE_VERSION = 3
};

/* The symbol under which an engine module exports its struct engine_ops. */
#define ENGINE_MODULE_SYMBOL "wirefft_engine"

/* Samples in a frame. */
static inline int64_t engine_span(const struct engine_shape *shape)
{
    return (int64_t)shape->taps * shape->size;
}

/* Whether the same FFT plans serve both. */
bool engine_ffts_equal(const struct engine_shape *a, const struct engine_shape *b);
bool engine_shape_equal(const struct engine_shape *a, const struct engine_shape *b);
/* Whether the batch has frames to transform or rows to finish. */
bool engine_batch_has_work(const struct engine_shape *shape, const struct batch *batch);
/* With pointers into host memory, and `scales` left to the engine. */
struct reduction engine_reduction(const struct engine_shape *shape, const struct batch *batch,
                                  unsigned output, enum product product);
/* Bytes of the timeline that must replace one of this size, or 0 if it suffices. */
size_t engine_sample_ring_growth(uint32_t n_substreams, size_t substream_bytes,
                                 const struct engine_params *params);
/* A run whose payloads touch is the same as one long payload. */
struct run engine_join_run(struct run run);
