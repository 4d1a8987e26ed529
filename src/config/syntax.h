/* syntax.h: applies text in libconfig syntax to a config under construction. */
#pragma once

#include "config/assign.h"

int syntax_apply_file(struct config *config, const char *path, struct error *err);
/* `value` is a group, list or array given on the command line for the key or group `name`. */
int syntax_apply_value(struct config *config, const char *name, unsigned item, const char *value,
                       struct error *err);
