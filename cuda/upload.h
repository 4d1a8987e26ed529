/* upload.h: the timeline in GPU memory, and the ways in and out.
 *
 * With copies, a stretch of a block goes to a staging buffer on one stream, and a kernel on a
 * second stream spreads its payloads, so that the next copy need not wait for it. With mapped
 * memory that kernel reads the block itself. */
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
    cudaStream_t bus;       /* carries all of one job that crosses to the GPU */
    cudaStream_t other_bus; /* and the next job, since the bus idles between one stream's copies */
    cudaStream_t placing;   /* the same as `bus`, where memory is mapped */
    struct staging {
        uint8_t *memory;
        cudaEvent_t filled, emptied;
    } staging[STAGING_BUFFERS];
    unsigned next_staging;
};

/* upload_close follows whether or not this succeeds. */
int upload_open(struct upload *upload, bool is_mapped, size_t block_bytes, struct error *err);
void upload_close(struct upload *upload);

/* GPU memory that upload_prepare would newly take. */
size_t upload_growth(const struct upload *upload, const struct engine_params *params);
int upload_prepare(struct upload *upload, const struct engine_params *params, struct error *err);
int upload_runs(struct upload *upload, const struct run *runs, size_t n_runs, struct error *err);
/* After each job. */
void upload_swap_streams(struct upload *upload);
/* Queues the copies on `stream`, which has waited for the placing. */
int upload_readback(const struct upload *upload, const struct readback *readback,
                    cudaStream_t stream, struct error *err);
