/* print.h: prints the report of `wirefft inspect` on standard output, as JSON, text or a config. */
#pragma once

#include "config/config.h"

#include <jansson.h>

void print_json(json_t *report);
void print_text(json_t *report);
/* Prints `config`, which was made for `flow`, one of the report's flows. If `flow` is NULL, fails
 * with the reason why no flow gave a config. */
int print_config(json_t *report, json_t *flow, const struct config *config, struct error *err);
