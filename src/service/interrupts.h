/* interrupts.h: SIGINT and SIGTERM, which stop, and SIGHUP, which reloads. */
#pragma once

#include "base/wakeup.h"

/* Until interrupts_route, a stop ends the process at once, with status 0: nothing was received. */
void interrupts_install(bool with_reload);
/* From now on the first stop rings `bell` and a second ends the process. NULL ignores the first. */
void interrupts_route(const struct wakeup *wakeup);
bool interrupts_stop_asked(void);
/* Whether a reload was asked for since the last call. */
bool interrupts_take_reload(void);
