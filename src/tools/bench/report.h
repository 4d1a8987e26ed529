/* report.h: prints the benchmark's results, either as text while it runs or as JSON at the end. */
#pragma once

#include "tools/bench/trial.h"

#include <jansson.h>

struct report {
    json_t *root;
    bool as_json;
};

void report_begin(struct report *report, bool as_json, const struct engine *engine,
                  const struct trial *trial);
/* Records the settings in which the benchmark differs from `wirefft run`. */
void report_changes(struct report *report, struct text_list settings);
/* Records a ceiling: the rate of a plain copy or a bare receiver, with which trials are compared.
 * `key` is its name in the JSON, and `label` its name in the text. */
void report_ceiling(struct report *report, const char *key, const char *label, double bits_per_s);
void report_heading(struct report *report, const char *heading);
/* Records a trial's outcome. `ceiling` is the key of the ceiling to compare it with, or NULL. */
void report_trial(struct report *report, const char *name, const struct trial *trial,
                  const struct outcome *outcome, const char *ceiling);
/* Records the highest lossless rate. A negative rate means that no rate tried was lossless. */
void report_lossless(struct report *report, enum transport transport, double bits_per_s,
                     double seconds);
void report_settings(struct report *report, const char *settings);
void report_end(struct report *report);
