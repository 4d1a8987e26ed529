/* The command line of `wirefft inspect`, which reports what a source contains. */
#include "tools/inspect/inspect.h"
#include "cli/arguments.h"
#include "service/interrupts.h"

static int run(struct arguments *arguments, struct error *err)
{
    bool as_json = arguments_value(arguments, "json"),
         as_config = arguments_value(arguments, "config");
    if (as_json && as_config)
        return error_usage(err, "give --json or --config, not both");
    /* For this command, --config means "print a config" and names no file to load. */
    arguments->request.file = NULL;
    arguments->request.sources = arguments->operands;
    interrupts_install(false);
    interrupts_set_wakeup(NULL);
    return inspect_run(&arguments->request,
                       as_json     ? INSPECT_JSON
                       : as_config ? INSPECT_CONFIG
                                   : INSPECT_TEXT,
                       interrupts_stop_requested, err);
}

static const struct flag flags[] = {
    {"json", 0, NULL, "print everything, as JSON"},
    {"config", 0, NULL, "print a config that runs the busiest flow"},
    {"duration", 0, "TIME", "how long to listen to a live source (default 2 s)"},
    {"set", 's', "KEY=VALUE", "set any key that you already know"},
    SAMPLE_FLAGS,
    {0},
};

const struct command command_inspect = {
    "inspect", "SOURCE [--json | --config]",
    "Show what is on a wire or in a file, and work out its header", flags, run};
