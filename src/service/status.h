/* status.h: a reading as JSON. */
#pragma once

#include "service/reading.h"

void status_write(const struct reading *reading, FILE *out);
