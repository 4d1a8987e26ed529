/* print.h: an inspection's report, on standard output. */
#pragma once

#include "config/config.h"

#include <jansson.h>

void print_json(json_t *report);
void print_text(json_t *report);
/* `flow` is the report's flow that `config` is for. Fails, saying why, if there is none. */
int print_config(json_t *report, json_t *flow, const struct config *config, struct error *err);
