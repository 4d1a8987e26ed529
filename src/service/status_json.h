/* status_json.h: writes a struct status as JSON. */
#pragma once

#include "service/status.h"

void status_json_write(const struct status *status, FILE *out);
