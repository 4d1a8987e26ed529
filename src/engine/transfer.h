/* transfer.h: resolves compute.transfer. Kept apart from CUDA, so that tests reach it anywhere. */
#pragma once

#include "config/config.h"

struct device_caps {
    const char *name;
    bool can_map;       /* kernels can read and write pinned host memory */
    bool shares_memory; /* it has no memory of its own, so a copy gains nothing */
};

int transfer_choose(const struct compute_config *compute, const struct device_caps *device,
                    bool *is_mapped, struct error *err);
