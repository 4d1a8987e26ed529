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
