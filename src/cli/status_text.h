/* status_text.h: prints the daemon's JSON response to /status as lines for a terminal. */
#pragma once

#include "base/error.h"

#include <stdio.h>

int status_text_print(const char *json, FILE *out, struct error *err);
