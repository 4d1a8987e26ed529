#include "engine/transfer.h"

/* Copies have more throughput, and mapped memory has less latency: see docs/performance.md. */
static const long double mapped_below_latency_s = 0.5e-3L;

int transfer_choose(const struct compute_config *compute, const struct device_caps *device,
                    bool *is_mapped, struct error *err)
{
    if (compute->transfer == TRANSFER_MAPPED && !device->can_map)
        return error_usage(err,
                           "compute.transfer is \"mapped\", but the %s cannot map host memory; "
                           "use \"copy\" or \"auto\"",
                           device->name);
    bool prefers_mapped = device->shares_memory || compute->latency < mapped_below_latency_s;
    *is_mapped = compute->transfer == TRANSFER_AUTO ? device->can_map && prefers_mapped
                                                    : compute->transfer == TRANSFER_MAPPED;
    return 0;
}
