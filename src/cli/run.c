/* wirefft run */
#include "cli/arguments.h"
#include "service/service.h"

static int run(struct arguments *arguments, struct error *err)
{
    const struct config *config;
    arguments->request.sources = arguments->operands;
    if (config_load(&config, &arguments->request, err) < 0)
        return -1;
    int rc = service_run(config, err);
    config_unref(config);
    return rc;
}

static const struct flag flags[] = {
    CONFIG_FLAGS,
    SPECTRUM_FLAGS,
    SAMPLE_FLAGS,
    {"duration", 0, "TIME", "stop after this wall time, or on a file this sample time"},
    {0},
};

const struct command command_run = {
    "run", "[SOURCE...] [-c FILE] [-o PATH]... [-s KEY=VALUE]...",
    "Make spectra from udp://ADDRESS:PORT, pcap://INTERFACE, a file or -", flags, run};
