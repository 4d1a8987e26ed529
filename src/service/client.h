/* client.h: one request to a running wirefft, over its UNIX socket. */
#pragma once

#include "base/error.h"

/* Returns the HTTP status and sets `*body`, which the caller frees. Returns -1 on failure.
 * `request_body` may be empty. */
int client_request(const char *socket_path, const char *method, const char *route,
                   const char *request_body, char **body, struct error *err);
