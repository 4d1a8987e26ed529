/* report.h: the benchmark's findings, as lines that appear as they are made, or as JSON at the end.
 */
#pragma once

#include "tools/bench/trial.h"

#include <jansson.h>

struct report {
    json_t *root;
    bool as_json;
};

void report_begin(struct report *report, bool as_json, const struct engine *engine,
                  const struct trial *trial);
/* `key` names it in the JSON. */
void report_ceiling(struct report *report, const char *key, const char *label, double bits_per_s);
void report_heading(struct report *report, const char *heading);
/* `ceiling` is the key of the one to compare with, or NULL. */
void report_trial(struct report *report, const char *name, const struct trial *trial,
                  const struct outcome *outcome, const char *ceiling);
/* A negative rate means that none was without loss. */
void report_lossless(struct report *report, enum transport transport, double bits_per_s,
                     double seconds);
void report_settings(struct report *report, const char *settings);
void report_end(struct report *report);
