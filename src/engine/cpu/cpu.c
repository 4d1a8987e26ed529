/* The CPU engine's operations: it queues each job's slot for a pool of worker threads. */
#include "engine/cpu/cpu.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "engine/cpu/place.h"
#include "engine/cpu/reducer.h"
#include "engine/cpu/transform.h"
#include "engine/cpu/tuner.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_THREADS = 8,
    BATCH_SAMPLES = 1 << 18,
};

struct slot {
    const struct batch *batch;
    struct job_result result;
    bool may_hold_non_finite, is_done;
    uint64_t number; /* of its job */
    bool is_tuning;  /* it has tuned samples still to write */
};

struct worker {
    struct cpu *cpu;
    struct thread thread;
};

struct cpu {
    struct engine engine;
    int64_t opened_ns;
    struct ring_params ring;
    int64_t non_finite_until; /* the position after which every placed sample is finite */
    struct slot *slots;
    struct worker workers[MAX_THREADS];
    unsigned n_workers;

    struct monitor queue; /* guards the next three */
    uint64_t submitted, started;
    bool is_closing;
    struct monitor results; /* guards each slot's is_done, number and is_tuning */
};

static double elapsed_s(const struct cpu *cpu)
{
    return (double)(clock_monotonic_ns() - cpu->opened_ns) * 1e-9;
}

/* Returns the next slot to work on, or -1 when the engine closes. */
static int take_slot(struct cpu *cpu)
{
    monitor_enter(&cpu->queue);
    while (cpu->started == cpu->submitted && !cpu->is_closing)
        monitor_wait(&cpu->queue);
    int index = cpu->is_closing ? -1 : (int)(cpu->started++ % cpu->engine.n_slots);
    monitor_leave(&cpu->queue);
    return index;
}

/* Workers take jobs in order, so those that this waits for are under way. */
static void await_tuners(struct cpu *cpu, const struct slot *reader)
{
    monitor_enter(&cpu->results);
    for (const struct slot *slot = cpu->slots; slot < cpu->slots + cpu->engine.n_slots; slot++)
        while (slot->is_tuning && slot->number < reader->number)
            monitor_wait(&cpu->results);
    monitor_leave(&cpu->results);
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct cpu *cpu = worker->cpu;
    for (int index; (index = take_slot(cpu)) >= 0;) {
        struct slot *slot = &cpu->slots[index];
        struct job_result *result = &slot->result;
        void *source = slot->batch->source;
        if (source)
            await_tuners(cpu, slot);
        if (slot->batch->n_frames) {
            result->stream = (unsigned)(worker - cpu->workers);
            result->begin_s[STAGE_COMPUTE] = elapsed_s(cpu);
            cpu_transform_run(slot->batch, source ? cpu_tuner_ring(source) : &cpu->ring,
                              source || slot->may_hold_non_finite, result->stream, (unsigned)index);
            result->length_s[STAGE_COMPUTE] = elapsed_s(cpu) - result->begin_s[STAGE_COMPUTE];
        }
        if (slot->batch->readback.bytes)
            place_readback(&cpu->ring.buffer, &slot->batch->readback);
        monitor_enter(&cpu->results);
        slot->is_done = true;
        slot->is_tuning = false;
        monitor_leave_changed(&cpu->results);
    }
    return NULL;
}

static void cpu_close(struct engine *engine)
{
    struct cpu *cpu = (struct cpu *)engine;
    monitor_enter(&cpu->queue);
    cpu->is_closing = true;
    monitor_leave_changed(&cpu->queue);
    for (unsigned i = 0; i < cpu->n_workers; i++)
        thread_join(&cpu->workers[i].thread);
    monitor_destroy(&cpu->queue);
    monitor_destroy(&cpu->results);
    free(cpu->slots);
    free(cpu);
}

static int cpu_open(struct engine **out, const struct compute_config *compute, size_t block_bytes,
                    struct error *err)
{
    struct cpu *cpu = memory_new(1, sizeof(*cpu));
    unsigned processors = thread_processors();
    cpu->n_workers =
        compute->threads ? (unsigned)compute->threads : MIN(processors, DEFAULT_THREADS);
    cpu->engine = (struct engine){
        .ops = &engine_cpu,
        .n_slots = 2 * cpu->n_workers + 2,
        .n_workers = cpu->n_workers,
        .block_bytes = block_bytes,
        .batch_samples = MIN(block_bytes / 4, BATCH_SAMPLES),
    };
    snprintf(cpu->engine.description, sizeof(cpu->engine.description), "FFTW on %u thread%s",
             cpu->n_workers, cpu->n_workers > 1 ? "s" : "");
    cpu->opened_ns = clock_monotonic_ns();
    cpu->slots = memory_new(cpu->engine.n_slots, sizeof(*cpu->slots));
    monitor_init(&cpu->queue);
    monitor_init(&cpu->results);
    for (unsigned i = 0; i < cpu->n_workers; i++) {
        cpu->workers[i].cpu = cpu;
        if (thread_start(&cpu->workers[i].thread, "fft", run_worker, &cpu->workers[i], err) < 0) {
            cpu_close(&cpu->engine);
            return -1;
        }
    }
    *out = &cpu->engine;
    return 0;
}

static void *cpu_pin(struct engine *engine, size_t bytes)
{
    return memory_map(bytes);
}

static void cpu_unpin(struct engine *engine, void *memory, size_t bytes)
{
    memory_unmap(memory, bytes);
}

static bool cpu_register_memory(struct engine *engine, void *memory, size_t bytes)
{
    return true;
}

static void cpu_unregister_memory(struct engine *engine, void *memory)
{
}

static int cpu_time_copies(struct engine *engine, struct copy_rates *rates, struct error *err)
{
    const size_t bytes = 256 * MIB;
    uint8_t *memory = memory_map(2 * bytes);
    if (!memory)
        return error_set(err, "no memory to time a copy");
    *rates = (struct copy_rates){0};
    for (int round = 0; round < 3; round++) {
        int64_t begun_ns = clock_monotonic_ns();
        memcpy(memory + bytes, memory, bytes);
        double rate = 8e9 * (double)bytes / (double)(clock_monotonic_ns() - begun_ns);
        rates->upload = MAX(rates->upload, rate);
    }
    memory_unmap(memory, 2 * bytes);
    return 0;
}

static int cpu_measure(struct engine *engine, const struct transform_shape *transform,
                       const struct reducer_shape *reducer, struct footprint *footprint,
                       struct error *err)
{
    footprint->own += (transform ? cpu_transform_bytes(transform, engine->n_workers) : 0) +
                      (reducer ? cpu_reducer_bytes(reducer, engine) : 0);
    return 0;
}

static int create_transform(struct engine *engine, const struct transform_shape *shape,
                            struct engine_window window, void **out, struct error *err)
{
    struct cpu_transform *transform = NULL;
    int rc = cpu_transform_create(&transform, shape, window, engine->n_workers, err);
    *out = transform;
    return rc;
}

static void destroy_transform(struct engine *engine, void *transform)
{
    cpu_transform_destroy(transform);
}

static int create_reducer(struct engine *engine, const struct reducer_shape *shape, void **out,
                          struct error *err)
{
    *out = cpu_reducer_create(shape, engine);
    return *out ? 0 : error_set(err, "no memory for the sums; lower fft.size or compute.threads");
}

static int set_signals(struct engine *engine, void *reducer, const struct row_signal *signals,
                       struct error *err)
{
    cpu_reducer_set_signals(reducer, signals);
    return 0;
}

static void destroy_reducer(struct engine *engine, void *reducer)
{
    cpu_reducer_destroy(reducer);
}

static int create_tuner(struct engine *engine, const struct tuner_shape *shape, void **out,
                        struct error *err)
{
    *out = cpu_tuner_create(shape);
    return *out ? 0 : error_set(err, "no memory for the tuned samples; lower fft.size");
}

static int set_mixers(struct engine *engine, void *tuner, const struct mixer *mixers,
                      struct error *err)
{
    cpu_tuner_set_mixers(tuner, mixers);
    return 0;
}

static void destroy_tuner(struct engine *engine, void *tuner)
{
    cpu_tuner_destroy(tuner);
}

static int cpu_use_ring(struct engine *engine, const struct ring_params *ring, int64_t kept_byte,
                        struct error *err)
{
    struct cpu *cpu = (struct cpu *)engine;
    if (kept_byte >= 0)
        place_move(&cpu->ring.buffer, &ring->buffer, (size_t)kept_byte);
    else
        cpu->non_finite_until = 0;
    cpu->ring = *ring;
    return 0;
}

static int cpu_place(struct engine *engine, unsigned slot, const struct run *runs, size_t n_runs,
                     struct error *err)
{
    struct cpu *cpu = (struct cpu *)engine;
    struct job_result *result = &cpu->slots[slot].result;
    double begin_s = elapsed_s(cpu);
    for (const struct run *run = runs; run < runs + n_runs; run++)
        result->non_finite += place_run(&cpu->ring, *run, &cpu->non_finite_until);
    if (result->length_s[STAGE_UPLOAD] == 0)
        result->begin_s[STAGE_UPLOAD] = begin_s;
    result->length_s[STAGE_UPLOAD] += elapsed_s(cpu) - begin_s;
    return 0;
}

static int cpu_submit(struct engine *engine, unsigned slot, const struct batch *batch,
                      struct error *err)
{
    struct cpu *cpu = (struct cpu *)engine;
    const struct sample_layout *layout = &cpu->ring.layout;
    cpu->slots[slot].batch = batch;
    cpu->slots[slot].may_hold_non_finite =
        cpu->non_finite_until && sample_index(layout, (uint64_t)batch->first_sample, 0) <
                                     sample_count_before(layout, (uint64_t)cpu->non_finite_until);
    if (batch->n_tuners || batch->source) {
        monitor_enter(&cpu->results);
        cpu->slots[slot].number = cpu->submitted;
        cpu->slots[slot].is_tuning = batch->n_tuners;
        monitor_leave(&cpu->results);
    }
    monitor_enter(&cpu->queue);
    cpu->submitted++;
    monitor_leave(&cpu->queue);
    pthread_cond_signal(&cpu->queue.changed);
    return 0;
}

static int cpu_wait(struct engine *engine, unsigned index, struct job_result *result,
                    struct error *err)
{
    struct cpu *cpu = (struct cpu *)engine;
    struct slot *slot = &cpu->slots[index];
    monitor_enter(&cpu->results);
    while (!slot->is_done)
        monitor_wait(&cpu->results);
    slot->is_done = false;
    monitor_leave(&cpu->results);

    for (unsigned i = 0; i < slot->batch->n_outputs; i++)
        cpu_reducer_join(&slot->batch->outputs[i], index);
    *result = slot->result;
    slot->result = (struct job_result){0};
    return 0;
}

const struct engine_ops engine_cpu = {
    .version = ENGINE_VERSION,
    .name = "cpu",
    .default_block_bytes = MIB,
    .open = cpu_open,
    .pin = cpu_pin,
    .unpin = cpu_unpin,
    .register_memory = cpu_register_memory,
    .unregister_memory = cpu_unregister_memory,
    .time_copies = cpu_time_copies,
    .measure = cpu_measure,
    .allocate = cpu_pin,
    .release = cpu_unpin,
    .create_transform = create_transform,
    .destroy_transform = destroy_transform,
    .create_reducer = create_reducer,
    .set_signals = set_signals,
    .destroy_reducer = destroy_reducer,
    .create_tuner = create_tuner,
    .set_mixers = set_mixers,
    .destroy_tuner = destroy_tuner,
    .use_ring = cpu_use_ring,
    .place = cpu_place,
    .submit = cpu_submit,
    .wait = cpu_wait,
    .close = cpu_close,
};
