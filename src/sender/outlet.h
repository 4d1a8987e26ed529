/* outlet.h: a sending socket that gathers datagrams into few system calls. One thread's. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct outlet;

/* `destination` is udp://HOST:PORT, and `interface`, for multicast, may be NULL. With `gso`,
 * datagrams of one size pass through the kernel as one. */
int outlet_open(struct outlet **out, const char *destination, const char *interface, bool gso,
                struct error *err);
/* Accepts NULL. */
void outlet_close(struct outlet *outlet);

/* Where the next datagram's header is to be written. It can hold a whole datagram. */
uint8_t *outlet_header(struct outlet *outlet);
/* Queues that header and a payload, which must last until it has been sent. */
int outlet_add(struct outlet *outlet, size_t header_bytes, const uint8_t *payload,
               size_t payload_bytes, struct error *err);
int outlet_flush(struct outlet *outlet, struct error *err);
