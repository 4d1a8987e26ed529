#include "cli/arguments.h"

#include "base/memory.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FLAGS = 40,
    FIRST_FLAG = 256
};

static void append(struct text_list *list, char *item)
{
    list->items = memory_resize(list->items, list->count + 1, sizeof(*list->items));
    list->items[list->count++] = item;
}

static char *make_setting(const char *key, const char *value)
{
    size_t size = (key ? strlen(key) : 0) + strlen(value) + 2;
    char *setting = memory_new(size, 1);
    snprintf(setting, size, "%s%s%s", key ? key : "", key ? "=" : "", value);
    return setting;
}

void arguments_add_default(struct arguments *arguments, const char *key, const char *value)
{
    struct text_list *settings = &arguments->request.settings;
    append(settings, NULL);
    memmove(settings->items + 1, settings->items, (settings->count - 1) * sizeof(*settings->items));
    settings->items[0] = make_setting(key, value);
}

const char *arguments_value(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->n_given; i-- > 0;)
        if (arguments->given[i].flag->name && strcmp(arguments->given[i].flag->name, name) == 0)
            return arguments->given[i].value ? arguments->given[i].value : "";
    return NULL;
}

static int record_flag(struct arguments *arguments, const struct flag *flag, char *value,
                       struct error *err)
{
    if (flag->letter == 'c' && arguments_value(arguments, flag->name))
        return error_usage(err, "-c is given twice; there is one config file");
    arguments->given[arguments->n_given++] = (struct given_flag){flag, value};
    if (flag->key || flag->letter == 's')
        append(&arguments->request.settings, make_setting(flag->key, value));
    else if (flag->letter == 'o')
        append(&arguments->request.outputs, value);
    return 0;
}

static int error_unknown_flag(const struct command *command, const char *given, struct error *err)
{
    const struct flag *nearest = command->flags;
    const char *name = given + strspn(given, "-");
    for (const struct flag *flag = command->flags; flag->name; flag++)
        if (text_distance(name, flag->name) < text_distance(name, nearest->name))
            nearest = flag;
    if (!nearest->name || text_distance(name, nearest->name) > strlen(name) / 2)
        return error_usage(err, "unknown option %s; see `wirefft %s --help`", given, command->name);
    return error_usage(err, "unknown option %s; did you mean --%s?", given, nearest->name);
}

int arguments_parse(struct arguments *arguments, const struct command *command, int argc,
                    char **argv, struct error *err)
{
    struct option options[MAX_FLAGS + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * MAX_FLAGS + 3] = ":h";
    for (int i = 0; command->flags[i].name; i++) {
        const struct flag *flag = &command->flags[i];
        options[i + 1] = (struct option){flag->name, flag->value != NULL, NULL, FIRST_FLAG + i};
        if (flag->letter)
            text_append(letters, sizeof(letters), "%c%s", flag->letter, flag->value ? ":" : "");
    }

    *arguments = (struct arguments){.given = memory_new((size_t)argc, sizeof(struct given_flag))};
    for (int code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        if (code == 'h')
            return 1;
        if (code == ':')
            return error_usage(err, "%s needs a value", argv[optind - 1]);
        if (code == '?') {
            char letter[] = {'-', (char)optopt, '\0'};
            return error_unknown_flag(
                command, optopt > 0 && optopt < FIRST_FLAG ? letter : argv[optind - 1], err);
        }
        const struct flag *flag = command->flags + MAX(code - FIRST_FLAG, 0);
        while (code < FIRST_FLAG && flag->letter != code)
            flag++;
        if (record_flag(arguments, flag, optarg, err) < 0)
            return -1;
    }
    arguments->operands = (struct text_list){argv + optind, (size_t)(argc - optind)};

    struct config_request *request = &arguments->request;
    request->file = arguments_value(arguments, "config");
    for (size_t i = 0; i < OUTPUT_FLAGS; i++)
        request->output_values[i] = arguments_value(arguments, output_flags[i].name);
    request->duration = arguments_value(arguments, "duration");
    request->slice = arguments_value(arguments, "slice");
    request->force = arguments_value(arguments, "force") != NULL;
    return 0;
}

void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->request.settings.count; i++)
        free(arguments->request.settings.items[i]);
    free(arguments->request.settings.items);
    free(arguments->request.outputs.items);
    free(arguments->given);
}

void arguments_print_help(const struct command *command, FILE *out)
{
    fprintf(out, "usage: wirefft %s %s\n\n%s.\n\n", command->name, command->synopsis,
            command->summary);
    for (const struct flag *flag = command->flags; flag->name; flag++) {
        char left[64] = "";
        if (flag->letter)
            text_append(left, sizeof(left), "-%c, ", flag->letter);
        text_append(left, sizeof(left), "--%s %s", flag->name, flag->value ? flag->value : "");
        fprintf(out, "  %-22s %s\n", left, flag->help);
    }
}

int arguments_parse_number(const char *name, const char *text, enum dimension dimension, double min,
                           double max, double *value, struct error *err)
{
    long double number;
    if (quantity_parse(text, dimension, &number, err) < 0) {
        error_prefix(err, "--%s", name);
        return -1;
    }
    if (number < min || number > max)
        return error_usage(err, "--%s: %s is outside %.15g to %.15g", name, text, min, max);
    *value = (double)number;
    return 0;
}

int arguments_read_numbers(const struct arguments *arguments, const struct number_flag *flags,
                           size_t count, struct error *err)
{
    for (const struct number_flag *flag = flags; flag < flags + count; flag++) {
        const char *text = arguments_value(arguments, flag->name);
        if (arguments_parse_number(flag->name, text ? text : flag->default_text, flag->dimension,
                                   flag->min, flag->max, flag->value, err) < 0)
            return -1;
    }
    return 0;
}
