/* affinity.h: where the calling thread runs and takes its memory. Threads that it starts inherit
 * both. */
#pragma once

#include "base/error.h"

#include <stddef.h>

int affinity_set_processors(const long double *numbers, size_t count, struct error *err);
/* A preference: a node that is full lends from the others. */
int affinity_prefer_node(unsigned node, struct error *err);
