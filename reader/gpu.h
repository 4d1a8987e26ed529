/* gpu.h: opens another process's GPU memory. The driver is loaded at run time, so that the library
 * also works on a host without one. */
#pragma once

#include "output/shm_layout.h"

#include <stdbool.h>

struct gpu_memory {
    void *driver, *context; /* NULL while nothing is open */
    int device;
    const uint8_t *rows;
};

#pragma GCC visibility push(hidden)
bool gpu_memory_open(struct gpu_memory *memory, const struct shm_device *shared);
/* Waits for this process's work on that GPU. */
void gpu_memory_await(const struct gpu_memory *memory);
void gpu_memory_close(struct gpu_memory *memory);
#pragma GCC visibility pop
