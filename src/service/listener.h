/* listener.h: the sockets on which the control routes are served. Each returns a descriptor, or -1.
 */
#pragma once

#include "base/error.h"

/* Mode 0660. Replaces a socket file that nothing listens on, and no other file. */
int listener_open_local(const char *path, struct error *err);
int listener_open_tcp(const char *address_text, struct error *err);
