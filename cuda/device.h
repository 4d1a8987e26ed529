/* device.h: finds the GPU, and how samples can reach it. */
#pragma once

#include "config/config.h"

struct device {
    int number;
    char name[256];
    char bus_address[32];
    bool can_register; /* memory that is already mapped, under the same address */
    bool is_mapped;    /* the transfer in force */
};

/* Makes the device current. A usage error means that it exists but cannot do what is asked. */
int device_open(struct device *device, const struct compute_config *compute, struct error *err);
