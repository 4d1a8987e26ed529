/* top.h: `wirefft top`: the terminal, its keys, and the requests to a running wirefft. */
#pragma once

#include "base/error.h"

int top_run(const char *socket_path, bool once, struct error *err);
