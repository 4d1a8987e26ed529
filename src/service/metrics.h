/* metrics.h: writes a struct status as Prometheus text. docs/operations.md lists the metrics. */
#pragma once

#include "service/status.h"

void metrics_write(const struct status *status, FILE *out);
