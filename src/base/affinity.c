#include "base/affinity.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

int affinity_set_processors(const long double *numbers, size_t count, struct error *err)
{
    cpu_set_t asked, granted;
    CPU_ZERO(&asked);
    CPU_ZERO(&granted);
    for (size_t i = 0; i < count; i++)
        CPU_SET((size_t)numbers[i], &asked);
    /* sched_setaffinity silently ignores unavailable CPUs unless all of them are, so read the mask
     * back to check each one. */
    if (sched_setaffinity(0, sizeof(asked), &asked) == 0)
        sched_getaffinity(0, sizeof(granted), &granted);
    for (size_t i = 0; i < count; i++)
        if (!CPU_ISSET((size_t)numbers[i], &granted))
            return error_usage(
                err, "processor %.0Lf is not available to this process; `lscpu -e` lists them",
                numbers[i]);
    return 0;
}

int affinity_prefer_node(unsigned node, struct error *err)
{
    unsigned long mask[2] = {1UL << node};
    if (syscall(SYS_set_mempolicy, MPOL_PREFERRED, mask, 8 * sizeof(mask)) < 0)
        return error_usage(err, "cannot take memory from node %u: %m; `lscpu` lists the nodes",
                           node);
    return 0;
}
