/* metrics.h: a reading as Prometheus text. docs/operations.md lists the families. */
#pragma once

#include "service/status.h"

void metrics_write(const struct status *status, FILE *out);
