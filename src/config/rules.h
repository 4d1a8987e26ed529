/* rules.h: checks that the values of different keys are consistent with each other. */
#pragma once

#include "config/config.h"

int rules_check(const struct config *config, struct error *err);
int rules_check_output(const struct config *config, const struct output_config *output,
                       struct error *err);
