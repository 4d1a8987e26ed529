/* sender.h: `wirefft send`. Sends a paced test signal or a file's samples as UDP packets, or
 * replays a capture. */
#pragma once

#include "tools/sender/request.h"

/* Sends what the request describes. Returns when all is sent, or when `must_stop` returns true. */
int sender_run(const struct send_request *request, struct send_result *result, struct error *err);
/* Like sender_run, for a schedule that the caller has already made. */
int sender_transmit(const struct send_request *request, const struct schedule *schedule,
                    struct send_result *result, struct error *err);
