/* interrupts.h: signal handlers. SIGINT and SIGTERM stop the run, and SIGHUP reloads the config. */
#pragma once

#include "base/wakeup.h"

/* Installs the handlers. Until interrupts_set_wakeup is called, nothing has been received, so a
 * stop signal exits at once with status 0. */
void interrupts_install(bool with_reload);
/* From now on, the first stop signal is recorded and signals `wakeup`, which may be NULL. Another
 * one, more than 1 s later, exits with status 1. */
void interrupts_set_wakeup(const struct wakeup *wakeup);
bool interrupts_stop_requested(void);
/* Whether a reload was asked for since the last call. */
bool interrupts_take_reload(void);
