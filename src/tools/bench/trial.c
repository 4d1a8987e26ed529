#include "tools/bench/trial.h"

#include "base/clock.h"
#include "base/memory.h"
#include "pipeline/pipeline.h"
#include "tools/bench/generator.h"
#include "tools/bench/memory_source.h"
#include "tools/bench/verify.h"

#include <sched.h>

/* The pipeline's running totals at one moment. */
struct totals {
    int64_t ns;
    struct histogram latency;
    double bits, row_bits, compute_s, dispatcher_s, drain_s, capture_s[MAX_SOURCES];
};

static void *map_pageable(struct engine *engine, size_t bytes)
{
    return memory_map(bytes);
}

static void unmap_pageable(struct engine *engine, void *memory, size_t bytes)
{
    memory_unmap(memory, bytes);
}

/* With one job slot, a job's upload, computation and download all end before the next job
 * starts. */
static void make_serial(struct engine *engine)
{
    engine->n_slots = 1;
}

static void make_pageable(struct engine *engine)
{
    static struct engine_ops ops;
    ops = *engine->ops;
    ops.pin = map_pageable;
    ops.unpin = unmap_pageable;
    engine->ops = &ops;
    make_serial(engine);
}

static struct totals read_totals(struct pipeline *pipeline)
{
    struct pipeline_stats stats = pipeline_stats(pipeline);
    struct totals totals = {
        .ns = clock_monotonic_ns(),
        .latency = stats.latency,
        .bits = 8 * (double)stats.counters.bytes,
        .compute_s = stats.stage_s[STAGE_COMPUTE],
        .dispatcher_s = thread_cpu_time_s(&pipeline->dispatcher.thread),
        .drain_s = thread_cpu_time_s(&pipeline->drain.thread),
    };
    for (unsigned i = 0; i < pipeline->capture.n_rx_queues; i++)
        totals.capture_s[i] = thread_cpu_time_s(&pipeline->capture.rx_queues[i].thread);
    for (const struct output *output = pipeline->outputs.first; output; output = output->next)
        if (!text_starts_with(output->settings->path, SHM_GPU_PREFIX))
            totals.row_bits += 8 * (double)output_report_of(output).bytes;
    return totals;
}

/* Sets the outcome's rate, busiest stage and load for the interval between two totals. The bus's
 * busy time is estimated from the bits moved and the measured copy rates. */
static void find_busiest_stage(const struct pipeline *pipeline, const struct trial *trial,
                               const struct totals *from, const struct totals *to,
                               struct outcome *outcome)
{
    const struct copy_rates *ceilings = &trial->ceilings;
    double seconds = (double)(to->ns - from->ns) * 1e-9, capture_s = 0;
    double up = to->bits - from->bits, down = to->row_bits - from->row_bits,
           shared = fmin(up, down);
    for (unsigned i = 0; i < pipeline->capture.n_rx_queues; i++)
        capture_s = fmax(capture_s, to->capture_s[i] - from->capture_s[i]);
    double bus_s = ceilings->both_ways > 0
                       ? shared / ceilings->both_ways + (up - shared) / ceilings->upload +
                             (down - shared) / ceilings->download
                       : 0;
    const struct {
        const char *name;
        double busy_s;
    } stages[] = {
        {"capture", capture_s},
        {"dispatcher", to->dispatcher_s - from->dispatcher_s},
        {"bus", bus_s},
        {"compute", (to->compute_s - from->compute_s) / pipeline->engine->n_workers},
        {"drain", to->drain_s - from->drain_s},
    };
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        if (stages[i].busy_s / seconds >= outcome->load) {
            outcome->busiest_stage = stages[i].name;
            outcome->load = stages[i].busy_s / seconds;
        }
    }
    outcome->bits_per_s = up / seconds;
}

static void sleep_while_running(struct pipeline *pipeline, int64_t duration_ns)
{
    int64_t end_ns = clock_monotonic_ns() + duration_ns;
    while (!pipeline_has_finished(pipeline) && clock_monotonic_ns() < end_ns)
        wakeup_wait(&pipeline->main_wakeup, end_ns - clock_monotonic_ns());
}

/* Waits until the memory source has filled the ring once. That first pass copies the samples, which
 * must not be timed. */
static void wait_for_first_pass(struct pipeline *pipeline)
{
    const struct ring *ring = &pipeline->capture.rx_queues[0].ring;
    while (!pipeline_has_finished(pipeline) && atomic_load(&ring->sealed) <= ring->n_blocks)
        sleep_while_running(pipeline, 10 * NS_PER_MS);
}

static int time_pipeline(struct pipeline *pipeline, const struct trial *trial,
                         struct verifier *verifiers, struct outcome *outcome, struct error *err)
{
    struct generator generator = {0};
    if (trial->transport == TRANSPORT_MEMORY)
        wait_for_first_pass(pipeline);
    else if (generator_start(&generator, trial, err) < 0)
        return -1;
    sleep_while_running(pipeline, trial_warmup_ns(trial));
    struct totals from = read_totals(pipeline);
    sleep_while_running(pipeline, (int64_t)(trial->seconds * 1e9));
    struct totals to = read_totals(pipeline);
    /* On a slow host one batch can outlast a short run. */
    while (to.bits == from.bits && trial->transport == TRANSPORT_MEMORY &&
           !pipeline_has_finished(pipeline)) {
        sleep_while_running(pipeline, 100 * NS_PER_MS);
        to = read_totals(pipeline);
    }
    find_busiest_stage(pipeline, trial, &from, &to, outcome);

    /* Every output must have had a row to check. */
    for (const struct output *output = pipeline->outputs.first; output; output = output->next)
        while (trial->transport == TRANSPORT_MEMORY && output_report_of(output).rows < 2 &&
               !pipeline_has_finished(pipeline)) {
            *err = output_report_of(output).idle_reason;
            if (*err->text)
                return -1;
            sleep_while_running(pipeline, 10 * NS_PER_MS);
        }
    for (unsigned i = 0; i < trial->config->n_outputs; i++)
        atomic_store(&verifiers[i].is_stopping, true);
    if (generator_stop(&generator, err) < 0)
        return -1;
    int64_t stopped_ns = clock_monotonic_ns();
    if (pipeline_join(pipeline, err) < 0)
        return -1;
    struct pipeline_stats stats = pipeline_stats(pipeline);
    outcome->backlog_s = (double)(stats.last_placed_ns - stopped_ns) * 1e-9;
    outcome->counters = stats.counters;
    outcome->sent = generator.result.packets;
    outcome->sent_bits_per_s = 8 * (double)generator.result.bytes / generator.result.seconds;
    histogram_subtract(&to.latency, &from.latency);
    const double quantiles[] = {0.5, 0.99, 0.999};
    for (size_t i = 0; i < COUNT_OF(quantiles); i++)
        outcome->latency_s[i] = histogram_quantile_s(&to.latency, quantiles[i]);
    return 0;
}

static void on_rows(void *user, const struct chunk *chunk)
{
    struct verifier *verifiers = user;
    verifier_on_rows(&verifiers[chunk->row_desc->output - chunk->row_desc->config->outputs], chunk);
}

int trial_run(const struct trial *trial, struct outcome *outcome, struct error *err)
{
    struct traffic traffic = {
        .schedule = trial->schedule, .bits_per_s = trial->bits_per_s, .faults = trial->faults};
    struct verifier verifiers[MAX_OUTPUTS];
    for (unsigned i = 0; i < trial->config->n_outputs; i++)
        verifiers[i] = (struct verifier){.traffic = &traffic};
    const struct source memory_source = {.ops = &source_memory, .user = &traffic};
    struct pipeline *pipeline = pipeline_create();
    pipeline->hooks = (struct pipeline_hooks){
        .source = trial->transport == TRANSPORT_MEMORY ? &memory_source : NULL,
        .adapt_engine = trial->is_pageable ? make_pageable
                        : trial->is_serial ? make_serial
                                           : NULL,
        .row_hook = {on_rows, verifiers},
    };
    *outcome = (struct outcome){0};

    /* The pipeline binds this thread to compute.cpus. Restore the affinity afterwards, so that the
     * sender's threads do not inherit it. */
    cpu_set_t original_cpus;
    sched_getaffinity(0, sizeof(original_cpus), &original_cpus);
    int rc = pipeline_identify(pipeline, trial->config, err) < 0 || pipeline_size(pipeline, err) < 0
                 ? -1
                 : pipeline_start(pipeline, err);
    sched_setaffinity(0, sizeof(original_cpus), &original_cpus);
    if (rc == 0)
        rc = time_pipeline(pipeline, trial, verifiers, outcome, err);
    if (pipeline->is_abandoned)
        pipeline_exit(err);
    pipeline_destroy(pipeline);
    /* Under constant packet loss no row is complete, so none can be recomputed. Skip the check in
     * that case. */
    outcome->spectrum_error = NAN;
    for (unsigned i = 0; i < trial->config->n_outputs; i++) {
        double error = NAN;
        if (rc == 0 && !verifiers[i].is_on_gpu &&
            (verifiers[i].row_desc || outcome->counters.packets >= outcome->sent))
            rc = verifier_check(&verifiers[i], &error, err);
        outcome->spectrum_error = fmax(outcome->spectrum_error, error);
        verifier_free(&verifiers[i]);
    }
    return rc;
}
