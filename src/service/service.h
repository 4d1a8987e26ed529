/* service.h: the main thread's part of `wirefft run`: start-up, the main loop and the summary. */
#pragma once

#include "config/config.h"

/* Runs until the input ends or a stop is requested. The config is loaded from `request` again at
 * each reload. If a thread is stuck at the end, this logs the error itself and exits with status
 * 1. */
int service_run(const struct config_request *request, struct error *err);
