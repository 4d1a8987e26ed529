/* The CUDA engine's operations. CUDA events order each job's upload, computation and download. */
#include "base/memory.h"
#include "base/quantity.h"
#include "compute.h"
#include "copies.h"
#include "device.h"
#include "status.h"
#include "upload.h"

#include <stdio.h>
#include <stdlib.h>

enum job_event {
    UPLOAD_BEGUN,
    UPLOADED,
    PLACED,
    COMPUTE_BEGUN,
    COMPUTED,
    DONE,
    JOB_EVENTS
};

/* Timing every upload would cost 2% of the bus, so the others are taken to last as long as the last
 * one timed. A prime does not fall in step with patterns of long and short jobs. */
enum {
    UPLOADS_PER_TIMING = 17
};

struct slot {
    cudaEvent_t events[JOB_EVENTS];
    bool has_stage[STAGES], times_upload;
    unsigned stream;
};

struct cuda {
    struct engine engine;
    struct device device;
    struct upload upload;
    struct compute compute;
    struct slot slots[2 * MAX_STREAMS + 4];
    bool is_tracing;
    cudaEvent_t opened;
    cudaEvent_t last_computed; /* an alias of `opened` or of the latest COMPUTED event */
    unsigned next_stream;
    uint64_t n_uploads;
    double last_upload_s; /* drain thread only */
};

extern const struct engine_ops wirefft_engine;

static void cuda_close(struct engine *engine)
{
    struct cuda *cuda = (struct cuda *)engine;
    cudaSetDevice(cuda->device.number);
    cudaDeviceSynchronize();
    compute_close(&cuda->compute);
    upload_close(&cuda->upload);
    for (size_t i = 0; i < COUNT_OF(cuda->slots); i++)
        for (int event = 0; event < JOB_EVENTS && cuda->slots[i].events[event]; event++)
            cudaEventDestroy(cuda->slots[i].events[event]);
    if (cuda->opened)
        cudaEventDestroy(cuda->opened);
    free(cuda);
}

static int create_events(struct cuda *cuda, struct error *err)
{
    /* Without cudaEventBlockingSync the drain thread would busy-wait on a core. */
    const unsigned flags[JOB_EVENTS] = {
        [PLACED] = cudaEventDisableTiming, [DONE] = cudaEventBlockingSync};
    for (unsigned i = 0; i < cuda->engine.n_slots; i++)
        for (int event = 0; event < JOB_EVENTS; event++)
            TRY_CUDA(cudaEventCreateWithFlags, &cuda->slots[i].events[event], flags[event]);
    TRY_CUDA(cudaEventCreate, &cuda->opened);
    TRY_CUDA(cudaEventRecord, cuda->opened, cuda->upload.copy_stream);
    cuda->last_computed = cuda->opened;
    return 0;
}

static int cuda_open(struct engine **out, const struct compute_config *compute, size_t block_bytes,
                     struct error *err)
{
    struct device device;
    if (device_open(&device, compute, err) < 0)
        return -1;
    struct cuda *cuda = memory_new(1, sizeof(*cuda));
    unsigned n_streams = (unsigned)compute->streams;
    cuda->device = device;
    cuda->is_tracing = compute->trace != NULL;
    cuda->engine = (struct engine){
        .ops = &wirefft_engine,
        .n_slots = 2 * n_streams + 4,
        .n_workers = n_streams,
        .block_bytes = block_bytes,
        .batch_samples = MIN(block_bytes / 2, 8 * MIB),
        .max_batch_floats = MIN(4 * block_bytes, MIN(device.memory_bytes / 1024, 64 * MIB)),
    };
    snprintf(cuda->engine.description, sizeof(cuda->engine.description),
             "%s, %u stream%s, %s transfer", device.name, n_streams, n_streams > 1 ? "s" : "",
             device.is_mapped ? "mapped" : "copy");
    snprintf(cuda->engine.bus_address, sizeof(cuda->engine.bus_address), "%s", device.bus_address);
    if (upload_open(&cuda->upload, device.is_mapped, block_bytes, err) < 0 ||
        compute_open(&cuda->compute, n_streams, cuda->engine.n_slots, device.is_mapped, err) < 0 ||
        create_events(cuda, err) < 0) {
        cuda_close(&cuda->engine);
        return -1;
    }
    *out = &cuda->engine;
    return 0;
}

/* Each thread has its own current device, so every entry point must select ours. It also has
 * its own last error, which is cleared here: a failed allocation that the caller has already dealt
 * with would otherwise be blamed on the next kernel launch. Errors that ruin the context persist.
 */
static struct cuda *select_device(struct engine *engine)
{
    struct cuda *cuda = (struct cuda *)engine;
    cudaSetDevice(cuda->device.number);
    cudaGetLastError();
    return cuda;
}

static bool cuda_register_memory(struct engine *engine, void *memory, size_t bytes)
{
    const struct device *device = &select_device(engine)->device;
    return device->can_register &&
           cudaHostRegister(memory, bytes, device->is_mapped ? cudaHostRegisterMapped : 0) ==
               cudaSuccess;
}

static void cuda_unregister_memory(struct engine *engine, void *memory)
{
    select_device(engine);
    cudaHostUnregister(memory);
}

/* Prefers mapping and then registering the memory to cudaHostAlloc, because that gives huge pages
 * and follows compute.numa_node. */
static void *cuda_pin(struct engine *engine, size_t bytes)
{
    const struct device *device = &select_device(engine)->device;
    void *memory = device->can_register ? memory_map(bytes) : NULL;
    if (memory && cuda_register_memory(engine, memory, bytes))
        return memory;
    memory_unmap(memory, bytes);
    if (!device->can_register &&
        cudaHostAlloc(&memory, bytes, device->is_mapped ? cudaHostAllocMapped : 0) == cudaSuccess)
        return memory;
    return NULL;
}

static void cuda_unpin(struct engine *engine, void *memory, size_t bytes)
{
    if (!select_device(engine)->device.can_register) {
        cudaFreeHost(memory);
        return;
    }
    cudaHostUnregister(memory);
    memory_unmap(memory, bytes);
}

static int cuda_time_copies(struct engine *engine, struct copy_rates *rates, struct error *err)
{
    select_device(engine);
    return copies_time(rates, err);
}

static int cuda_measure(struct engine *engine, const struct engine_params *params,
                        size_t *host_bytes, struct error *err)
{
    struct cuda *cuda = select_device(engine);
    const struct engine_shape *shape = &params->shape;
    /* The kernels index a batch with 32 bits. */
    if ((uint64_t)shape->size * shape->n_signals * shape->max_frames > INT32_MAX)
        return error_usage(err, "a GPU takes at most 2^31 samples at once");
    size_t needed = compute_bytes(&cuda->compute, shape) + upload_growth(&cuda->upload, params);
    size_t reused =
        cuda->compute.is_planned ? compute_bytes(&cuda->compute, &cuda->compute.shape) : 0;
    /* On an integrated GPU cudaMemGetInfo counts the page cache as used, so the host's figure is
     * the one to go by. */
    *host_bytes = cuda->device.is_integrated ? needed - MIN(needed, reused) : 0;
    size_t free_bytes, total_bytes;
    TRY_CUDA(cudaMemGetInfo, &free_bytes, &total_bytes);
    if (cuda->device.is_integrated || needed <= free_bytes + reused)
        return 0;
    /* Memory that others hold may be free at the next start, so that is no usage error. */
    error_describe(err, needed > total_bytes, "this needs %s of GPU memory, and %s is free",
                   quantity_label_bytes((double)needed).text,
                   quantity_label_bytes((double)(free_bytes + reused)).text);
    return -1;
}

static int cuda_prepare(struct engine *engine, const struct engine_params *params,
                        struct error *err)
{
    struct cuda *cuda = select_device(engine);
    if (upload_prepare(&cuda->upload, params, err) < 0)
        return -1;
    return compute_prepare(&cuda->compute, params, err);
}

static int cuda_place(struct engine *engine, unsigned index, const struct run *runs, size_t n_runs,
                      struct error *err)
{
    struct cuda *cuda = select_device(engine);
    struct slot *slot = &cuda->slots[index];
    if (!slot->has_stage[STAGE_UPLOAD] &&
        (cuda->is_tracing || cuda->n_uploads++ % UPLOADS_PER_TIMING == 0)) {
        TRY_CUDA(cudaEventRecord, slot->events[UPLOAD_BEGUN], cuda->upload.copy_stream);
        slot->times_upload = true;
    }
    slot->has_stage[STAGE_UPLOAD] = true;
    return upload_runs(&cuda->upload, runs, n_runs, err);
}

static int cuda_submit(struct engine *engine, unsigned index, const struct batch *batch,
                       struct error *err)
{
    struct cuda *cuda = select_device(engine);
    struct slot *slot = &cuda->slots[index];
    struct upload *upload = &cuda->upload;
    if (batch->validity_bytes && upload_copy(upload, compute_validity(&cuda->compute, index),
                                             batch->validity, batch->validity_bytes, err) < 0)
        return -1;
    if (slot->times_upload) {
        TRY_CUDA(cudaEventRecord, slot->events[UPLOADED], upload->copy_stream);
        TRY_CUDA(cudaStreamWaitEvent, upload->place_stream, slot->events[UPLOADED], 0);
    }
    if (upload_await_copies(upload, err) < 0)
        return -1;
    if (!engine_batch_has_work(&cuda->compute.shape, batch) && !batch->readback.bytes) {
        TRY_CUDA(cudaEventRecord, slot->events[DONE], upload->place_stream);
        return 0;
    }

    slot->stream = cuda->next_stream;
    cuda->next_stream = (cuda->next_stream + 1) % cuda->compute.n_streams;
    struct stream_state *state = &cuda->compute.streams[slot->stream];
    TRY_CUDA(cudaEventRecord, slot->events[PLACED], upload->place_stream);
    TRY_CUDA(cudaStreamWaitEvent, state->stream, slot->events[PLACED], 0);
    if (batch->readback.bytes) {
        if (upload_readback(upload, &batch->readback, state->stream, err) < 0)
            return -1;
        TRY_CUDA(cudaEventRecord, slot->events[DONE], state->stream);
        return 0;
    }
    TRY_CUDA(cudaEventRecord, slot->events[COMPUTE_BEGUN], state->stream);
    if (compute_batch(&cuda->compute, state, upload->sample_ring, index, batch, cuda->last_computed,
                      err) < 0)
        return -1;
    TRY_CUDA(cudaEventRecord, slot->events[COMPUTED], state->stream);
    cuda->last_computed = slot->events[COMPUTED];

    int copies = compute_download(&cuda->compute, state, batch, err);
    if (copies < 0)
        return -1;
    TRY_CUDA(cudaEventRecord, slot->events[DONE], state->stream);
    slot->has_stage[STAGE_COMPUTE] = true;
    slot->has_stage[STAGE_DOWNLOAD] = copies > 0;
    return 0;
}

static int cuda_wait(struct engine *engine, unsigned index, struct job_times *times,
                     struct error *err)
{
    static const enum job_event bounds[STAGES][2] = {
        [STAGE_UPLOAD] = {UPLOAD_BEGUN, UPLOADED},
        [STAGE_COMPUTE] = {COMPUTE_BEGUN, COMPUTED},
        [STAGE_DOWNLOAD] = {COMPUTED, DONE},
    };
    struct cuda *cuda = select_device(engine);
    struct slot *slot = &cuda->slots[index];
    TRY_CUDA(cudaEventSynchronize, slot->events[DONE]);

    *times = (struct job_times){.stream = slot->stream};
    for (int stage = 0; stage < STAGES; stage++) {
        cudaEvent_t begin = slot->events[bounds[stage][0]], end = slot->events[bounds[stage][1]];
        float begin_ms = 0, length_ms = 0;
        bool is_timed = stage == STAGE_UPLOAD ? slot->times_upload : slot->has_stage[stage];
        if (is_timed)
            TRY_CUDA(cudaEventElapsedTime, &length_ms, begin, end);
        if (is_timed && cuda->is_tracing)
            TRY_CUDA(cudaEventElapsedTime, &begin_ms, cuda->opened, begin);
        times->begin_s[stage] = begin_ms * 1e-3;
        times->length_s[stage] = length_ms * 1e-3;
    }
    if (slot->times_upload)
        cuda->last_upload_s = times->length_s[STAGE_UPLOAD];
    else if (slot->has_stage[STAGE_UPLOAD])
        times->length_s[STAGE_UPLOAD] = cuda->last_upload_s;
    memset(slot->has_stage, 0, sizeof(slot->has_stage));
    slot->times_upload = false;
    return 0;
}

__attribute__((visibility("default"))) const struct engine_ops wirefft_engine = {
    .version = ENGINE_VERSION,
    .name = "cuda",
    .default_block_bytes = 16 * MIB,
    .can_hang = true,
    .open = cuda_open,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
    .register_memory = cuda_register_memory,
    .unregister_memory = cuda_unregister_memory,
    .time_copies = cuda_time_copies,
    .measure = cuda_measure,
    .prepare = cuda_prepare,
    .place = cuda_place,
    .submit = cuda_submit,
    .wait = cuda_wait,
    .close = cuda_close,
};
