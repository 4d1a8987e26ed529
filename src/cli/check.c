/* The command line of `wirefft check`, which checks a config and the host's tuning. */
#include "tools/check/check.h"
#include "cli/arguments.h"

static int run(struct arguments *arguments, struct error *err)
{
    const struct config *config;
    struct config_request *request = &arguments->request;
    request->sources = arguments->operands;
    if (!request->file && !request->sources.count && !request->settings.count)
        return error_usage(err, "nothing to check: give -c FILE");
    if (config_load(&config, request, err) < 0)
        return -1;
    int rc = check_run(config, err);
    config_unref(config);
    return rc;
}

static const struct flag flags[] = {CONFIG_FLAGS, SPECTRUM_FLAGS, SAMPLE_FLAGS, {0}};

const struct command command_check = {"check", "-c FILE [SOURCE...] [-s KEY=VALUE]...",
                                      "Check a config, and this host against it", flags, run};
