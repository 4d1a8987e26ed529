#include "pipeline/pipeline.h"

#include "base/log.h"
#include "base/memory.h"
#include "engine/choose.h"

#include <stdlib.h>

int pipeline_check_outputs(const struct config *config, struct error *err)
{
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (output_check(config, &config->outputs[i], err) < 0)
            return -1;
    return 0;
}

struct pipeline *pipeline_create(void)
{
    struct pipeline *pipeline = memory_new(1, sizeof(*pipeline));
    monitor_init(&pipeline->board.monitor);
    return pipeline;
}

int pipeline_identify(struct pipeline *pipeline, const struct config *config, struct error *err)
{
    if (pipeline_check_outputs(config, err) < 0 || bell_open(&pipeline->attention, err) < 0)
        return -1;
    return capture_identify(&pipeline->capture, config, err);
}

static void guess_segment(const struct capture *capture, struct segment *segment)
{
    bool per_source = capture->protocol->counting(&capture->config->input).per_source;
    plan_guess_segment(segment, capture->config, per_source ? capture->n_feeds : 1);
}

int pipeline_size(struct pipeline *pipeline, struct error *err)
{
    struct capture *capture = &pipeline->capture;
    const struct config *config = capture->config;
    if (engine_choose(&pipeline->engine, config, capture->n_feeds, &pipeline->why_not_cuda, err) <
            0 ||
        blocks_size(&pipeline->blocks, pipeline->engine, config, capture->n_feeds, capture->is_live,
                    err) < 0)
        return -1;

    jobs_init(&pipeline->jobs, pipeline->engine->n_slots);
    struct issuer *issuer = &pipeline->dispatcher.issuer;
    issuer->engine = pipeline->engine;
    issuer->jobs = &pipeline->jobs;
    issuer->capture = capture;
    issuer->config = config;
    issuer_open(issuer);

    struct segment segment;
    struct plan plan;
    guess_segment(capture, &segment);
    if (plan_make(&plan, config, &segment, pipeline->engine, err) < 0)
        return -1;
    return issuer_measure(issuer, &plan, blocks_bytes(&pipeline->blocks), err);
}

static void *pin(void *user, size_t bytes)
{
    struct engine *engine = user;
    return engine->ops->pin(engine, bytes);
}

static void unpin(void *user, void *memory, size_t bytes)
{
    struct engine *engine = user;
    engine->ops->unpin(engine, memory, bytes);
}

int pipeline_start(struct pipeline *pipeline, struct error *err)
{
    struct capture *capture = &pipeline->capture;
    const struct config *config = capture->config;
    struct dispatcher *dispatcher = &pipeline->dispatcher;
    struct issuer *issuer = &dispatcher->issuer;
    struct engine *engine = pipeline->engine;
    log_info("engine %s: %s%s%s", engine->ops->name, engine->description,
             *pipeline->why_not_cuda.text ? "; no GPU is used because " : "",
             pipeline->why_not_cuda.text);

    for (unsigned i = 0; i < config->n_outputs; i++)
        if (writer_start(&issuer->writers[i], &config->outputs[i], capture->is_live,
                         (struct pinner){pin, unpin, engine}, &(struct counters){0}, err) < 0)
            return -1;
    issuer->sequencer = sequencer_create(&(struct sequencer_setup){
        .config = config,
        .protocol = capture->protocol,
        .n_sources = capture->n_feeds,
        .is_live = capture->is_live,
        .has_arrivals = capture->has_packets,
        .sink = issuer_sink(issuer),
    });
    dispatcher->board = &pipeline->board;
    dispatcher->finished = &pipeline->attention;
    pipeline->drain = (struct drain){engine, &pipeline->jobs, capture, &pipeline->board};

    /* The ring is pinned last, since it alone can make do with less. */
    struct segment segment;
    guess_segment(capture, &segment);
    if (issuer_rehearse(issuer, &segment, err) < 0 || bell_open(&dispatcher->work, err) < 0 ||
        blocks_pin(&pipeline->blocks, capture, &dispatcher->work, err) < 0 ||
        drain_start(&pipeline->drain, config->compute.trace, err) < 0 ||
        capture_start(capture, err) < 0)
        return -1;
    return dispatcher_start(dispatcher, err);
}

void pipeline_stop(struct pipeline *pipeline)
{
    capture_stop(&pipeline->capture);
}

bool pipeline_has_finished(const struct pipeline *pipeline)
{
    return atomic_load(&pipeline->dispatcher.has_finished);
}

static void join_threads(struct pipeline *pipeline)
{
    struct issuer *issuer = &pipeline->dispatcher.issuer;
    capture_stop(&pipeline->capture);
    capture_join(&pipeline->capture);
    thread_join(&pipeline->dispatcher.thread);
    if (pipeline->jobs.slots)
        jobs_close(&pipeline->jobs);
    thread_join(&pipeline->drain.thread);
    for (unsigned i = 0; i < MAX_OUTPUTS && issuer->writers[i]; i++)
        writer_finish(issuer->writers[i]);
}

static int fail_with(const struct error *cause, struct error *err)
{
    *err = *cause;
    return -1;
}

int pipeline_join(struct pipeline *pipeline, struct error *err)
{
    const struct issuer *issuer = &pipeline->dispatcher.issuer;
    join_threads(pipeline);
    if (jobs_failed(&pipeline->jobs, err))
        return -1;
    for (unsigned i = 0; i < pipeline->capture.n_feeds; i++)
        if (pipeline->capture.feeds[i].failed)
            return fail_with(&pipeline->capture.feeds[i].error, err);
    if (sequencer_error(issuer->sequencer))
        return fail_with(sequencer_error(issuer->sequencer), err);
    for (unsigned i = 0; i < issuer->config->n_outputs; i++)
        if (atomic_load(&issuer->writers[i]->has_given_up))
            return fail_with(&issuer->writers[i]->report.error, err);
    return 0;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    struct issuer *issuer = &pipeline->dispatcher.issuer;
    join_threads(pipeline);
    for (unsigned i = 0; i < MAX_OUTPUTS; i++)
        writer_destroy(issuer->writers[i]);
    sequencer_destroy(issuer->sequencer);
    issuer_close(issuer);
    drain_close(&pipeline->drain);
    jobs_destroy(&pipeline->jobs);
    blocks_free(&pipeline->blocks);
    if (pipeline->engine)
        pipeline->engine->ops->close(pipeline->engine);
    capture_close(&pipeline->capture);
    bell_close(&pipeline->dispatcher.work);
    bell_close(&pipeline->attention);
    monitor_destroy(&pipeline->board.monitor);
    free(pipeline);
}

struct figures pipeline_figures(struct pipeline *pipeline)
{
    monitor_enter(&pipeline->board.monitor);
    struct figures figures = pipeline->board.figures;
    monitor_leave(&pipeline->board.monitor);
    return figures;
}
