/* listener.h: opens the listening sockets of the HTTP server. Each function returns a descriptor,
 * or -1. */
#pragma once

#include "base/address.h"

/* Creates a UNIX socket with mode 0660. Replaces a socket file that nothing listens on, but no
 * other file. */
int listener_open_local(const char *path, struct error *err);
/* `name` is the address as configured, for errors. */
int listener_open_tcp(const struct address *address, const char *name, struct error *err);
