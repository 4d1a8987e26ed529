#include "tools/check/check.h"

#include "engine/device_nodes.h"
#include "tools/check/findings.h"

#include <string.h>

/* Identifying a source reads its first bytes, which would consume standard input. A config may also
 * name no source, and leave that to the command line. */
static bool can_identify(const struct config *config)
{
    for (size_t i = 0; i < config->input.sources.count; i++)
        if (strcmp(config->input.sources.items[i], "-") == 0)
            return false;
    return config->input.sources.count > 0;
}

static int check_config(struct pipeline *pipeline, const struct config *config, struct error *err)
{
    struct protocol_probe probe;
    if (can_identify(config))
        return pipeline_identify(pipeline, config, err) < 0 ? -1 : pipeline_size(pipeline, err);
    return outputs_check(config, err) < 0
               ? -1
               : protocol_probe_init(&probe, config, (struct source_caps){.has_packets = true},
                                     err);
}

int check_run(const struct config *config, struct error *err)
{
    struct findings findings = {.out = stdout};
    struct pipeline *pipeline = pipeline_create();
    /* Look before the engine opens: outside a sandbox, CUDA makes the nodes itself. */
    struct device_nodes nodes;
    bool lacks_nodes = config->compute.backend != BACKEND_CPU && device_nodes_are_missing(&nodes);
    int rc = check_config(pipeline, config, err);
    if (rc < 0 && err->usage) {
        pipeline_destroy(pipeline);
        return -1;
    }
    findings_add(&findings, SEVERITY_OK, NULL, "the config is valid");
    if (lacks_nodes)
        findings_add(&findings, SEVERITY_ADVICE, nodes.command, "%s", nodes.problem);
    if (rc < 0) {
        findings_add(&findings, SEVERITY_FAILURE,
                     pipeline->capture.probe.n_candidates && !pipeline->engine ? "nvidia-smi"
                                                                               : NULL,
                     "%s", err->text);
    } else if (pipeline->engine) {
        check_engine(&findings, pipeline);
        check_pinning(&findings, pipeline);
    }
    pipeline_destroy(pipeline);
    check_network(&findings, config);
    check_folders(&findings, config);
    fflush(stdout);
    return findings.n_failures ? error_set(err, "the config cannot run on this host as it is") : 0;
}
