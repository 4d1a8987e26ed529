#include "upload.h"

#include "status.h"

enum {
    /* Copies start on this boundary, which also keeps each payload's alignment. */
    COPY_ALIGNMENT = 256,
};

int upload_open(struct upload *upload, bool is_mapped, size_t block_bytes, struct error *err)
{
    /* Placing is brief and everything waits for it, so it goes before the FFTs. */
    int lowest, highest;
    TRY_CUDA(cudaDeviceGetStreamPriorityRange, &lowest, &highest);
    TRY_CUDA(cudaStreamCreateWithPriority, &upload->bus, cudaStreamNonBlocking, highest);
    upload->is_mapped = is_mapped;
    if (is_mapped) {
        upload->placing = upload->bus;
        return 0;
    }
    TRY_CUDA(cudaStreamCreateWithPriority, &upload->placing, cudaStreamNonBlocking, highest);
    TRY_CUDA(cudaStreamCreateWithPriority, &upload->other_bus, cudaStreamNonBlocking, highest);
    for (struct staging *at = upload->staging; at < upload->staging + STAGING_BUFFERS; at++) {
        TRY_CUDA(cudaMalloc, (void **)&at->memory, block_bytes);
        TRY_CUDA(cudaEventCreateWithFlags, &at->filled, cudaEventDisableTiming);
        TRY_CUDA(cudaEventCreateWithFlags, &at->emptied, cudaEventDisableTiming);
    }
    return 0;
}

void upload_close(struct upload *upload)
{
    for (struct staging *at = upload->staging; at < upload->staging + STAGING_BUFFERS; at++) {
        cudaFree(at->memory);
        if (at->filled)
            cudaEventDestroy(at->filled);
        if (at->emptied)
            cudaEventDestroy(at->emptied);
    }
    cudaFree(upload->timeline.memory);
    if (upload->placing && !upload->is_mapped)
        cudaStreamDestroy(upload->placing);
    if (upload->other_bus)
        cudaStreamDestroy(upload->other_bus);
    if (upload->bus)
        cudaStreamDestroy(upload->bus);
}

size_t upload_growth(const struct upload *upload, const struct recipe *recipe)
{
    return engine_timeline_growth(upload->n_lanes, upload->timeline.lane_bytes, recipe);
}

int upload_prepare(struct upload *upload, const struct recipe *recipe, struct error *err)
{
    upload->big_endian = recipe->layout.format.big_endian;
    size_t bytes = upload_growth(upload, recipe);
    if (!bytes)
        return 0;
    struct device_timeline old = upload->timeline, grown = {NULL, recipe->timeline_bytes};
    TRY_CUDA(cudaMalloc, (void **)&grown.memory, bytes);
    upload->timeline = grown;
    cudaMemsetAsync(grown.memory, 0, bytes, upload->bus);
    /* Repeating the old buffer puts every position where the longer mask will look for it. */
    for (size_t at = 0; at < bytes && upload->n_lanes == recipe->n_lanes; at += old.lane_bytes)
        cudaMemcpyAsync(grown.memory + at, old.memory + at / grown.lane_bytes * old.lane_bytes,
                        old.lane_bytes, cudaMemcpyDeviceToDevice, upload->bus);
    upload->n_lanes = recipe->n_lanes;
    cudaStreamSynchronize(upload->bus);
    cudaFree(old.memory);
    return status_cuda(cudaGetLastError(), "growing the timeline", err);
}

static int copy_straight(const struct upload *upload, struct run run, struct error *err)
{
    size_t lane_bytes = upload->timeline.lane_bytes, bytes = run.bits / 8;
    size_t at = (size_t)run.position / 8 % lane_bytes, first = MIN(bytes, lane_bytes - at);
    uint8_t *lane = upload->timeline.memory + run.lane * lane_bytes;
    TRY_CUDA(cudaMemcpyAsync, lane + at, run.source, first, cudaMemcpyHostToDevice, upload->bus);
    if (first < bytes)
        TRY_CUDA(cudaMemcpyAsync, lane, run.source + first, bytes - first, cudaMemcpyHostToDevice,
                 upload->bus);
    return 0;
}

/* A payload at `host` in the block is at `device` for the kernel. */
static int spread(const struct upload *upload, const struct run *runs, size_t n_runs,
                  const uint8_t *host, const uint8_t *device, struct error *err)
{
    struct device_run table[RUNS_PER_LAUNCH];
    for (size_t done = 0; done < n_runs; done += RUNS_PER_LAUNCH) {
        unsigned count = (unsigned)MIN(n_runs - done, RUNS_PER_LAUNCH);
        for (unsigned i = 0; i < count; i++) {
            struct run run = engine_join_run(runs[done + i]);
            table[i] = (struct device_run){device + (run.source - host),
                                           run.position,
                                           run.bits,
                                           run.count,
                                           run.stride,
                                           run.lane};
        }
        kernel_place(upload->timeline, table, count, upload->big_endian, upload->placing);
    }
    return status_cuda(cudaGetLastError(), "the placing kernel", err);
}

int upload_runs(struct upload *upload, const struct run *runs, size_t n_runs, struct error *err)
{
    if (upload->is_mapped)
        return spread(upload, runs, n_runs, runs->source, runs->source, err);
    /* Not beside a payload that shares a word with this one: its kernel would undo the copy. */
    struct run only = engine_join_run(runs[0]);
    if (n_runs == 1 && only.count == 1 && only.position % 32 == 0 && only.bits % 32 == 0)
        return copy_straight(upload, only, err);

    const uint8_t *begin = runs->source, *end = begin;
    for (const struct run *run = runs; run < runs + n_runs; run++) {
        begin = MIN(begin, run->source);
        end = MAX(end, run->source + (size_t)(run->count - 1) * run->stride + (run->bits + 7) / 8);
    }
    begin -= (uintptr_t)begin % COPY_ALIGNMENT;
    size_t bytes = round_up((size_t)(end - begin), 16);

    struct staging *staging = &upload->staging[upload->next_staging++ % STAGING_BUFFERS];
    TRY_CUDA(cudaStreamWaitEvent, upload->bus, staging->emptied, 0);
    TRY_CUDA(cudaMemcpyAsync, staging->memory, begin, bytes, cudaMemcpyHostToDevice, upload->bus);
    TRY_CUDA(cudaEventRecord, staging->filled, upload->bus);
    TRY_CUDA(cudaStreamWaitEvent, upload->placing, staging->filled, 0);
    if (spread(upload, runs, n_runs, begin, staging->memory, err) < 0)
        return -1;
    TRY_CUDA(cudaEventRecord, staging->emptied, upload->placing);
    return 0;
}

void upload_turn(struct upload *upload)
{
    if (!upload->other_bus)
        return;
    cudaStream_t last = upload->bus;
    upload->bus = upload->other_bus;
    upload->other_bus = last;
}

int upload_fetch(const struct upload *upload, const struct fetch *fetch, cudaStream_t stream,
                 struct error *err)
{
    size_t lane_bytes = upload->timeline.lane_bytes, at = fetch->first_byte % lane_bytes;
    size_t first = MIN(fetch->bytes, lane_bytes - at);
    for (size_t lane = 0; lane < upload->n_lanes; lane++) {
        const uint8_t *source = upload->timeline.memory + lane * lane_bytes;
        uint8_t *target = fetch->target + lane * fetch->bytes;
        TRY_CUDA(cudaMemcpyAsync, target, source + at, first, cudaMemcpyDeviceToHost, stream);
        if (first < fetch->bytes)
            TRY_CUDA(cudaMemcpyAsync, target + first, source, fetch->bytes - first,
                     cudaMemcpyDeviceToHost, stream);
    }
    return 0;
}
