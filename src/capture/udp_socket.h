/* udp_socket.h: a receiving socket, set up for line rate. */
#pragma once

#include "capture/udp_url.h"
#include "config/config.h"

/* Returns a bound socket, which has joined the group if the address is multicast, or -1. */
int udp_socket_open(const char *name, struct udp_url url, const struct input_config *input,
                    struct error *err);
/* Returns the size of the receive buffer that the kernel granted. */
int64_t udp_socket_buffer_bytes(int fd);
/* Returns the kernel's count of messages dropped on this socket. It wraps at 32 bits. */
uint32_t udp_socket_drops(int fd);
/* Returns whether a multicast socket is not a member of its group on the interface that would be
 * chosen now, as happens when the interface is removed and created again. The caller should then
 * replace the socket. */
bool udp_socket_lost_membership(int fd, const struct udp_url *url,
                                const struct input_config *input);
