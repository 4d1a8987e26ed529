/* engine.h: the interface of the engines, which turn packed samples into rows. An engine does the
 * arithmetic; which frames go into which rows is decided outside it.
 *
 * The sample ring is a circular buffer of packed samples for each substream (the packets that share
 * one counter), addressed by position in bits. A batch is a series of consecutive frames. A
 * transform makes their spectra, and each output's reducer makes rows of those. A tuner makes
 * tuned samples of them instead, in a ring of its own, which later batches read.
 *
 * Work comes in jobs, which use the `n_slots` slots round-robin. A job is any number of `place`
 * calls and then one `submit`, from the dispatcher thread, followed by `wait` from the drain
 * thread. The batch and all that it refers to must stay untouched until `wait` returns. Blocks and
 * rows must come from `pin`. */
#pragma once

#include "config/config.h"
#include "engine/reduction.h"
#include "engine/tuning.h"

/* What the sample ring holds throughout a segment. */
struct ring_params {
    struct sample_buffer buffer;
    struct sample_layout layout;
    uint32_t n_signals;
    const struct engine_signal *signals;
};

static inline bool ring_takes_all_signals(const struct ring_params *ring)
{
    return ring->n_signals == ring->buffer.n_substreams * ring->layout.interleave;
}

struct reducer_shape {
    struct row_layout layout;
    uint32_t all_bins, max_frames; /* of its transform */
    uint32_t max_rows;             /* that one batch finishes */
};

/* The periodic window, with signs that put the bins of complex samples in ascending order. */
struct engine_window {
    const float *weights; /* [taps * size], with zeros after the frame's samples */
    double energy;        /* the sum of their squares */
    double sum;           /* without those signs */
};

/* The bytes that some transforms and reducers take. All of a kind share their scratch memory. */
struct footprint {
    size_t own, transform_scratch, reducer_scratch;
};

/* A run: equal-sized payloads, evenly spaced in a block, that are consecutive in one substream. */
struct run {
    const uint8_t *source;
    int64_t position; /* in bits */
    uint32_t bits, count;
    uint32_t stride; /* bytes */
    uint32_t substream;
};

/* A ring of rows in the engine's own memory, and the slot from which a batch fills it. */
struct shared_rows {
    uint8_t *memory;
    size_t n_slots, first_slot;
};

struct batch_output {
    void *reducer;
    struct reduction work;
    struct shared_rows shared; /* if it has memory, `work.rows` gets only the rows' heads */
};

struct batch_tuner {
    void *tuner;
    int64_t first_frame; /* which begins at tuned sample `first_frame` x TUNER_HOP */
};

/* A request to copy the same byte range of every substream out of the sample ring, still packed. */
struct readback {
    uint8_t *target; /* [substream][bytes] */
    uint64_t first_byte;
    size_t bytes;
};

/* A batch may have no frames: it then finishes carried rows, or only marks the point at which its
 * job's blocks are free. */
struct batch {
    void *transform;
    void *source; /* the tuner whose ring it reads, once its earlier batches are done; or NULL */
    int64_t first_sample;
    struct grid grid; /* from there */
    uint32_t n_frames;
    struct gap *gaps; /* ordered by signal, and then by sample */
    size_t n_gaps;
    /* Frames that lack samples are used too, so those samples must be zeroed. */
    bool uses_lossy_frames;
    unsigned n_outputs;
    struct batch_output outputs[MAX_OUTPUTS];
    unsigned n_tuners;
    struct batch_tuner tuners[MAX_OUTPUTS];
    struct readback readback; /* only in a batch with no other work */
};

enum stage {
    STAGE_UPLOAD,
    STAGE_COMPUTE,
    STAGE_DOWNLOAD,
    STAGES
};

/* A stage that the job did not have has length 0. */
struct job_result {
    double begin_s[STAGES]; /* since the engine opened; reliable only with compute.trace */
    double length_s[STAGES];
    unsigned stream;
    uint64_t non_finite; /* samples of the ring's signals that the job placed */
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
    bool has_own_memory;  /* its buffers do not lie in host memory */
    unsigned n_slots;
    unsigned n_workers;   /* streams or threads that compute side by side */
    size_t block_bytes;   /* the most memory that the runs of one `place` may span */
    size_t batch_samples; /* the preferred number of samples in a batch */
    /* A batch of narrow samples may grow to this many floats, so that it covers a whole block. */
    size_t max_batch_floats;
    size_t shared_bytes; /* a good size for `allocate_shared`; 0 if it cannot share its memory */
};

struct engine_ops {
    /* Bump with every change to the types that engines see: the CUDA engine is loaded at run time.
     */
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
    /* Only for an engine with its own memory. */
    int (*query_memory)(struct engine *engine, size_t *free_bytes, size_t *total_bytes,
                        struct error *err);
    /* Adds to `footprint` what the two, of which either may be NULL, would take. */
    int (*measure)(struct engine *engine, const struct transform_shape *transform,
                   const struct reducer_shape *reducer, struct footprint *footprint,
                   struct error *err);

    /* Any thread, for this group, while jobs are in flight that do not use the object. `allocate`
     * gives memory for a sample ring, or NULL. A transform keeps the pointer to its shape. */
    void *(*allocate)(struct engine *engine, size_t bytes);
    /* Also writes the 64 bytes by which other processes can open the memory. */
    void *(*allocate_shared)(struct engine *engine, size_t bytes, uint8_t *handle);
    void (*release)(struct engine *engine, void *memory, size_t bytes);
    int (*create_transform)(struct engine *engine, const struct transform_shape *shape,
                            struct engine_window window, void **out, struct error *err);
    void (*destroy_transform)(struct engine *engine, void *transform);
    int (*create_reducer)(struct engine *engine, const struct reducer_shape *shape, void **out,
                          struct error *err);
    int (*set_signals)(struct engine *engine, void *reducer, const struct row_signal *signals,
                       struct error *err);
    void (*destroy_reducer)(struct engine *engine, void *reducer);
    int (*create_tuner)(struct engine *engine, const struct tuner_shape *shape, void **out,
                        struct error *err);
    int (*set_mixers)(struct engine *engine, void *tuner, const struct mixer *mixers,
                      struct error *err);
    void (*destroy_tuner)(struct engine *engine, void *tuner);

    /* No job may be in flight. Unless `kept_byte` is negative, the samples from that byte on are
     * copied over from the last ring, which must be smaller. `ring->signals` must stay valid. */
    int (*use_ring)(struct engine *engine, const struct ring_params *ring, int64_t kept_byte,
                    struct error *err);
    /* Copies the runs, which must all lie in one block, into the sample ring. */
    int (*place)(struct engine *engine, unsigned slot, const struct run *runs, size_t n_runs,
                 struct error *err);
    int (*submit)(struct engine *engine, unsigned slot, const struct batch *batch,
                  struct error *err);
    int (*wait)(struct engine *engine, unsigned slot, struct job_result *result, struct error *err);
    void (*close)(struct engine *engine);
};

enum {
    /* A new step or setting changes it by itself. */
    ENGINE_VERSION = 9 << 20 | STEPS << 12 | sizeof(struct fft_config)
};

/* The symbol under which an engine module exports its struct engine_ops. */
#define ENGINE_MODULE_SYMBOL "wirefft_engine"

/* Divides one allocation among buffers. While `memory` is NULL, it only adds up their sizes. */
struct arena {
    uint8_t *memory;
    size_t bytes;
};

void *arena_take(struct arena *arena, size_t bytes);
/* Describes a tuner's ring, in which each signal is a substream. */
struct ring_params tuner_ring(const struct tuner_shape *shape, uint8_t *memory);
/* Returns the run as one long payload if its payloads are contiguous, and otherwise unchanged. */
struct run engine_coalesce_run(struct run run);
