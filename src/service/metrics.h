/* metrics.h: a reading as Prometheus text. docs/operations.md lists the families. */
#pragma once

#include "service/reading.h"

void metrics_write(const struct reading *reading, FILE *out);
