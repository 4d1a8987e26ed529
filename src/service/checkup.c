#include "service/checkup.h"

#include "base/log.h"
#include "pipeline/pipeline.h"

#include <string.h>

/* A check must not consume a pipe, and the source may be left to the command line. */
static bool can_identify(const struct config *config)
{
    for (size_t i = 0; i < config->input.sources.count; i++)
        if (strcmp(config->input.sources.items[i], "-") == 0)
            return false;
    return config->input.sources.count > 0;
}

int checkup_run(const struct config *config, struct error *err)
{
    struct pipeline *pipeline = pipeline_create();
    const struct protocol_ops *protocol;
    int rc;
    if (can_identify(config))
        rc = pipeline_identify(pipeline, config, err) < 0 ? -1 : pipeline_size(pipeline, err);
    else
        rc = pipeline_check_outputs(config, err) < 0
                 ? -1
                 : protocol_choose(&protocol, config, true, err);
    for (unsigned i = 0; i < config->n_outputs && rc == 0; i++)
        rc = naming_check(config, &config->outputs[i], err);
    if (rc == 0)
        log_info("the config is valid");
    pipeline_destroy(pipeline);
    return rc;
}
