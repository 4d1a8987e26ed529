/* top.h: `wirefft top`. Polls a running wirefft over its control socket, and handles the terminal
 * and the keyboard. */
#pragma once

#include "base/error.h"

/* Runs until the user quits. Prints just one screen if `once` is set or the output is not a
 * terminal. */
int top_run(const char *socket_path, bool once, struct error *err);
