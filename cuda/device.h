/* device.h: selects the GPU, and chooses between copies and mapped memory. */
#pragma once

#include "config/config.h"

struct device {
    int number;
    char name[256];
    char bus_address[32];
    size_t memory_bytes;
    bool can_register;  /* existing host memory can be pinned, and keeps its address on the GPU */
    bool is_integrated; /* it uses the host's memory, as a Jetson does */
    bool is_mapped;     /* kernels access host memory directly, with no copies */
};

/* Makes the device current. A usage error means that CUDA works but cannot do what the config
 * asks. */
int device_open(struct device *device, const struct compute_config *compute, struct error *err);
/* Any thread, for these two. They return once the GPU is done, and hold up none of our streams.
 * The memory is zeroed. */
int device_allocate(uint8_t **memory, size_t bytes, struct error *err);
int device_copy(void *target, const void *source, size_t bytes, struct error *err);

/* Moves the calling thread into a new context on its device, which takes a moment and hundreds of
 * MiB. Returns NULL, and changes nothing, if the GPU has no room for one or allows only one. */
void *device_enter_new_context(void);
/* Frees all that was made in the context, and goes back to the earlier one. */
void device_leave_context(void *context);
