/* pipeline.h: capture, dispatcher, engine, drain and writers, put together. Main thread.
 * docs/architecture.md says who owns what, and when. */
#pragma once

#include "pipeline/blocks.h"
#include "pipeline/dispatcher.h"
#include "pipeline/drain.h"

struct pipeline {
    struct capture capture;
    struct engine *engine;
    struct error why_not_cuda;
    struct blocks blocks;
    struct jobs jobs;
    struct board board;
    struct dispatcher dispatcher;
    struct drain drain;
    struct bell attention; /* rung when the run has finished; others may ring it too */
};

/* What can be told of the outputs from the config alone. */
int pipeline_check_outputs(const struct config *config, struct error *err);

struct pipeline *pipeline_create(void);
/* Identifies the sources, which may wait for the first bytes of a pipe. */
int pipeline_identify(struct pipeline *pipeline, const struct config *config, struct error *err);
/* Opens the engine and checks that everything will fit, before anything large is allocated. */
int pipeline_size(struct pipeline *pipeline, struct error *err);
/* Plans, pins, opens the sources and starts the threads. Packets are taken once it returns. */
int pipeline_start(struct pipeline *pipeline, struct error *err);

/* Asks it to finish what has been received. */
void pipeline_stop(struct pipeline *pipeline);
bool pipeline_has_finished(const struct pipeline *pipeline);
/* Waits for the last rows to be written. Fails if any part of the run did. */
int pipeline_join(struct pipeline *pipeline, struct error *err);
void pipeline_destroy(struct pipeline *pipeline);

struct figures pipeline_figures(struct pipeline *pipeline);
