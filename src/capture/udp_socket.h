/* udp_socket.h: a receiving socket, set up for line rate. */
#pragma once

#include "base/address.h"
#include "config/config.h"

/* Returns the bound socket, a member of its group if the address is multicast, or -1. */
int udp_socket_open(const char *name, struct address address, const struct input_config *input,
                    struct error *err);
/* Asks for a receive buffer of `bytes`, and returns what the kernel granted. */
int64_t udp_socket_grow_buffer(int fd, int64_t bytes);
/* How often the kernel has found the buffer full. Wraps. */
uint32_t udp_socket_drops(int fd);
