/* upload.h: the sample ring in GPU memory, with uploads into it and readbacks out of it.
 *
 * With copy transfer, part of a block is copied to a staging buffer on one stream. A kernel on a
 * second stream then scatters its payloads into the sample ring, so that the next copy need not
 * wait for the kernel. With mapped transfer, that kernel reads the block in host memory
 * directly. */
#pragma once

#include "engine/engine.h"
#include "kernels.h"

/* One for each job that is in flight by default, so that a copy seldom has to wait for its buffer.
 * The bus idles for microseconds at each event of the copy stream. */
enum {
    STAGING_BUFFERS = 12
};

struct upload {
    bool is_mapped;
    struct ring_params ring;
    struct engine_signal *signals; /* the ring's, on the GPU; used if not all signals are taken */
    /* For each slot, the samples so far that were not finite. Kernels add to it in host memory. */
    unsigned long long *non_finite;
    /* Carries all copies to the GPU. A second stream gains nothing: they share one copy engine. */
    cudaStream_t copy_stream;
    cudaEvent_t copied;
    bool has_unawaited_copy; /* place_stream does not yet wait for the last copy */
    /* Runs kernel_place. With mapped transfer it is the same stream as copy_stream. */
    cudaStream_t place_stream;
    struct staging {
        uint8_t *memory;
        cudaEvent_t emptied;
    } staging[STAGING_BUFFERS];
    unsigned next_staging;
};

/* The caller must call upload_close even if this fails. */
int upload_open(struct upload *upload, bool is_mapped, const struct engine *engine,
                struct error *err);
void upload_close(struct upload *upload);

/* These two behave as `use_ring` and `place` in struct engine_ops. */
int upload_use_ring(struct upload *upload, const struct ring_params *ring, int64_t kept_byte,
                    struct error *err);
int upload_runs(struct upload *upload, unsigned slot, const struct run *runs, size_t n_runs,
                struct error *err);
/* Makes place_stream wait for all copies so far. */
int upload_await_copies(struct upload *upload, struct error *err);
/* Queues the readback's copies on `stream`, which must already wait for place_stream. */
int upload_readback(const struct upload *upload, const struct readback *readback,
                    cudaStream_t stream, struct error *err);
