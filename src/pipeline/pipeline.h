/* pipeline.h: capture, dispatcher, engine, drain and writers, put together. Main thread.
 * docs/architecture.md says who owns what, and when. */
#pragma once

#include "pipeline/blocks.h"
#include "pipeline/dispatcher.h"
#include "pipeline/drain.h"
#include "pipeline/outputs.h"

/* How `wirefft bench` reaches into an otherwise ordinary run. Zero for any other. */
struct pipeline_hooks {
    const struct source *source; /* stands in for each one named */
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
    struct wakeup
        main_wakeup;   /* rung at the end and when a request is answered; others may ring too */
    bool is_abandoned; /* a thread or a job has not ended, so nothing may be freed */
};

struct pipeline *pipeline_create(void);
/* Identifies the sources, which may wait for the first bytes of a pipe. */
int pipeline_identify(struct pipeline *pipeline, const struct config *config, struct error *err);
/* Opens the engine and checks that everything will fit, before anything large is allocated. */
int pipeline_size(struct pipeline *pipeline, struct error *err);
/* Plans, pins, opens the sources and starts the threads. Packets are taken once it returns. */
int pipeline_start(struct pipeline *pipeline, struct error *err);

/* Asks for a config that differs only in what a reload can change. One at a time. */
int pipeline_ask_reload(struct pipeline *pipeline, const struct config *config, struct error *err);
/* Returns 1 while the answer is awaited, 0 once the config is in force, or -1. */
int pipeline_poll_reload(struct pipeline *pipeline, struct error *err);

/* False if the run takes none. Otherwise snapshots_poll gives the answer. */
bool pipeline_ask_snapshot(struct pipeline *pipeline);

/* Asks it to finish what has been received. */
void pipeline_stop(struct pipeline *pipeline);
/* Fails the run because the engine does not answer. pipeline_join still closes the files. */
void pipeline_abandon(struct pipeline *pipeline, const struct error *reason);
bool pipeline_has_finished(const struct pipeline *pipeline);
/* Waits for the last rows to be written. Fails if any part of the run did. */
int pipeline_join(struct pipeline *pipeline, struct error *err);
/* Not for one that is abandoned: that takes pipeline_exit, which logs the error and exits 1. */
void pipeline_destroy(struct pipeline *pipeline);
_Noreturn void pipeline_exit(const struct error *err);

/* The config in force. */
static inline const struct config *pipeline_config(const struct pipeline *pipeline)
{
    return pipeline->outputs.current.config;
}

struct pipeline_stats pipeline_stats(struct pipeline *pipeline);
