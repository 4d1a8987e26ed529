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
    struct outputs outputs;
    struct event_log events;
    struct snapshots snapshots;
    struct view view;
    /* Signalled when the run ends or a request is answered. Other modules may signal it too. */
    struct wakeup main_wakeup;
    bool is_abandoned; /* a thread or a job has not ended, so nothing may be freed */
};

struct pipeline *pipeline_create(void);
/* Identifies the sources, which may wait for the first bytes of a pipe. */
int pipeline_identify(struct pipeline *pipeline, const struct config *config, struct error *err);
/* Opens the engine and checks that everything will fit, before anything large is allocated. */
int pipeline_size(struct pipeline *pipeline, struct error *err);
/* Makes the FFT plans, pins memory, opens the sources and starts the threads. Packets are being
 * received once it returns. */
int pipeline_start(struct pipeline *pipeline, struct error *err);

/* Requests a switch to `config`, which may differ only in keys that a reload can change. Only one
 * request may be pending. */
int pipeline_request_reload(struct pipeline *pipeline, const struct config *config,
                            struct error *err);
/* Returns 1 while the reload is pending, 0 once the new config is in force, or -1 if it failed. */
int pipeline_poll_reload(struct pipeline *pipeline, struct error *err);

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
/* Must not be called if `is_abandoned` is set. Call pipeline_exit instead, which logs the error and
 * exits with status 1. */
void pipeline_destroy(struct pipeline *pipeline);
_Noreturn void pipeline_exit(const struct error *err);

/* The config in force. */
static inline const struct config *pipeline_config(const struct pipeline *pipeline)
{
    return pipeline->outputs.current.config;
}

struct pipeline_stats pipeline_stats(struct pipeline *pipeline);
