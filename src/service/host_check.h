/* host_check.h: judges a request's Host header, against DNS rebinding.
 *
 * A web page can make its own name resolve to 127.0.0.1, and the browser then lets it read that
 * port. Its requests still carry the page's name as their Host. */
#pragma once

#include "config/config.h"

/* Whether `header` names an IP address, localhost or one of `names`. Ports and case do not count.
 */
bool host_is_allowed(const char *header, const struct text_list *names);
