/* The CPU engine's operations: it queues each job's slot for a pool of worker threads. */
#include "engine/cpu/cpu.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "engine/cpu/transform.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_THREADS = 8,
    BATCH_SAMPLES = 1 << 18,
};

struct slot {
    struct batch batch;
    struct job_times times;
    bool has_work, is_done;
};

struct worker {
    struct cpu *cpu;
    struct thread thread;
};

struct cpu {
    struct engine engine;
    int64_t opened_ns;
    struct engine_shape shape;
    bool big_endian;
    struct sample_ring sample_ring;
    struct transform *transform;
    struct slot *slots;
    struct worker workers[MAX_THREADS];
    unsigned n_workers;

    struct monitor queue; /* guards the next three */
    uint64_t submitted, started;
    bool is_closing;
    struct monitor results; /* guards each slot's is_done */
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

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct cpu *cpu = worker->cpu;
    for (int index; (index = take_slot(cpu)) >= 0;) {
        struct slot *slot = &cpu->slots[index];
        if (slot->has_work) {
            slot->times.stream = (unsigned)(worker - cpu->workers);
            slot->times.begin_s[STAGE_COMPUTE] = elapsed_s(cpu);
            transform_run(cpu->transform, &cpu->sample_ring, slot->times.stream, (unsigned)index,
                          &slot->batch);
            slot->times.length_s[STAGE_COMPUTE] =
                elapsed_s(cpu) - slot->times.begin_s[STAGE_COMPUTE];
        }
        if (slot->batch.readback.bytes)
            sample_ring_readback(&cpu->sample_ring, &slot->batch.readback);
        monitor_enter(&cpu->results);
        slot->is_done = true;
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
    transform_destroy(cpu->transform);
    sample_ring_free(&cpu->sample_ring);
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

static int cpu_measure(struct engine *engine, const struct engine_params *params,
                       size_t *host_bytes, struct error *err)
{
    struct cpu *cpu = (struct cpu *)engine;
    size_t needed = transform_bytes(&params->shape, cpu->n_workers, engine->n_slots);
    size_t current =
        cpu->transform ? transform_bytes(&cpu->shape, cpu->n_workers, engine->n_slots) : 0;
    *host_bytes = needed - MIN(needed, current) + sample_ring_growth(&cpu->sample_ring, params);
    return 0;
}

static int cpu_prepare(struct engine *engine, const struct engine_params *params, struct error *err)
{
    struct cpu *cpu = (struct cpu *)engine;
    if (!cpu->transform || !engine_shape_equal(&cpu->shape, &params->shape)) {
        transform_destroy(cpu->transform);
        cpu->shape = params->shape;
        cpu->transform = transform_create(&cpu->shape, cpu->n_workers, engine->n_slots);
        if (!cpu->transform)
            return error_set(err, "no memory for the FFTs; lower fft.size or compute.threads");
    }
    transform_set_params(cpu->transform, params);
    cpu->big_endian = params->layout.format.big_endian;
    return sample_ring_reserve(&cpu->sample_ring, params, err);
}

static int cpu_place(struct engine *engine, unsigned slot, const struct run *runs, size_t n_runs,
                     struct error *err)
{
    struct cpu *cpu = (struct cpu *)engine;
    struct job_times *times = &cpu->slots[slot].times;
    double begin_s = elapsed_s(cpu);
    for (size_t i = 0; i < n_runs; i++)
        sample_ring_place(&cpu->sample_ring, runs[i], cpu->big_endian);
    if (times->length_s[STAGE_UPLOAD] == 0)
        times->begin_s[STAGE_UPLOAD] = begin_s;
    times->length_s[STAGE_UPLOAD] += elapsed_s(cpu) - begin_s;
    return 0;
}

static int cpu_submit(struct engine *engine, unsigned slot, const struct batch *batch,
                      struct error *err)
{
    struct cpu *cpu = (struct cpu *)engine;
    cpu->slots[slot].batch = *batch;
    cpu->slots[slot].has_work = engine_batch_has_work(&cpu->shape, batch);
    monitor_enter(&cpu->queue);
    cpu->submitted++;
    monitor_leave(&cpu->queue);
    pthread_cond_signal(&cpu->queue.changed);
    return 0;
}

static int cpu_wait(struct engine *engine, unsigned index, struct job_times *times,
                    struct error *err)
{
    struct cpu *cpu = (struct cpu *)engine;
    struct slot *slot = &cpu->slots[index];
    monitor_enter(&cpu->results);
    while (!slot->is_done)
        monitor_wait(&cpu->results);
    slot->is_done = false;
    monitor_leave(&cpu->results);

    if (slot->has_work)
        transform_join(cpu->transform, index, &slot->batch);
    *times = slot->times;
    slot->times = (struct job_times){0};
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
    .prepare = cpu_prepare,
    .place = cpu_place,
    .submit = cpu_submit,
    .wait = cpu_wait,
    .close = cpu_close,
};
