#include "engine/choose.h"

#include "base/installed.h"
#include "build_config.h"
#include "engine/cpu/cpu.h"
#include "engine/device_nodes.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char module_name[] = "wirefft-cuda.so";

static bool find_module(char path[PATH_MAX])
{
    const char *chosen = secure_getenv("WIREFFT_CUDA_MODULE");
    return chosen ? snprintf(path, PATH_MAX, "%s", chosen) > 0
                  : installed_find(MODULE_FOLDER_FROM_PROGRAM, module_name, path);
}

static const struct engine_ops *load_cuda(struct error *err)
{
    char path[PATH_MAX];
    if (!find_module(path)) {
        error_describe(err, false,
                       "%s is not installed; install wirefft-cuda, or build with nvcc on the PATH",
                       module_name);
        return NULL;
    }
    return installed_load(path, ENGINE_MODULE_SYMBOL, ENGINE_VERSION, err);
}

static int open_with(const struct engine_ops *ops, struct engine **out, const struct config *config,
                     unsigned n_sources, struct error *err)
{
    const struct compute_config *compute = &config->compute;
    size_t block_bytes =
        compute->block_size ? (size_t)compute->block_size : ops->default_block_bytes;
    if (!compute->block_size && compute->ring_size)
        block_bytes =
            MIN(block_bytes, (size_t)compute->ring_size / n_sources / engine_min_blocks(compute));
    block_bytes = MAX(block_bytes / (4 * KIB) * (4 * KIB), MAX_DATAGRAM);
    return ops->open(out, compute, block_bytes, err);
}

int engine_choose(struct engine **out, const struct config *config, unsigned n_sources,
                  struct error *why_not_cuda, struct error *err)
{
    *why_not_cuda = (struct error){0};
    if (config->compute.backend != BACKEND_CPU) {
        const struct engine_ops *cuda = load_cuda(err);
        if (cuda && open_with(cuda, out, config, n_sources, err) == 0)
            return 0;
        /* Do not fall back if a GPU is present but cannot do what the config asks. */
        if (err->usage)
            return -1;
        struct device_nodes nodes;
        if (device_nodes_are_missing(&nodes))
            text_append(err->text, sizeof(err->text), " (%s)", nodes.problem);
        if (config->compute.backend == BACKEND_CUDA) {
            error_prefix(err, "compute.backend is \"cuda\"");
            return -1;
        }
        *why_not_cuda = *err;
    }
#if HAVE_CPU_ENGINE
    return open_with(&engine_cpu, out, config, n_sources, err);
#else
    return error_set(err, "this build has no CPU engine%s%s",
                     *why_not_cuda->text ? ", and no GPU can be used: " : "", why_not_cuda->text);
#endif
}
