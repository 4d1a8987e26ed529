#include "upload.h"

#include "device.h"
#include "status.h"

enum {
    /* Copies start on this boundary, which also keeps each payload's alignment. */
    COPY_ALIGNMENT = 256,
};

int upload_open(struct upload *upload, bool is_mapped, const struct engine *engine,
                struct error *err)
{
    /* The place kernel is short and all other work waits for it, so it gets priority over the
     * FFTs. */
    int lowest, highest;
    TRY_CUDA(cudaDeviceGetStreamPriorityRange, &lowest, &highest);
    TRY_CUDA(cudaStreamCreateWithPriority, &upload->copy_stream, cudaStreamNonBlocking, highest);
    upload->is_mapped = is_mapped;
    TRY_CUDA(cudaMalloc, (void **)&upload->signals, MAX_SIGNALS * sizeof(*upload->signals));
    size_t counts_bytes = engine->n_slots * sizeof(*upload->non_finite);
    TRY_CUDA(cudaHostAlloc, (void **)&upload->non_finite, counts_bytes, cudaHostAllocMapped);
    memset(upload->non_finite, 0, counts_bytes);
    if (is_mapped) {
        upload->place_stream = upload->copy_stream;
        return 0;
    }
    TRY_CUDA(cudaStreamCreateWithPriority, &upload->place_stream, cudaStreamNonBlocking, highest);
    TRY_CUDA(cudaEventCreateWithFlags, &upload->copied, cudaEventDisableTiming);
    for (struct staging *at = upload->staging; at < upload->staging + STAGING_BUFFERS; at++) {
        TRY_CUDA(cudaMalloc, (void **)&at->memory, engine->block_bytes);
        TRY_CUDA(cudaEventCreateWithFlags, &at->emptied, cudaEventDisableTiming);
    }
    return 0;
}

void upload_close(struct upload *upload)
{
    for (struct staging *at = upload->staging; at < upload->staging + STAGING_BUFFERS; at++) {
        cudaFree(at->memory);
        if (at->emptied)
            cudaEventDestroy(at->emptied);
    }
    cudaFree(upload->signals);
    cudaFreeHost(upload->non_finite);
    if (upload->place_stream && !upload->is_mapped)
        cudaStreamDestroy(upload->place_stream);
    if (upload->copied)
        cudaEventDestroy(upload->copied);
    if (upload->copy_stream)
        cudaStreamDestroy(upload->copy_stream);
}

int upload_use_ring(struct upload *upload, const struct ring_params *ring, int64_t kept_byte,
                    struct error *err)
{
    const struct sample_buffer from = upload->ring.buffer, to = ring->buffer;
    upload->ring = *ring;
    if (kept_byte < 0)
        return ring->layout.format.kind != NUMBER_FLOAT || ring_takes_all_signals(ring)
                   ? 0
                   : device_copy(upload->signals, ring->signals,
                                 ring->n_signals * sizeof(*ring->signals), err);
    size_t first = (size_t)kept_byte, at = first % from.substream_bytes,
           rest = from.substream_bytes - at;
    for (size_t substream = 0; substream < from.n_substreams; substream++) {
        const uint8_t *source = from.memory + substream * from.substream_bytes;
        uint8_t *target = to.memory + substream * to.substream_bytes;
        TRY_CUDA(cudaMemcpyAsync, target + first % to.substream_bytes, source + at, rest,
                 cudaMemcpyDeviceToDevice, upload->copy_stream);
        TRY_CUDA(cudaMemcpyAsync, target + (first + rest) % to.substream_bytes, source, at,
                 cudaMemcpyDeviceToDevice, upload->copy_stream);
    }
    return status_cuda(cudaStreamSynchronize(upload->copy_stream), "growing the sample ring", err);
}

static int upload_copy(struct upload *upload, void *target, const void *source, size_t bytes,
                       struct error *err)
{
    upload->has_unawaited_copy = !upload->is_mapped;
    TRY_CUDA(cudaMemcpyAsync, target, source, bytes, cudaMemcpyHostToDevice, upload->copy_stream);
    return 0;
}

int upload_await_copies(struct upload *upload, struct error *err)
{
    if (!upload->has_unawaited_copy)
        return 0;
    upload->has_unawaited_copy = false;
    TRY_CUDA(cudaEventRecord, upload->copied, upload->copy_stream);
    TRY_CUDA(cudaStreamWaitEvent, upload->place_stream, upload->copied, 0);
    return 0;
}

static int copy_direct(struct upload *upload, struct run run, struct error *err)
{
    size_t substream_bytes = upload->ring.buffer.substream_bytes, bytes = run.bits / 8;
    size_t at = (size_t)run.position / 8 % substream_bytes,
           first = MIN(bytes, substream_bytes - at);
    uint8_t *substream = upload->ring.buffer.memory + run.substream * substream_bytes;
    if (upload_copy(upload, substream + at, run.source, first, err) < 0)
        return -1;
    return first < bytes ? upload_copy(upload, substream, run.source + first, bytes - first, err)
                         : 0;
}

/* Lists the next runs for a kernel, which sees host address `host` at address `device`. Returns
 * their number. */
static unsigned list_runs(const struct run *runs, size_t n_runs, const uint8_t *host,
                          const uint8_t *device, struct device_run table[RUNS_PER_LAUNCH])
{
    unsigned count = (unsigned)MIN(n_runs, RUNS_PER_LAUNCH);
    for (unsigned i = 0; i < count; i++) {
        struct run run = engine_coalesce_run(runs[i]);
        table[i] = (struct device_run){device + (run.source - host),
                                       run.position,
                                       run.bits,
                                       run.count,
                                       run.stride,
                                       run.substream};
    }
    return count;
}

static int launch_place(const struct upload *upload, const struct run *runs, size_t n_runs,
                        const uint8_t *host, const uint8_t *device, struct error *err)
{
    struct device_run table[RUNS_PER_LAUNCH];
    for (size_t done = 0; done < n_runs; done += RUNS_PER_LAUNCH)
        kernel_place(upload->ring.buffer, table,
                     list_runs(runs + done, n_runs - done, host, device, table),
                     upload->ring.layout.format.big_endian, upload->place_stream);
    return status_cuda(cudaGetLastError(), "the placing kernel", err);
}

static int place_runs(struct upload *upload, const struct run *runs, size_t n_runs,
                      struct error *err)
{
    if (upload->is_mapped)
        return launch_place(upload, runs, n_runs, runs->source, runs->source, err);
    /* A single payload can be copied directly into the sample ring, but only if it covers whole
     * 32-bit words. The kernel that places a neighbour sharing a word could otherwise undo the
     * copy. */
    struct run only = engine_coalesce_run(runs[0]);
    if (n_runs == 1 && only.count == 1 && only.position % 32 == 0 && only.bits % 32 == 0)
        return copy_direct(upload, only, err);

    const uint8_t *begin = runs->source, *end = begin;
    for (const struct run *run = runs; run < runs + n_runs; run++) {
        begin = MIN(begin, run->source);
        end = MAX(end, run->source + (size_t)(run->count - 1) * run->stride + (run->bits + 7) / 8);
    }
    begin -= (uintptr_t)begin % COPY_ALIGNMENT;
    size_t bytes = round_up((size_t)(end - begin), 16);

    struct staging *staging = &upload->staging[upload->next_staging++ % STAGING_BUFFERS];
    if (cudaEventQuery(staging->emptied) != cudaSuccess)
        TRY_CUDA(cudaStreamWaitEvent, upload->copy_stream, staging->emptied, 0);
    if (upload_copy(upload, staging->memory, begin, bytes, err) < 0 ||
        upload_await_copies(upload, err) < 0 ||
        launch_place(upload, runs, n_runs, begin, staging->memory, err) < 0)
        return -1;
    TRY_CUDA(cudaEventRecord, staging->emptied, upload->place_stream);
    return 0;
}

int upload_runs(struct upload *upload, unsigned slot, const struct run *runs, size_t n_runs,
                struct error *err)
{
    const struct ring_params *ring = &upload->ring;
    if (place_runs(upload, runs, n_runs, err) < 0)
        return -1;
    if (ring->layout.format.kind != NUMBER_FLOAT)
        return 0;
    if (upload_await_copies(upload, err) < 0)
        return -1;
    struct device_run table[RUNS_PER_LAUNCH];
    for (size_t done = 0; done < n_runs; done += RUNS_PER_LAUNCH)
        kernel_count_non_finite(
            ring->buffer, ring->layout, ring_takes_all_signals(ring) ? NULL : upload->signals,
            ring->n_signals, table,
            list_runs(runs + done, n_runs - done, runs->source, runs->source, table),
            &upload->non_finite[slot], upload->place_stream);
    return status_cuda(cudaGetLastError(), "the counting kernel", err);
}

int upload_readback(const struct upload *upload, const struct readback *readback,
                    cudaStream_t stream, struct error *err)
{
    size_t substream_bytes = upload->ring.buffer.substream_bytes,
           at = readback->first_byte % substream_bytes;
    size_t first = MIN(readback->bytes, substream_bytes - at);
    for (size_t substream = 0; substream < upload->ring.buffer.n_substreams; substream++) {
        const uint8_t *source = upload->ring.buffer.memory + substream * substream_bytes;
        uint8_t *target = readback->target + substream * readback->bytes;
        TRY_CUDA(cudaMemcpyAsync, target, source + at, first, cudaMemcpyDeviceToHost, stream);
        if (first < readback->bytes)
            TRY_CUDA(cudaMemcpyAsync, target + first, source, readback->bytes - first,
                     cudaMemcpyDeviceToHost, stream);
    }
    return 0;
}
