/* affinity.h: CPU affinity and NUMA policy of the calling thread. Threads that it starts inherit
 * both. */
#pragma once

#include "base/error.h"

#include <stddef.h>

int affinity_set_processors(const long double *numbers, size_t count, struct error *err);
/* Prefers this NUMA node for new memory. When the node is full, the kernel uses other nodes. */
int affinity_prefer_node(unsigned node, struct error *err);
