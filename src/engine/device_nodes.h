/* device_nodes.h: the files in /dev that CUDA needs.
 *
 * The NVIDIA driver does not make them. A display server or the first CUDA program does, which a
 * sandboxed service may not, so on a headless host they can be missing after a boot. */
#pragma once

#include <stdbool.h>

struct device_nodes {
    char problem[512]; /* names the missing nodes */
    char command[512]; /* makes them all */
};

/* Returns whether the driver is loaded and a node is missing. If so, fills in `nodes`. */
bool device_nodes_are_missing(struct device_nodes *nodes);
