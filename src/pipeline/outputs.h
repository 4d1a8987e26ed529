/* outputs.h: the run's outputs, configured and started, from the request to the closed file. It
 * owns their writers, and keeps those across reloads. Main thread only. */
#pragma once

#include "detect/detect_sink.h"
#include "pipeline/builder.h"

enum {
    /* How many scans stay in the list once they have ended. */
    REMEMBERED_SCANS = 32
};

enum output_state {
    OUTPUT_WAITING,
    OUTPUT_RUNNING,
    OUTPUT_DONE,
    OUTPUT_FAILED,
};

extern const char *const output_state_names[];

struct output {
    struct output *next;
    uint64_t id;
    const struct config *config; /* a counted reference */
    const struct output_config *settings;
    struct analysis_output *rows; /* NULL once it gets no more */
    struct writer *writer;        /* NULL once its last file is closed */
    struct output_report report;  /* from then on */
    bool has_given_up;            /* its writer did */
    bool is_stopped;              /* on request */
};

struct outputs_setup {
    struct builder *builder;
    struct jobs *jobs;
    bool is_live;
    struct detect_sink detect_sink;
    const atomic_bool *is_stopping;
};

struct outputs {
    struct outputs_setup setup;
    const struct config *config; /* that of the configured outputs */
    struct output *first;        /* the configured ones in their order, and then the started ones */
    struct output *proposed;     /* not yet attached */
    struct output *retired;      /* refused, or replaced by a reload; they may still be writing */
    uint64_t last_id;
    double forgotten_write_s; /* time that outputs no longer in `first` spent writing */
};

/* Returns an allocator that gets pinned memory from the engine. */
struct pinned_allocator outputs_allocator(struct engine *engine);
/* Checks the outputs as far as the config alone allows. */
int outputs_check(const struct config *config, struct error *err);

/* Makes the outputs of a config, or the one output of a scan's. A configured output whose path is
 * unchanged keeps its writer. On success, call outputs_settle once the dispatcher has answered. */
int outputs_propose(struct outputs *outputs, const struct config *config, struct change *change,
                    struct error *err);
/* Lists the proposed outputs, or else drops them. */
void outputs_settle(struct outputs *outputs, bool are_attached);
/* Closes and frees what has ended. Returns whether anything is about to. */
bool outputs_reap(struct outputs *outputs);

/* Returns the listed or started output with this id, or NULL. */
struct output *outputs_find(const struct outputs *outputs, uint64_t id);
/* Asks for its last row. The caller wakes the dispatcher. */
void output_stop(struct output *output);
struct output_report output_report_of(const struct output *output);
enum output_state output_state_of(const struct output *output, const struct output_report *report);

/* Closes the queues and waits for every writer to end. In a live run it fails if a writer is
 * stalled, and leaves that thread running. */
int outputs_finish(struct outputs *outputs, struct error *err);
/* Call only after outputs_finish has succeeded, and no job is left. */
void outputs_close(struct outputs *outputs);
