/* presets.h: a preset is an installed config file, NAME.conf, with the `input` keys of a known
 * sender. Its first line is a comment that says what it is for. */
#pragma once

#include "config/config.h"

#include <limits.h>

/* Returns the names in alphabetical order, and then NULL. Free them with presets_free. */
char **presets_list(void);
void presets_free(char **names);
/* Gives the file of the preset, or fails with the nearest name. */
int preset_find(const char *name, char path[PATH_MAX], struct error *err);
