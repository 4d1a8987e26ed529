/* workload.h: a user's config, bent to be fed by the benchmark: its own sources, and null outputs
 * with the same products. */
#pragma once

#include "tools/bench/trial.h"

struct workload {
    struct config_request request; /* the user's, with room for more settings */
    size_t n_settings;             /* theirs and ours, before those of one trial */
    char texts[2][MAX_SIGNALS * 6];
    unsigned n_substreams, n_sockets;
    bool is_per_source;

    char urls[MAX_SOURCES][32];
    char *url_list[MAX_SOURCES];
    const struct config *config; /* as the schedule knows it */
    struct schedule schedule;
};

/* `n_sockets` 0 takes as many as the config has. workload_close follows in any case. */
int workload_open(struct workload *workload, const struct config_request *request,
                  unsigned n_sockets, size_t payload_bytes, struct error *err);
void workload_close(struct workload *workload);

/* Sets the config, schedule and destinations of a trial whose feeding is set. `settings` ends with
 * NULL, after at most three. The caller drops the reference to the config. */
int workload_configure(struct workload *workload, struct trial *trial, const char *const *settings,
                       struct error *err);
