/* tx_socket.h: a UDP socket that sends datagrams in batches, to save system calls. Each socket must
 * be used by only one thread. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct tx_socket;

struct tx_options {
    const char *interface; /* for multicast, or NULL */
    /* Consecutive datagrams of equal size pass through the kernel as one message (UDP_SEGMENT). */
    bool gso;
    bool omits_checksum; /* the UDP checksum is 0, which rules out `gso` */
};

/* `destination` is udp://HOST:PORT. */
int tx_socket_open(struct tx_socket **out, const char *destination, struct tx_options options,
                   struct error *err);
/* Returns a socket for another thread, whose datagrams belong to the same flow. */
struct tx_socket *tx_socket_share(const struct tx_socket *tx_socket);
/* Accepts NULL. */
void tx_socket_close(struct tx_socket *tx_socket);

/* Returns the buffer for the next datagram's header. It is large enough for a whole datagram. */
uint8_t *tx_socket_header(struct tx_socket *tx_socket);
/* Queues the header written at tx_socket_header and a payload, and flushes if the queue is full.
 * The payload is not copied, so it must stay valid until it has been sent. */
int tx_socket_add(struct tx_socket *tx_socket, size_t header_bytes, const uint8_t *payload,
                  size_t payload_bytes, struct error *err);
/* After a failure, the datagrams that were queued are gone. */
int tx_socket_flush(struct tx_socket *tx_socket, struct error *err);
