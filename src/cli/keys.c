/* `wirefft keys` prints every config key, as Markdown tables. */
#include "config/keys.h"
#include "cli/arguments.h"

#include <string.h>

static void print_key(FILE *out, const struct key *key)
{
    fprintf(out, "| `%s` | ", strchr(key->name, '.') + 1);
    if (key->default_text)
        fprintf(out, "`%s` ", key->default_text);
    fprintf(out, "| %s", key->help);
    for (const char *const *choice = key->choices; choice && *choice; choice++)
        fprintf(out, "%s`%s`%s", choice == key->choices ? " Values: " : ", ", *choice,
                choice[1] ? "" : ".");
    fprintf(out, " |\n");
}

static void print_keys(FILE *out)
{
    for (size_t i = 0; i < n_keys; i++) {
        int group = (int)strcspn(keys[i].name, ".");
        if (i == 0 || strncmp(keys[i].name, keys[i - 1].name, (size_t)group + 1) != 0)
            fprintf(out, "%s### %.*s\n\n%s\n\n| key | default | meaning |\n|---|---|---|\n",
                    i ? "\n" : "", group, keys[i].name,
                    key_is_reloadable(&keys[i]) ? "A reload applies these."
                    : i == 0 ? "These need a restart, but for `frequency` and `inverted`."
                             : "These need a restart.");
        if (!key_parent(&keys[i]))
            print_key(out, &keys[i]);
        else if (!key_parent(&keys[i - 1]))
            fprintf(out, "| `fft` | | A group whose keys override those of the top `fft`. |\n");
    }
}

static int run(struct arguments *arguments, struct error *err)
{
    if (arguments->operands.count)
        return error_usage(err, "keys takes no operand, such as %s; it lists every key",
                           arguments->operands.items[0]);
    print_keys(stdout);
    return 0;
}

static const struct flag flags[] = {{0}};

const struct command command_keys = {"keys", "", "List the config keys", flags, run};
