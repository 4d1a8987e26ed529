/* replay.h: sends a capture's UDP payloads again, with their recorded timing. They go to the
 * destination that the user names, never to the addresses in the capture. */
#pragma once

#include "capture/reader.h"
#include "tools/sender/request.h"

int replay_capture(const struct send_request *request, struct reader *reader,
                   struct send_result *result, struct error *err);
