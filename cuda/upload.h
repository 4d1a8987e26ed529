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
    bool is_mapped, big_endian;
    struct device_sample_ring sample_ring;
    uint32_t n_substreams;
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
int upload_open(struct upload *upload, bool is_mapped, size_t block_bytes, struct error *err);
void upload_close(struct upload *upload);

/* Returns the bytes of GPU memory that upload_prepare would allocate. */
size_t upload_growth(const struct upload *upload, const struct engine_params *params);
int upload_prepare(struct upload *upload, const struct engine_params *params, struct error *err);
int upload_runs(struct upload *upload, const struct run *runs, size_t n_runs, struct error *err);
/* Queues a copy that the job's batch needs, and that no kernel has to place. */
int upload_copy(struct upload *upload, void *target, const void *source, size_t bytes,
                struct error *err);
/* Makes place_stream wait for all copies so far. */
int upload_await_copies(struct upload *upload, struct error *err);
/* Queues the readback's copies on `stream`, which must already wait for place_stream. */
int upload_readback(const struct upload *upload, const struct readback *readback,
                    cudaStream_t stream, struct error *err);
