/* signals.h: SIGINT and SIGTERM, which stop, and SIGHUP, which reloads. */
#pragma once

#include "base/bell.h"

/* Until signals_route, a stop ends the process at once, with status 0: nothing was received. */
void signals_install(bool with_reload);
/* From now on the first stop rings `bell` and a second ends the process. NULL ignores the first. */
void signals_route(const struct bell *bell);
bool signals_stop_asked(void);
/* Whether a reload was asked for since the last call. */
bool signals_take_reload(void);
