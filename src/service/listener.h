/* listener.h: opens the listening sockets of the HTTP server. Each function returns a descriptor,
 * or -1. */
#pragma once

#include "base/error.h"

/* Creates a UNIX socket with mode 0660. Replaces a socket file that nothing listens on, but no
 * other file. */
int listener_open_local(const char *path, struct error *err);
int listener_open_tcp(const char *address_text, struct error *err);
