/* wirefft keys */
#include "config/keys.h"
#include "cli/arguments.h"

static int run(struct arguments *arguments, struct error *err)
{
    keys_print(stdout);
    return 0;
}

static const struct flag flags[] = {{0}};

const struct command command_keys = {"keys", "", "List the config keys", flags, run};
