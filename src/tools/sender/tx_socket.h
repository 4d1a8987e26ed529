/* tx_socket.h: a sending socket that gathers datagrams into few system calls. One thread's. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct tx_socket;

/* `destination` is udp://HOST:PORT, and `interface`, for multicast, may be NULL. With `gso`,
 * datagrams of one size pass through the kernel as one. */
int tx_socket_open(struct tx_socket **out, const char *destination, const char *interface, bool gso,
                   struct error *err);
/* Accepts NULL. */
void tx_socket_close(struct tx_socket *tx_socket);

/* Where the next datagram's header is to be written. It can hold a whole datagram. */
uint8_t *tx_socket_header(struct tx_socket *tx_socket);
/* Queues that header and a payload, which must last until it has been sent. */
int tx_socket_add(struct tx_socket *tx_socket, size_t header_bytes, const uint8_t *payload,
                  size_t payload_bytes, struct error *err);
int tx_socket_flush(struct tx_socket *tx_socket, struct error *err);
