#include "pipeline/pipeline.h"

#include "base/affinity.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "engine/choose.h"

#include <stdlib.h>
#include <unistd.h>

struct pipeline *pipeline_create(void)
{
    struct pipeline *pipeline = memory_new(1, sizeof(*pipeline));
    monitor_init(&pipeline->shared_stats.monitor);
    event_log_init(&pipeline->events);
    snapshots_init(&pipeline->snapshots);
    dispatcher_init(&pipeline->dispatcher, &pipeline->shared_stats);
    pipeline->builder.dispatcher = &pipeline->dispatcher;
    pipeline->shared_stats.stats.clock_offset_s = NAN;
    return pipeline;
}

int pipeline_identify(struct pipeline *pipeline, const struct config *config, struct error *err)
{
    if (outputs_check(config, err) < 0 || wakeup_open(&pipeline->main_wakeup, err) < 0)
        return -1;
    return capture_identify(&pipeline->capture, config, pipeline->hooks.source, err);
}

/* Applies compute.cpus and compute.numa_node. It runs first, so that every thread and buffer
 * inherits them. */
static int set_affinity(const struct config *config, struct error *err)
{
    const struct compute_config *compute = &config->compute;
    struct error reason;
    if (compute->cpus.count &&
        affinity_set_processors(compute->cpus.items, compute->cpus.count, &reason) < 0)
        return config_refuse(config, &compute->cpus, err, "%s", reason.text);
    if (config_is_set(config, &compute->numa_node) &&
        affinity_prefer_node((unsigned)compute->numa_node, &reason) < 0)
        return config_refuse(config, &compute->numa_node, err, "%s", reason.text);
    return 0;
}

int pipeline_size(struct pipeline *pipeline, struct error *err)
{
    struct capture *capture = &pipeline->capture;
    const struct config *config = capture->config;
    if (set_affinity(config, err) < 0 ||
        engine_choose(&pipeline->engine, config, capture->n_rx_queues, &pipeline->why_not_cuda,
                      err) < 0)
        return -1;
    if (pipeline->hooks.adapt_engine)
        pipeline->hooks.adapt_engine(pipeline->engine);
    if (blocks_size(&pipeline->blocks, pipeline->engine, config, capture->n_rx_queues,
                    capture->is_live, err) < 0)
        return -1;

    struct scheduler *scheduler = &pipeline->dispatcher.scheduler;
    jobs_init(&pipeline->jobs, pipeline->engine);
    transforms_init(&pipeline->transforms, pipeline->engine);
    scheduler_open(scheduler,
                   (struct segments_setup){&pipeline->jobs, capture, &pipeline->transforms,
                                           &pipeline->snapshots, &pipeline->main_wakeup});
    return segments_check(&scheduler->segments, blocks_bytes(&pipeline->blocks), err);
}

int pipeline_start(struct pipeline *pipeline, struct error *err)
{
    struct capture *capture = &pipeline->capture;
    struct dispatcher *dispatcher = &pipeline->dispatcher;
    struct change change;
    pipeline->outputs =
        (struct outputs){{&pipeline->builder,
                          &pipeline->jobs,
                          capture->is_live,
                          {&pipeline->events, &pipeline->snapshots, capture->is_live},
                          &pipeline->is_stopping}};
    pipeline->drain = (struct drain){&pipeline->jobs, capture, &pipeline->shared_stats,
                                     &pipeline->snapshots, pipeline->hooks.row_hook};
    if (snapshots_start(&pipeline->snapshots, capture->config, outputs_allocator(pipeline->engine),
                        &pipeline->main_wakeup, err) < 0 ||
        outputs_propose(&pipeline->outputs, capture->config, &change, err) < 0)
        return -1;
    outputs_settle(&pipeline->outputs, true);

    /* The block rings are pinned last, because only they can run with less memory than asked
     * for. */
    if (dispatcher_prepare(dispatcher, &change, err) < 0 ||
        blocks_pin(&pipeline->blocks, capture, &dispatcher->work, err) < 0 ||
        drain_start(&pipeline->drain, capture->config->compute.trace, err) < 0 ||
        capture_start(capture, err) < 0)
        return -1;
    return dispatcher_start(dispatcher, err);
}

int pipeline_request_change(struct pipeline *pipeline, const struct config *config,
                            struct error *err)
{
    struct change change;
    if (pipeline_config(pipeline)->slice.count)
        return error_usage(err, "a slice must be done with one config, so with --slice no output "
                                "can be added or changed");
    if (outputs_propose(&pipeline->outputs, config, &change, err) < 0)
        return -1;
    builder_submit(&pipeline->builder, &change);
    return 0;
}

int pipeline_poll_change(struct pipeline *pipeline, struct error *err)
{
    int rc = builder_poll(&pipeline->builder, err);
    if (rc <= 0)
        outputs_settle(&pipeline->outputs, rc == 0);
    return rc;
}

void pipeline_stop_output(struct pipeline *pipeline, struct output *output)
{
    output_stop(output);
    wakeup_signal(&pipeline->dispatcher.work);
}

bool pipeline_reap(struct pipeline *pipeline)
{
    struct error unused;
    bool is_ending = outputs_reap(&pipeline->outputs);
    return (builder_poll(&pipeline->builder, &unused) <= 0 && pipeline->outputs.proposed) ||
           is_ending;
}

static int fail_with(const struct error *cause, struct error *err)
{
    *err = *cause;
    return -1;
}

bool pipeline_request_snapshot(struct pipeline *pipeline)
{
    if (!pipeline_config(pipeline)->snapshot.path)
        return false;
    snapshots_request_manual(&pipeline->snapshots);
    wakeup_signal(&pipeline->dispatcher.work);
    return true;
}

void pipeline_stop(struct pipeline *pipeline)
{
    atomic_store(&pipeline->is_stopping, true);
    capture_stop(&pipeline->capture);
}

void pipeline_abandon(struct pipeline *pipeline, const struct error *reason)
{
    jobs_fail(&pipeline->jobs, reason);
    pipeline->is_abandoned = true;
}

bool pipeline_has_finished(const struct pipeline *pipeline)
{
    return pipeline->is_abandoned || atomic_load(&pipeline->dispatcher.has_finished);
}

static int join_threads(struct pipeline *pipeline, struct error *err)
{
    capture_stop(&pipeline->capture);
    capture_join(&pipeline->capture);
    if (pipeline->is_abandoned) {
        thread_join_within(&pipeline->dispatcher.thread, NS_PER_S);
    } else {
        thread_join(&pipeline->dispatcher.thread);
        if (pipeline->jobs.slots)
            jobs_close(&pipeline->jobs);
        thread_join(&pipeline->drain.thread);
        outputs_settle(&pipeline->outputs, builder_finish(&pipeline->builder, err) == 0);
    }
    /* After a failure, jobs may be left that still write into the queues. */
    bool is_idle = true;
    if (pipeline->jobs.slots)
        jobs_progress(&pipeline->jobs, &is_idle);
    int rc = outputs_finish(&pipeline->outputs, err);
    if (rc == 0)
        rc = snapshots_finish(&pipeline->snapshots, pipeline->capture.is_live, err);
    pipeline->is_abandoned |= rc < 0 || !is_idle;
    return rc;
}

int pipeline_join(struct pipeline *pipeline, struct error *err)
{
    int rc = join_threads(pipeline, err);
    if (jobs_failed(&pipeline->jobs, err) || rc < 0)
        return -1;
    for (unsigned i = 0; i < pipeline->capture.n_rx_queues; i++)
        if (pipeline->capture.rx_queues[i].failed)
            return fail_with(&pipeline->capture.rx_queues[i].error, err);
    const struct error *input_error = sequencer_error(pipeline->dispatcher.scheduler.sequencer);
    if (input_error)
        return fail_with(input_error, err);
    for (const struct output *output = pipeline->outputs.first; output; output = output->next)
        if (output->has_given_up && !output->settings->is_started && output->report.errors)
            return fail_with(&output->report.error, err);
    struct snapshot_report snapshots = snapshots_read(&pipeline->snapshots);
    return snapshots.errors && !pipeline->capture.is_live ? fail_with(&snapshots.error, err) : 0;
}

bool pipeline_has_given_up(const struct pipeline *pipeline)
{
    for (const struct output *output = pipeline->outputs.first; output; output = output->next)
        if (output->has_given_up && !output->settings->is_started)
            return true;
    return false;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    struct error unused;
    join_threads(pipeline, &unused);
    outputs_close(&pipeline->outputs);
    builder_finish(&pipeline->builder, &unused);
    dispatcher_close(&pipeline->dispatcher);
    drain_close(&pipeline->drain);
    snapshots_destroy(&pipeline->snapshots);
    event_log_destroy(&pipeline->events);
    jobs_destroy(&pipeline->jobs);
    blocks_free(&pipeline->blocks);
    if (pipeline->transforms.engine)
        transforms_destroy(&pipeline->transforms);
    if (pipeline->engine)
        pipeline->engine->ops->close(pipeline->engine);
    capture_close(&pipeline->capture);
    wakeup_close(&pipeline->main_wakeup);
    monitor_destroy(&pipeline->shared_stats.monitor);
    free(pipeline);
}

void pipeline_exit(const struct error *err)
{
    /* Skip the exit handlers: the CUDA runtime's, among others, would wait for the stuck thread or
     * job. */
    log_error("%s", err->text);
    _exit(1);
}

struct pipeline_stats pipeline_stats(struct pipeline *pipeline)
{
    monitor_enter(&pipeline->shared_stats.monitor);
    struct pipeline_stats stats = pipeline->shared_stats.stats;
    counters_add_non_finite(&stats.counters, atomic_load(&pipeline->jobs.non_finite));
    monitor_leave(&pipeline->shared_stats.monitor);
    return stats;
}
