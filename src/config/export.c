/* Exports the effective settings as JSON, and compares two configs by their JSON. */
#include "base/json.h"
#include "config/key_origin.h"
#include "config/value.h"

#include <string.h>

/* Whether the header field that this key belongs to has a width. */
static bool is_field_in_use(const struct config *config, const struct key *key, unsigned item)
{
    char name[64];
    snprintf(name, sizeof(name), "%.*s.bytes", (int)(strrchr(key->name, '.') - key->name),
             key->name);
    return config_is_set(config, key_field(key_find(name), config, item));
}

static bool is_effective(const struct config *config, const struct key *key, unsigned item)
{
    if (item >= key_count(key, config))
        return false;
    if (config_is_set(config, key_field(key, config, item)))
        return true;
    if (!key->default_text || key_parent(key))
        return false;
    if (key_origin_alternative(config, key, item))
        return false;
    if (text_starts_with(key->name, "input.header."))
        return is_field_in_use(config, key, item);
    if (config->input.record_samples && text_ends_with(key->name, ".integration"))
        return false;
    if (strcmp(key->name, "outputs.integration") == 0 && config->outputs[item].fft.skips_fft)
        return false;
    if (text_starts_with(key->name, "detect."))
        return config_find_role(config, ROLE_DETECT) >= 0;
    if (strcmp(key->name, "control.history") == 0)
        return config->control.http;
    if (text_starts_with(key->name, "snapshot."))
        return config->snapshot.path;
    return true;
}

/* Sets a dotted path in nested objects. */
static void set_json_path(json_t *object, const char *path, json_t *value)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        char name[32];
        snprintf(name, sizeof(name), "%.*s", (int)(dot - path), path);
        if (!json_is_object(json_object_get(object, name)))
            json_object_set_new(object, name, json_object());
        object = json_object_get(object, name);
    }
    json_object_set_new(object, path, value);
}

json_t *config_to_json(const struct config *config)
{
    json_t *root = json_object(), *lists[LISTS];
    for (unsigned i = 0; i < LISTS; i++) {
        lists[i] = json_array();
        for (unsigned item = 0; item < *key_list_count(&key_lists[i], config); item++)
            json_array_append_new(lists[i], json_object());
    }
    for (const struct key *key = keys; key < keys + n_keys; key++) {
        const struct key_list *list = key_find_list(key->name);
        for (unsigned item = 0; item < key_count(key, config); item++)
            if (is_effective(config, key, item))
                set_json_path(list ? json_array_get(lists[list - key_lists], item) : root,
                              key->name + (list ? strlen(list->name) + 1 : 0),
                              value_to_json(key, key_field(key, config, item)));
    }
    for (unsigned i = 0; i < LISTS; i++) {
        if (json_array_size(lists[i]))
            set_json_path(root, key_lists[i].name, json_incref(lists[i]));
        json_decref(lists[i]);
    }
    return root;
}

static bool values_equal(const struct key *key, const void *a, const void *b)
{
    json_t *first = value_to_json(key, a), *second = value_to_json(key, b);
    bool is_equal = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return is_equal;
}

static bool key_differs(const struct config *old, const struct config *next, const struct key *key)
{
    for (unsigned item = 0; item < MAX(key_count(key, old), key_count(key, next)); item++)
        if (is_effective(old, key, item) != is_effective(next, key, item) ||
            (is_effective(old, key, item) &&
             !values_equal(key, key_field(key, old, item), key_field(key, next, item))))
            return true;
    return false;
}

bool config_is_retuned(const struct config *old, const struct config *next)
{
    return (!old->input.is_radio && key_differs(old, next, key_find("input.frequency"))) ||
           key_differs(old, next, key_find("input.inverted"));
}

bool config_sets_radio(const struct config *old, const struct config *next)
{
    return old->input.is_radio && (key_differs(old, next, key_find("input.frequency")) ||
                                   key_differs(old, next, key_find("input.gain_db")));
}

bool config_spectra_equal(const struct fft_config *a, const struct fft_config *b)
{
    if (a == b || a->size != b->size || config_hop(a) != config_hop(b) ||
        a->skips_fft != b->skips_fft)
        return a == b;
    /* Every key matters but these, which only place the frames or scale the rows. */
    struct fft_config other = *b;
    other.overlap = a->overlap;
    other.hop = a->hop;
    other.align = a->align;
    other.offset = a->offset;
    other.scaling = a->scaling;
    other.calibration = a->calibration;
    for (const struct key *key = keys; key < keys + n_keys; key++) {
        size_t at = key->offset - offsetof(struct config, fft);
        if (text_starts_with(key->name, "fft.") &&
            !values_equal(key, (const char *)a + at, (const char *)&other + at))
            return false;
    }
    return true;
}

int config_compare(const struct config *old, const struct config *next, struct error *err)
{
    char names[512] = "";
    for (const struct key *key = keys; key < keys + n_keys; key++)
        if (!key_is_reloadable(key) && key_differs(old, next, key))
            text_append(names, sizeof(names), "%s%s", *names ? ", " : "", key->name);
    /* With "context", a change of reference level in a context packet ends the segment. That rule
     * is in the sequencer, which a reload does not reconfigure. */
    if (old->fft.calibration.from_context != next->fft.calibration.from_context)
        text_append(names, sizeof(names), "%sfft.calibration_db to or from \"context\"",
                    *names ? ", " : "");
    if (*names)
        return error_usage(err, "changing %s needs a restart", names);

    json_t *before = config_to_json(old), *after = config_to_json(next);
    bool is_equal = json_equal(before, after);
    json_decref(before);
    json_decref(after);
    return !is_equal;
}
