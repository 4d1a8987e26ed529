/* upload.h: the sample ring in GPU memory, with uploads into it and readbacks out of it.
 *
 * With copy transfer, part of a block is copied to a staging buffer on one stream. A kernel on a
 * second stream then scatters its payloads into the sample ring, so that the next copy need not
 * wait for the kernel. With mapped transfer, that kernel reads the block in host memory
 * directly. */
#pragma once

#include "engine/engine.h"
#include "kernels.h"

enum {
    STAGING_BUFFERS = 4
};

struct upload {
    bool is_mapped, big_endian;
    struct device_sample_ring sample_ring;
    uint32_t n_substreams;
    /* Carries all of the current job's copies to the GPU. */
    cudaStream_t copy_stream;
    /* Carries the next job's. Two streams alternate because the bus idles between one stream's
     * copies. */
    cudaStream_t next_copy_stream;
    /* Runs kernel_place. With mapped transfer it is the same stream as copy_stream. */
    cudaStream_t place_stream;
    struct staging {
        uint8_t *memory;
        cudaEvent_t filled, emptied;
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
/* Swaps the two copy streams. Call it after each job that uploads samples. */
void upload_swap_streams(struct upload *upload);
/* Queues the readback's copies on `stream`, which must already wait for place_stream. */
int upload_readback(const struct upload *upload, const struct readback *readback,
                    cudaStream_t stream, struct error *err);
