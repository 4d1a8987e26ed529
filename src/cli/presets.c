/* `wirefft presets` lists the presets, or prints one. */
#include "config/presets.h"
#include "cli/arguments.h"

#include <stdlib.h>

/* Prints the whole file, or only the name and the first line's comment. */
static int print_preset(const char *name, bool is_whole, struct error *err)
{
    char path[PATH_MAX], *text = NULL;
    if (preset_find(name, path, err) < 0)
        return -1;
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(err, "cannot open %s: %m", path);
    size_t capacity = 0;
    if (getdelim(&text, &capacity, is_whole ? '\0' : '\n', file) > 0)
        printf("%-*s%s", is_whole ? 0 : 12, is_whole ? "" : name,
               text + (!is_whole && *text == '#'));
    free(text);
    fclose(file);
    return 0;
}

static int run(struct arguments *arguments, struct error *err)
{
    if (arguments->operands.count > 1)
        return error_usage(err, "presets takes one name at most");
    if (arguments->operands.count)
        return print_preset(arguments->operands.items[0], true, err);
    char **names = presets_list();
    int rc = *names ? 0 : error_set(err, "no presets are installed beside this program");
    for (char **name = names; *name && rc == 0; name++)
        rc = print_preset(*name, false, err);
    presets_free(names);
    return rc;
}

static const struct flag flags[] = {{0}};

const struct command command_presets = {
    "presets", "[NAME]", "List the known senders, or print the config of one", flags, run};
