/* client.h: one request to a running wirefft, over its UNIX socket. */
#pragma once

#include "base/error.h"

/* Returns the HTTP status, with a body to free; or -1. */
int client_request(const char *socket_path, const char *method, const char *route, char **body,
                   struct error *err);
