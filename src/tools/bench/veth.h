/* veth.h: a link that is more like a digitiser's than loopback is. It is a veth pair between two
 * network namespaces, which end with the process and never touch the host's network. */
#pragma once

#include "base/error.h"

#define VETH_INTERFACE "wire0"
#define VETH_RECEIVER "192.0.2.1"

/* Moves the calling thread, and so those that it starts, to the receiver's end. Returns a
 * descriptor of the sender's namespace, for setns, or -1. */
int veth_open(struct error *err);
