/* status.h: a reading as JSON, and that JSON as text for a terminal. */
#pragma once

#include "service/reading.h"

void status_write(const struct reading *reading, FILE *out);
int status_print(const char *json_text, FILE *out, struct error *err);
