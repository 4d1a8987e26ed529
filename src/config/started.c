/* Builds the config of an output that is started over the socket, from a JSON object. */
#include "base/json.h"
#include "base/memory.h"
#include "config/channels.h"
#include "config/rules.h"
#include "config/syntax.h"
#include "config/value.h"

#include <stdlib.h>
#include <string.h>

/* Returns a scalar as new text, or NULL for any other value. */
static char *scalar_text(const json_t *value)
{
    if (json_is_string(value))
        return memory_copy_text(json_string_value(value));
    return json_is_number(value) || json_is_boolean(value)
               ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))
               : NULL;
}

static int apply_key(struct config *config, const struct key *key, const json_t *value,
                     struct error *err)
{
    if (json_is_string(value) && value_is_list(key))
        return assign_text(config, key, 0, json_string_value(value), err);
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    char **items = memory_new(count, sizeof(*items));
    bool is_plain = true;
    for (size_t i = 0; i < count; i++) {
        items[i] = scalar_text(json_is_array(value) ? json_array_get(value, i) : value);
        is_plain &= items[i] != NULL;
    }
    int rc = is_plain ? assign_key(config, key, (struct config_location){0},
                                   (const char *const *)items, count, err)
                      : error_usage(err, "%s takes plain values, not an object or null", key->name);
    while (count)
        free(items[--count]);
    free(items);
    return rc;
}

static int apply_member(struct config *config, const char *name, json_t *value, struct error *err)
{
    if (key_find(name))
        return apply_key(config, key_find(name), value, err);
    if (!key_is_group(name))
        return key_error_unknown(name, err);
    if (json_is_string(value))
        return syntax_apply_value(config, name, 0, json_string_value(value), err);
    if (!json_is_object(value))
        return error_usage(err, "%s takes an object of keys", name);
    const char *member;
    json_t *item;
    json_object_foreach(value, member, item)
    {
        char full[128] = "";
        text_append(full, sizeof(full), "%s.%s", name, member);
        if (apply_member(config, full, item, err) < 0)
            return -1;
    }
    return 0;
}

int config_load_started(const struct config **out, const struct config *base, json_t *request,
                        const char *path, struct error *err)
{
    struct config *config = assign_new_config();
    struct output_config *output = config->outputs;
    assign_fill(config, base);
    int rc = assign_new_item(config, &key_lists[LIST_OUTPUTS], err) < 0 ||
                     apply_member(config, "outputs", request, err) < 0
                 ? -1
                 : assign_key(config, key_find("outputs.path"), (struct config_location){0}, &path,
                              1, err);
    if (rc == 0) {
        config->input.is_channelised = base->input.is_channelised;
        assign_finish(config);
        output->name += strlen(path) - strlen(json_text_at(request, "path"));
        output->is_started = true;
        rc = rules_check_output(config, output, err) < 0
                 ? -1
                 : channels_check_output(config, output, config->input.is_channelised, err);
    }
    if (rc < 0)
        config_unref(config);
    *out = rc < 0 ? NULL : config;
    return rc;
}
