/* workload.h: a workload is the user's config, adapted for the benchmark. Its sources are replaced
 * by the benchmark's own, and its outputs by null outputs with the same rows. */
#pragma once

#include "tools/bench/trial.h"

enum {
    FREQUENCY_SETTING_BYTES = 48
};

struct workload {
    struct config_request request; /* a copy of the user's, with space for more settings */
    size_t n_users, n_settings;    /* the user's settings, and those common to all trials */
    char signals_setting[MAX_SIGNALS * 6], *outputs_setting;
    char frequency_setting[FREQUENCY_SETTING_BYTES];
    const char *ring; /* as in struct bench_request */
    unsigned n_substreams;
    struct bench_link link; /* with its defaults filled in */
    int sender_namespace;
    bool is_per_source;

    char urls[MAX_SOURCES][32];
    char *url_list[MAX_SOURCES];
    const struct config *config; /* the config that the schedule points into */
    struct schedule schedule;
};

/* By default there is one socket for each source in the config. Call workload_close afterwards,
 * even on failure. */
int workload_open(struct workload *workload, const struct bench_request *bench, struct error *err);
void workload_close(struct workload *workload);

/* Sets the config, schedule and destinations of a trial, whose transport must already be set.
 * `settings` is NULL, or a NULL-terminated list of at most three extra settings. The caller must
 * unref the trial's config. */
int workload_configure(struct workload *workload, struct trial *trial, const char *const *settings,
                       struct error *err);
