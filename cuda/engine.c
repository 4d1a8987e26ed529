/* The CUDA engine's operations. CUDA events order each job's upload, computation and download. */
#include "base/clock.h"
#include "base/memory.h"
#include "copies.h"
#include "device.h"
#include "engine/stream_use.h"
#include "reducer.h"
#include "status.h"
#include "transform.h"
#include "tuner.h"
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
    uint64_t non_finite; /* reported so far; drain thread only */
};

struct cuda {
    struct engine engine;
    struct device device;
    struct upload upload;
    cudaStream_t streams[MAX_STREAMS];
    struct scratch_pool transform_scratch, reducer_scratch;
    struct slot slots[2 * MAX_STREAMS + 4];
    bool is_tracing;
    cudaEvent_t opened;
    struct stream_use stream_use;
    unsigned last_stream;
    uint64_t n_uploads;
    _Atomic pthread_t uploader; /* the thread that places runs, or 0 before the first */
    double last_upload_s;       /* drain thread only */
};

extern const struct engine_ops wirefft_engine;

static void cuda_close(struct engine *engine)
{
    struct cuda *cuda = (struct cuda *)engine;
    cudaSetDevice(cuda->device.number);
    cudaDeviceSynchronize();
    for (unsigned i = 0; i < MAX_STREAMS && cuda->streams[i]; i++)
        cudaStreamDestroy(cuda->streams[i]);
    monitor_destroy(&cuda->transform_scratch.monitor);
    monitor_destroy(&cuda->reducer_scratch.monitor);
    upload_close(&cuda->upload);
    for (size_t i = 0; i < COUNT_OF(cuda->slots); i++)
        for (int event = 0; event < JOB_EVENTS && cuda->slots[i].events[event]; event++)
            cudaEventDestroy(cuda->slots[i].events[event]);
    if (cuda->opened)
        cudaEventDestroy(cuda->opened);
    free(cuda);
}

static int create_streams(struct cuda *cuda, struct error *err)
{
    for (unsigned i = 0; i < cuda->engine.n_workers; i++)
        TRY_CUDA(cudaStreamCreateWithFlags, &cuda->streams[i], cudaStreamNonBlocking);
    /* Without cudaEventBlockingSync the drain thread would busy-wait on a core. */
    const unsigned flags[JOB_EVENTS] = {
        [PLACED] = cudaEventDisableTiming, [DONE] = cudaEventBlockingSync};
    for (unsigned i = 0; i < cuda->engine.n_slots; i++)
        for (int event = 0; event < JOB_EVENTS; event++)
            TRY_CUDA(cudaEventCreateWithFlags, &cuda->slots[i].events[event], flags[event]);
    TRY_CUDA(cudaEventCreate, &cuda->opened);
    TRY_CUDA(cudaEventRecord, cuda->opened, cuda->upload.copy_stream);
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
        .has_own_memory = !device.is_integrated,
        .n_slots = 2 * n_streams + 4,
        .n_workers = n_streams,
        .block_bytes = block_bytes,
        .batch_samples = MIN(block_bytes / 2, 8 * MIB),
        .max_batch_floats = MIN(4 * block_bytes, MIN(device.memory_bytes / 1024, 64 * MIB)),
        .shared_bytes =
            device.is_integrated || device.is_mapped ? 0 : MIN(device.memory_bytes / 16, 4 * GIB),
    };
    snprintf(cuda->engine.description, sizeof(cuda->engine.description),
             "%s, %u stream%s, %s transfer", device.name, n_streams, n_streams > 1 ? "s" : "",
             device.is_mapped ? "mapped" : "copy");
    snprintf(cuda->engine.bus_address, sizeof(cuda->engine.bus_address), "%s", device.bus_address);
    cuda->stream_use = (struct stream_use){n_streams, n_streams};
    cuda->transform_scratch.n_streams = cuda->reducer_scratch.n_streams = n_streams;
    monitor_init(&cuda->transform_scratch.monitor);
    monitor_init(&cuda->reducer_scratch.monitor);
    if (upload_open(&cuda->upload, device.is_mapped, &cuda->engine, err) < 0 ||
        cuda_transform_load(err) < 0 ||
        status_cuda(kernel_load_reduce(), "loading the kernels", err) < 0 ||
        status_cuda(kernel_load_iq(), "loading the kernels", err) < 0 ||
        status_cuda(kernel_load_tune(), "loading the kernels", err) < 0 ||
        create_streams(cuda, err) < 0) {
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

static int cuda_query_memory(struct engine *engine, size_t *free_bytes, size_t *total_bytes,
                             struct error *err)
{
    select_device(engine);
    return status_cuda(cudaMemGetInfo(free_bytes, total_bytes), "cudaMemGetInfo", err);
}

static int cuda_measure(struct engine *engine, const struct transform_shape *transform,
                        const struct reducer_shape *reducer, struct footprint *footprint,
                        struct error *err)
{
    struct cuda *cuda = select_device(engine);
    /* The kernels index a batch with 32 bits. */
    if (transform &&
        (uint64_t)transform->size * transform->n_signals * transform->max_frames > INT32_MAX)
        return error_usage(err, "a GPU takes at most 2^31 samples at once");
    if (transform)
        cuda_transform_measure(transform, &cuda->transform_scratch, footprint);
    if (reducer)
        cuda_reducer_measure(reducer, cuda->device.is_mapped, &cuda->reducer_scratch, footprint);
    return 0;
}

static void *cuda_allocate(struct engine *engine, size_t bytes)
{
    uint8_t *memory;
    struct error unused;
    select_device(engine);
    device_allocate(&memory, bytes, &unused);
    return memory;
}

/* A handle opens whole pages of 2 MiB, so no other buffer may lie in those. */
static void *cuda_allocate_shared(struct engine *engine, size_t bytes, uint8_t *handle)
{
    cudaIpcMemHandle_t ipc;
    void *memory = cuda_allocate(engine, round_up(bytes, 2 * MIB));
    if (memory && cudaIpcGetMemHandle(&ipc, memory) == cudaSuccess) {
        memcpy(handle, &ipc, sizeof(ipc));
        return memory;
    }
    cudaFree(memory);
    return NULL;
}

static void cuda_release(struct engine *engine, void *memory, size_t bytes)
{
    select_device(engine);
    cudaFree(memory);
}

static void destroy_transform(struct engine *engine, void *transform)
{
    cuda_transform_destroy(transform, &select_device(engine)->transform_scratch);
}

static int create_transform(struct engine *engine, const struct transform_shape *shape,
                            struct engine_window window, void **out, struct error *err)
{
    struct cuda *cuda = select_device(engine);
    pthread_t uploader = atomic_load(&cuda->uploader);
    if (uploader && !pthread_equal(uploader, pthread_self()))
        cuda_transform_prepare(shape);
    struct cuda_transform *transform;
    int rc = cuda_transform_create(&transform, shape, window, &cuda->transform_scratch, err);
    if (rc < 0)
        destroy_transform(engine, transform);
    *out = rc < 0 ? NULL : transform;
    return rc;
}

static void destroy_reducer(struct engine *engine, void *reducer)
{
    cuda_reducer_destroy(reducer, &select_device(engine)->reducer_scratch);
}

static int create_reducer(struct engine *engine, const struct reducer_shape *shape, void **out,
                          struct error *err)
{
    struct cuda *cuda = select_device(engine);
    struct cuda_reducer *reducer;
    int rc =
        cuda_reducer_create(&reducer, shape, cuda->device.is_mapped, &cuda->reducer_scratch, err);
    if (rc < 0)
        destroy_reducer(engine, reducer);
    *out = rc < 0 ? NULL : reducer;
    return rc;
}

static int set_signals(struct engine *engine, void *reducer, const struct row_signal *signals,
                       struct error *err)
{
    select_device(engine);
    return cuda_reducer_set_signals(reducer, signals, err);
}

static void destroy_tuner(struct engine *engine, void *tuner)
{
    select_device(engine);
    cuda_tuner_destroy(tuner);
}

static int create_tuner(struct engine *engine, const struct tuner_shape *shape, void **out,
                        struct error *err)
{
    struct cuda_tuner *tuner;
    select_device(engine);
    int rc = cuda_tuner_create(&tuner, shape, engine->n_workers, err);
    if (rc < 0)
        cuda_tuner_destroy(tuner);
    *out = rc < 0 ? NULL : tuner;
    return rc;
}

static int set_mixers(struct engine *engine, void *tuner, const struct mixer *mixers,
                      struct error *err)
{
    select_device(engine);
    return cuda_tuner_set_mixers(tuner, mixers, err);
}

static int cuda_use_ring(struct engine *engine, const struct ring_params *ring, int64_t kept_byte,
                         struct error *err)
{
    return upload_use_ring(&select_device(engine)->upload, ring, kept_byte, err);
}

static int cuda_place(struct engine *engine, unsigned index, const struct run *runs, size_t n_runs,
                      struct error *err)
{
    struct cuda *cuda = select_device(engine);
    struct slot *slot = &cuda->slots[index];
    atomic_store_explicit(&cuda->uploader, pthread_self(), memory_order_relaxed);
    if (!slot->has_stage[STAGE_UPLOAD] &&
        (cuda->is_tracing || cuda->n_uploads++ % UPLOADS_PER_TIMING == 0)) {
        TRY_CUDA(cudaEventRecord, slot->events[UPLOAD_BEGUN], cuda->upload.copy_stream);
        slot->times_upload = true;
    }
    slot->has_stage[STAGE_UPLOAD] = true;
    return upload_runs(&cuda->upload, index, runs, n_runs, err);
}

/* Queues the steps that make the batch's spectra, and the tuners that take them. */
static int enqueue_frames(const struct cuda *cuda, const struct batch *batch, unsigned stream,
                          struct cuda_batch *work, struct error *err)
{
    struct ring_params ring = cuda->upload.ring;
    if ((batch->source && cuda_tuner_await(batch->source, work->stream, &ring, err) < 0) ||
        cuda_transform_enqueue(batch, &ring, stream, work, err) < 0)
        return -1;
    for (unsigned i = 0; i < batch->n_tuners; i++)
        if (cuda_tuner_enqueue(&batch->tuners[i], work, stream, err) < 0)
            return -1;
    return 0;
}

/* Queues the batch's kernels and downloads. The last output's download is a stage of its own. */
static int enqueue_batch(struct cuda *cuda, struct slot *slot, const struct batch *batch,
                         struct error *err)
{
    struct cuda_batch work = {.stream = cuda->streams[slot->stream]};
    struct reducer_task task = {0};
    if (batch->n_outputs)
        task = cuda_reducer_task(&batch->outputs[0], slot->stream);
    if (batch->n_outputs == 1 && !batch->n_tuners && !task.work.layout.channels &&
        task.work.layout.products == PRODUCT_BIT(PRODUCT_POWER)) {
        work.only_power = &task.work;
        work.power_buffers = &task.buffers;
    }
    TRY_CUDA(cudaEventRecord, slot->events[COMPUTE_BEGUN], work.stream);
    if ((batch->n_frames && enqueue_frames(cuda, batch, slot->stream, &work, err) < 0) ||
        (batch->n_outputs && cuda_reducer_enqueue(&task, &work, err) < 0))
        return -1;
    for (unsigned i = 1; i < batch->n_outputs; i++) {
        if (cuda_reducer_download(&task, work.stream, err) < 0)
            return -1;
        task = cuda_reducer_task(&batch->outputs[i], slot->stream);
        if (cuda_reducer_enqueue(&task, &work, err) < 0)
            return -1;
    }
    TRY_CUDA(cudaEventRecord, slot->events[COMPUTED], work.stream);
    slot->has_stage[STAGE_COMPUTE] = true;
    slot->has_stage[STAGE_DOWNLOAD] = task.host_rows;
    return cuda_reducer_download(&task, work.stream, err);
}

/* Beside a reader's process, the GPU is ours only in turns, and all streams get more out of each.
 */
static unsigned count_streams(const struct cuda *cuda, const struct batch *batch)
{
    for (unsigned i = 0; i < batch->n_outputs; i++)
        if (batch->outputs[i].shared.memory)
            return cuda->engine.n_workers;
    return atomic_load(&cuda->stream_use.count);
}

static int cuda_submit(struct engine *engine, unsigned index, const struct batch *batch,
                       struct error *err)
{
    struct cuda *cuda = select_device(engine);
    struct slot *slot = &cuda->slots[index];
    struct upload *upload = &cuda->upload;
    if (slot->times_upload) {
        TRY_CUDA(cudaEventRecord, slot->events[UPLOADED], upload->copy_stream);
        TRY_CUDA(cudaStreamWaitEvent, upload->place_stream, slot->events[UPLOADED], 0);
    }
    if (upload_await_copies(upload, err) < 0)
        return -1;
    if (!batch->n_outputs && !batch->n_tuners && !batch->readback.bytes) {
        TRY_CUDA(cudaEventRecord, slot->events[DONE], upload->place_stream);
        return 0;
    }

    slot->stream = cuda->last_stream = (cuda->last_stream + 1) % count_streams(cuda, batch);
    cudaStream_t stream = cuda->streams[slot->stream];
    TRY_CUDA(cudaEventRecord, slot->events[PLACED], upload->place_stream);
    TRY_CUDA(cudaStreamWaitEvent, stream, slot->events[PLACED], 0);
    if ((batch->readback.bytes ? upload_readback(upload, &batch->readback, stream, err)
                               : enqueue_batch(cuda, slot, batch, err)) < 0)
        return -1;
    TRY_CUDA(cudaEventRecord, slot->events[DONE], stream);
    return 0;
}

static int cuda_wait(struct engine *engine, unsigned index, struct job_result *result,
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

    *result = (struct job_result){.stream = slot->stream,
                                  .non_finite = cuda->upload.non_finite[index] - slot->non_finite};
    slot->non_finite += result->non_finite;
    for (int stage = 0; stage < STAGES; stage++) {
        cudaEvent_t begin = slot->events[bounds[stage][0]], end = slot->events[bounds[stage][1]];
        float begin_ms = 0, length_ms = 0;
        bool is_timed = stage == STAGE_UPLOAD ? slot->times_upload : slot->has_stage[stage];
        if (is_timed)
            TRY_CUDA(cudaEventElapsedTime, &length_ms, begin, end);
        if (is_timed && cuda->is_tracing)
            TRY_CUDA(cudaEventElapsedTime, &begin_ms, cuda->opened, begin);
        result->begin_s[stage] = begin_ms * 1e-3;
        result->length_s[stage] = length_ms * 1e-3;
    }
    if (slot->times_upload)
        cuda->last_upload_s = result->length_s[STAGE_UPLOAD];
    else if (slot->has_stage[STAGE_UPLOAD])
        result->length_s[STAGE_UPLOAD] = cuda->last_upload_s;
    stream_use_add(&cuda->stream_use, result, clock_monotonic_ns());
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
    .query_memory = cuda_query_memory,
    .measure = cuda_measure,
    .allocate = cuda_allocate,
    .allocate_shared = cuda_allocate_shared,
    .release = cuda_release,
    .create_transform = create_transform,
    .destroy_transform = destroy_transform,
    .create_reducer = create_reducer,
    .set_signals = set_signals,
    .destroy_reducer = destroy_reducer,
    .create_tuner = create_tuner,
    .set_mixers = set_mixers,
    .destroy_tuner = destroy_tuner,
    .use_ring = cuda_use_ring,
    .place = cuda_place,
    .submit = cuda_submit,
    .wait = cuda_wait,
    .close = cuda_close,
};
