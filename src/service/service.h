/* service.h: a run from start to summary, as the main thread sees it. */
#pragma once

#include "config/config.h"

/* The request is loaded again at each reload. If a thread is stuck at the end, this logs the error
 * itself and ends the process with status 1. */
int service_run(const struct config_request *request, struct error *err);
