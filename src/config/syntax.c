#include "config/syntax.h"

#include "base/memory.h"
#include "config/prescan.h"
#include "config/value.h"

#include <libconfig.h>
#include <stdlib.h>
#include <string.h>

static int apply_setting(struct config *config, const config_setting_t *setting, const char *name,
                         struct config_location location, struct error *err);

/* Returns a scalar as text, or NULL for a group or list. prescan() has quoted all numbers, so a
 * scalar is a string or a boolean. */
static const char *scalar_text(const config_setting_t *setting)
{
    if (config_setting_type(setting) == CONFIG_TYPE_BOOL)
        return config_setting_get_bool(setting) ? "true" : "false";
    return config_setting_get_string(setting);
}

/* Appends a scalar or the scalars of a list to `items`. Returns false if there is anything else. */
static bool add_scalars(const config_setting_t *setting, const char **items, size_t *count)
{
    bool is_scalar = config_setting_is_scalar(setting),
         is_plain = !config_setting_is_group(setting);
    for (int i = 0; is_plain && i < (is_scalar ? 1 : config_setting_length(setting)); i++) {
        items[*count] =
            scalar_text(is_scalar ? setting : config_setting_get_elem(setting, (unsigned)i));
        is_plain = items[(*count)++] != NULL;
    }
    return is_plain;
}

static int apply_key(struct config *config, const config_setting_t *setting, const struct key *key,
                     struct config_location location, struct error *err)
{
    unsigned length = (unsigned)config_setting_length(setting);
    const char **items = memory_new(2 * (size_t)length + 1, sizeof(*items));
    size_t count = 0;
    bool is_nested = value_has_pairs(key) && length && config_setting_is_list(setting) &&
                     !config_setting_is_scalar(config_setting_get_elem(setting, 0)),
         is_plain = is_nested || add_scalars(setting, items, &count);
    for (unsigned i = 0; is_nested && is_plain && i < length; i++) {
        const config_setting_t *pair = config_setting_get_elem(setting, i);
        is_plain = config_setting_length(pair) == 2 && add_scalars(pair, items, &count);
    }
    if (!is_plain)
        error_describe(err, true, "%s takes %s", key->name,
                       value_has_pairs(key) ? "a list of pairs: ( [A, B], [C, D] )"
                                            : "plain values, not a group");
    int rc = is_plain ? assign_key(config, key, location, items, count, err)
                      : assign_error_at(location, err);
    free(items);
    return rc;
}

static int apply_group(struct config *config, const config_setting_t *group, const char *name,
                       struct config_location location, struct error *err)
{
    if (!config_setting_is_group(group)) {
        error_describe(err, true, "%s takes a group: { KEY = VALUE; ... }", name);
        return assign_error_at(location, err);
    }
    for (int i = 0; i < config_setting_length(group); i++) {
        const config_setting_t *member = config_setting_get_elem(group, (unsigned)i);
        char full[128];
        snprintf(full, sizeof(full), "%s%s%s", name, *name ? "." : "", config_setting_name(member));
        if (apply_setting(config, member, full, location, err) < 0)
            return -1;
    }
    return 0;
}

static int apply_list(struct config *config, const config_setting_t *groups,
                      const struct key_list *list, struct config_location location,
                      struct error *err)
{
    if (!config_setting_is_list(groups)) {
        error_describe(err, true, "%s takes a list of groups: ( { %s } )", list->name,
                       list->example);
        return assign_error_at(location, err);
    }
    assign_clear_list(config, list);
    for (int i = 0; i < config_setting_length(groups); i++) {
        const config_setting_t *group = config_setting_get_elem(groups, (unsigned)i);
        location.line = config_setting_source_line(group);
        location.item = (unsigned)i;
        if (assign_new_item(config, list, err) < 0)
            return assign_error_at(location, err);
        if (apply_group(config, group, list->name, location, err) < 0)
            return -1;
        if (list == &key_lists[LIST_OUTPUTS] && !config->outputs[i].path) {
            error_describe(err, true, "this output has no path");
            return assign_error_at(location, err);
        }
    }
    return 0;
}

static int apply_setting(struct config *config, const config_setting_t *setting, const char *name,
                         struct config_location location, struct error *err)
{
    location.line = config_setting_source_line(setting);
    const struct key *key = key_find(name);
    const struct key_list *list = key_find_list(name);
    if (list && strcmp(name, list->name) == 0)
        return apply_list(config, setting, list, location, err);
    if (key_is_group(name) && (!key || config_setting_is_group(setting)))
        return apply_group(config, setting, name, location, err);
    if (key)
        return apply_key(config, setting, key, location, err);
    key_error_unknown(name, err);
    return assign_error_at(location, err);
}

/* Applies every setting in `text`. If `name` is given, applies only the first setting, to the key
 * or group `name`. */
static int apply_text(struct config *config, const char *text, size_t length, const char *name,
                      struct config_location location, struct error *err)
{
    char *safe = prescan(text, length, &location.line, err);
    if (!safe)
        return assign_error_at(location, err);

    config_t tree;
    config_init(&tree);
    int rc;
    if (!config_read_string(&tree, safe)) {
        location.line = (unsigned)config_error_line(&tree);
        const char *reason = config_error_text(&tree);
        error_describe(err, true, "%s%s", reason,
                       strstr(reason, "syntax")
                           ? "; words, and numbers with a unit, need double "
                             "quotes, each bracket needs its partner, and curly quotes and "
                             "no-break spaces must be made plain"
                           : "");
        rc = assign_error_at(location, err);
    } else if (name) {
        rc = apply_setting(config, config_setting_get_elem(config_root_setting(&tree), 0), name,
                           location, err);
    } else {
        rc = apply_group(config, config_root_setting(&tree), "", location, err);
    }
    config_destroy(&tree);
    free(safe);
    return rc;
}

int syntax_apply_file(struct config *config, const char *path, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_usage(err, "cannot open the config %s: %m", path);
    char *text = memory_new(MIB + 2, 1);
    size_t length = fread(text, 1, MIB + 1, file);
    int rc;
    if (ferror(file))
        rc = error_usage(err, "cannot read the config %s: %m", path);
    else if (length > MIB)
        rc = error_usage(err, "%s is over 1 MiB, too long for a config", path);
    else
        rc = apply_text(config, text, length, NULL, (struct config_location){.file = path}, err);
    fclose(file);
    free(text);
    return rc;
}

int syntax_apply_value(struct config *config, const char *name, unsigned item, const char *value,
                       struct error *err)
{
    size_t size = strlen(value) + 8;
    char *text = memory_new(size, 1);
    snprintf(text, size, "v = %s", value);
    int rc =
        apply_text(config, text, strlen(text), name, (struct config_location){.item = item}, err);
    free(text);
    return rc;
}
