/* Builds a config from its layers: defaults, a preset, the file, then the command line. */
#include "base/memory.h"
#include "config/channels.h"
#include "config/presets.h"
#include "config/rules.h"
#include "config/syntax.h"
#include "config/value.h"

#include <stdlib.h>
#include <string.h>

const struct output_flag output_flags[OUTPUT_FLAGS] = {
    {"products", "outputs.products"},       {"average", "outputs.average"},
    {"integration", "outputs.integration"}, {"tune", "outputs.tune.frequency"},
    {"decimate", "outputs.tune.decimate"},  {"bandwidth", "outputs.tune.bandwidth"},
};

const char *config_output_flag(const struct config_request *request)
{
    for (size_t i = 0; i < OUTPUT_FLAGS; i++)
        if (request->output_values[i])
            return output_flags[i].name;
    return NULL;
}

/* Turns "outputs.1.path" or "outputs[1].path" into "outputs.path". Returns the index. */
static int strip_index(const struct config *config, const struct key_list *list, char *name,
                       struct error *err)
{
    unsigned count = *key_list_count(list, config);
    char *tail = name + strlen(list->name), *digits = tail + strspn(tail, ".["), *end;
    long index = strtol(digits, &end, 10);
    if (end == digits && count == 1)
        return 0;
    if (!count && list != &key_lists[LIST_OUTPUTS])
        return error_usage(err, "-s %s: that list is empty; set it whole, as in -s '%s=({ %s })'",
                           name, list->name, list->example);
    if (end == digits || index < 0 || index >= count)
        return error_usage(err, "-s %s: name one of the %u %s, counting from 0, as in %s.0.%s",
                           name, count, list == &key_lists[LIST_OUTPUTS] ? "outputs" : "groups",
                           list->name, list == &key_lists[LIST_OUTPUTS] ? "average" : "offset");
    end += *end == ']';
    memmove(tail, end, strlen(end) + 1);
    return (int)index;
}

/* Returns the list of which a setting changes one item, or NULL. */
static const struct key_list *find_item_list(const char *setting)
{
    const struct key_list *list = key_find_list(setting + strspn(setting, " "));
    return list && setting[strspn(setting, " ") + strlen(list->name)] ? list : NULL;
}

static int apply_setting(struct config *config, const char *setting, struct error *err)
{
    const char *value = strchr(setting, '=');
    if (!value)
        return error_usage(err, "-s %s: expected KEY=VALUE", setting);
    char buffer[128];
    snprintf(buffer, sizeof(buffer), "%.*s", (int)(value - setting), setting);
    char *name = text_trim(buffer);
    value += 1 + strspn(value + 1, " \t");

    const struct key_list *list = find_item_list(name);
    int item = list ? strip_index(config, list, name, err) : 0;
    if (item < 0)
        return -1;
    const struct key *key = key_find(name);
    if ((key_is_group(name) && (!key || *value == '{')) ||
        (key && value_has_pairs(key) && *value == '('))
        return syntax_apply_value(config, name, (unsigned)item, value, err);
    if (!key)
        return key_error_unknown(name, err);
    return assign_text(config, key, (unsigned)item, value, err);
}

/* Applies either the -s settings that change one item of a list, or all the others. The first kind
 * must wait until -o and the preset have added their items. */
static int apply_settings(struct config *config, const struct text_list *settings, bool of_items,
                          struct error *err)
{
    for (size_t i = 0; i < settings->count; i++)
        if ((find_item_list(settings->items[i]) != NULL) == of_items &&
            apply_setting(config, settings->items[i], err) < 0)
            return -1;
    return 0;
}

static int apply_preset(struct config *config, struct error *err)
{
    char path[PATH_MAX];
    if (preset_find(config->input.preset, path, err) < 0)
        return config_prefix_error(config, &config->input.preset, err);
    struct config *preset = assign_new_config();
    int rc = syntax_apply_file(preset, path, err);
    assign_fill(config, preset);
    config_unref(preset);
    return rc;
}

static int add_output(struct config *config, const struct config_request *request, const char *path,
                      struct error *err)
{
    int index = assign_new_item(config, &key_lists[LIST_OUTPUTS], err);
    if (index < 0)
        return -1;
    struct config_location location = {.item = (unsigned)index};
    config->outputs[index].from_command_line = true;
    for (size_t i = 0; i < OUTPUT_FLAGS; i++)
        if (request->output_values[i] &&
            assign_text(config, key_find(output_flags[i].key), location.item,
                        request->output_values[i], err) < 0)
            return -1;
    return assign_key(config, key_find("outputs.path"), location, &path, 1, err);
}

static int apply_duration(struct config *config, const char *text, struct error *err)
{
    if (quantity_parse(text, DIMENSION_SECONDS, &config->duration, err) < 0) {
        error_prefix(err, "--duration");
        return -1;
    }
    if (config->duration <= 0 || config->duration > 1e9)
        return error_usage(err, "--duration must be above 0 and below 30 years");
    return 0;
}

static int apply_slice(struct config *config, const char *text, struct error *err)
{
    char *slash, *end = "?";
    unsigned long index = strtoul(text, &slash, 10),
                  count = *slash == '/' ? strtoul(slash + 1, &end, 10) : 0;
    if (slash == text || *end || index >= count || count > 1000000)
        return error_usage(err, "--slice takes K/N with K from 0 to N - 1, not \"%s\"", text);
    config->slice = (struct slice){(unsigned)index, (unsigned)count};
    return 0;
}

static int apply_request(struct config *config, const struct config_request *request,
                         struct error *err)
{
    if (request->file && syntax_apply_file(config, request->file, err) < 0)
        return -1;
    if (apply_settings(config, &request->settings, false, err) < 0 ||
        (config->input.preset && apply_preset(config, err) < 0))
        return -1;
    if (config_output_flag(request) && !request->outputs.count)
        return error_usage(err,
                           "--%s applies to -o outputs, and there is none; -o null: gives just "
                           "the peaks",
                           config_output_flag(request));
    for (size_t i = 0; i < request->outputs.count; i++)
        if (add_output(config, request, request->outputs.items[i], err) < 0)
            return -1;
    if (apply_settings(config, &request->settings, true, err) < 0)
        return -1;
    /* With no output the spectra are still made, for the summary. */
    if (!config->n_listed && add_output(config, request, "null:", err) < 0)
        return -1;
    if (request->sources.count &&
        assign_key(config, key_find("input.source"), (struct config_location){0},
                   (const char *const *)request->sources.items, request->sources.count, err) < 0)
        return -1;
    config->input.sources_are_operands = request->sources.count > 0;
    static const char *const extras[] = {"detect.", "snapshot.", "control."};
    for (size_t i = 0; i < COUNT_OF(extras) && request->omits_extras; i++)
        assign_clear_group(config, extras[i]);
    config->input.is_channelised = request->is_channelised;
    assign_finish(config);
    config->force = request->force;
    config->is_benchmark = request->omits_extras;
    if (request->slice && apply_slice(config, request->slice, err) < 0)
        return -1;
    return request->duration ? apply_duration(config, request->duration, err) : 0;
}

int config_load(const struct config **out, const struct config_request *request, struct error *err)
{
    struct config *config = assign_new_config();
    if (apply_request(config, request, err) < 0 || rules_check(config, err) < 0 ||
        ((config->input.is_channelised || !config_reads_files(config)) &&
         channels_settle(config, false, err) < 0)) {
        config_unref(config);
        return -1;
    }
    *out = config;
    return 0;
}
