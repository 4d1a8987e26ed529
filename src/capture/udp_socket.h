/* udp_socket.h: a receiving socket, set up for line rate. */
#pragma once

#include "base/address.h"
#include "config/config.h"

/* Returns the bound socket, a member of its group if the address is multicast, or -1. */
int udp_socket_open(const char *name, struct address address, const struct input_config *input,
                    struct error *err);
/* The receive buffer that the kernel granted. */
int64_t udp_socket_buffer_bytes(int fd);
/* How often the kernel has found the buffer full. Wraps. */
uint32_t udp_socket_drops(int fd);
/* Whether a multicast socket is no member on the interface that it would now choose, as when that
 * was removed and made again. It should then be replaced. */
bool udp_socket_has_lapsed(int fd, const struct address *address, const struct input_config *input);
