/* signals.h: SIGINT and SIGTERM. */
#pragma once

#include "base/bell.h"

/* Until signals_route, a stop ends the process at once, with status 0: nothing was received. */
void signals_install(void);
/* From now on the first stop rings `bell` and a second ends the process. NULL ignores the first. */
void signals_route(const struct bell *bell);
bool signals_stop_asked(void);
