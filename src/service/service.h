/* service.h: a run from start to summary, as the main thread sees it. */
#pragma once

#include "config/config.h"

int service_run(const struct config *config, struct error *err);
