/* transfer.h: resolves compute.transfer to copies or mapped memory. It does not depend on CUDA, so
 * that it can be tested without a GPU. */
#pragma once

#include "config/config.h"

struct device_caps {
    const char *name;
    bool can_map;       /* kernels can read and write pinned host memory */
    bool shares_memory; /* the GPU has no memory of its own, so a copy gains nothing */
};

int transfer_choose(const struct compute_config *compute, const struct device_caps *device,
                    bool *is_mapped, struct error *err);
