/* pipeline.h: connects capture, dispatcher, engine, drain and writers. Main thread only.
 * docs/architecture.md says who owns what, and when. */
#pragma once

#include "pipeline/blocks.h"
#include "pipeline/dispatcher.h"
#include "pipeline/drain.h"
#include "pipeline/outputs.h"

/* Lets `wirefft bench` replace or observe parts of the pipeline. All zero in other runs. */
struct pipeline_hooks {
    const struct source *source; /* replaces every configured source */
    void (*adapt_engine)(struct engine *engine);
    struct row_hook row_hook;
};

struct pipeline {
    struct pipeline_hooks hooks;
    struct capture capture;
    struct engine *engine;
    struct error why_not_cuda;
    struct blocks blocks;
    struct jobs jobs;
    struct shared_stats shared_stats;
    struct dispatcher dispatcher;
    struct drain drain;
    struct transforms transforms;
    struct builder builder;
    struct outputs outputs;
    struct event_log events;
    struct snapshots snapshots;
    /* Signalled when the run ends or a request is answered. Other modules may signal it too. */
    struct wakeup main_wakeup;
    atomic_bool is_stopping; /* on request */
    bool is_abandoned;       /* a thread or a job has not ended, so nothing may be freed */
};

struct pipeline *pipeline_create(void);
/* Identifies the sources, which may wait for the first bytes of a pipe. */
int pipeline_identify(struct pipeline *pipeline, const struct config *config, struct error *err);
/* Opens the engine and checks that everything will fit, before anything large is allocated. */
int pipeline_size(struct pipeline *pipeline, struct error *err);
/* Makes the FFT plans, pins memory, opens the sources and starts the threads. Packets are being
 * received once it returns. */
int pipeline_start(struct pipeline *pipeline, struct error *err);

/* Requests the output of a scan's config, or a switch to any other, which may differ only in keys
 * that a reload can change. Only one request may be pending. */
int pipeline_request_change(struct pipeline *pipeline, const struct config *config,
                            struct error *err);
/* Returns 1 while that is pending, 0 once it is in force, or -1 if it was refused. */
int pipeline_poll_change(struct pipeline *pipeline, struct error *err);
void pipeline_stop_output(struct pipeline *pipeline, struct output *output);
/* Closes and frees the outputs that have ended. Returns whether it should be called again soon. */
bool pipeline_reap(struct pipeline *pipeline);

/* Requests a snapshot, whose result comes from snapshots_poll. Returns false if snapshots are not
 * configured. */
bool pipeline_request_snapshot(struct pipeline *pipeline);

/* Stops capture. The pipeline goes on to process what has already been received. */
void pipeline_stop(struct pipeline *pipeline);
/* Fails the run because the engine does not answer. pipeline_join still closes the files. */
void pipeline_abandon(struct pipeline *pipeline, const struct error *reason);
bool pipeline_has_finished(const struct pipeline *pipeline);
/* Waits for the last rows to be written. Fails if any part of the run did. */
int pipeline_join(struct pipeline *pipeline, struct error *err);
/* Whether a configured output has given up, which ends the run. Valid after pipeline_join. */
bool pipeline_has_given_up(const struct pipeline *pipeline);
/* Must not be called if `is_abandoned` is set. Call pipeline_exit instead, which logs the error and
 * exits with status 1. */
void pipeline_destroy(struct pipeline *pipeline);
_Noreturn void pipeline_exit(const struct error *err);

/* The config in force. */
static inline const struct config *pipeline_config(const struct pipeline *pipeline)
{
    return pipeline->outputs.config;
}

struct pipeline_stats pipeline_stats(struct pipeline *pipeline);
