#include "config/assign.h"

#include "base/address.h"
#include "base/memory.h"
#include "base/product.h"
#include "config/channels.h"
#include "config/iq.h"
#include "config/key_origin.h"
#include "config/value.h"

#include <stdlib.h>
#include <string.h>

static void unset_key(struct config *config, const struct key *key, unsigned item)
{
    value_clear(key, key_field(key, config, item));
    key_origin_remove(config, key_field(key, config, item));
}

static void reset_key(struct config *config, const struct key *key, unsigned item)
{
    struct error unused;
    unset_key(config, key, item);
    if (key->default_text)
        value_parse(key, key_field(key, config, item), &key->default_text, 1, &unused);
}

/* Takes the keys of one item of `list`, or with NULL those of no list. */
static void for_each_key(struct config *config, const struct key_list *list, unsigned item,
                         void (*action)(struct config *, const struct key *, unsigned))
{
    for (size_t i = 0; i < n_keys; i++)
        if (key_find_list(keys[i].name) == list)
            action(config, &keys[i], item);
}

struct config *assign_new_config(void)
{
    struct config *config = memory_new(1, sizeof(*config));
    atomic_init(&config->references, 1);
    for_each_key(config, NULL, 0, reset_key);
    return config;
}

int assign_new_item(struct config *config, const struct key_list *list, struct error *err)
{
    unsigned *count = key_list_count(list, config);
    if (*count == list->most)
        return error_usage(err, "more than %u %s%s", list->most,
                           list == &key_lists[LIST_OUTPUTS] ? "" : "groups in ", list->name);
    for_each_key(config, list, *count, reset_key);
    return (int)(*count)++;
}

void assign_clear_list(struct config *config, const struct key_list *list)
{
    unsigned *count = key_list_count(list, config);
    while (*count)
        for_each_key(config, list, --*count, unset_key);
    if (!config_is_set(config, count))
        key_origin_add(config, count, NULL, 0);
}

void assign_clear_group(struct config *config, const char *group)
{
    for (const struct key *key = keys; key < keys + n_keys; key++)
        if (text_starts_with(key->name, group))
            reset_key(config, key, 0);
}

static void copy_key(struct config *config, const struct config *source, const struct key *key,
                     unsigned item)
{
    const struct key_origin *origin = key_origin_find(source, key_field(key, source, item));
    void *field = key_field(key, config, item);
    if (!origin || config_is_set(config, field))
        return;
    const struct key *alternative = key_origin_alternative(config, key, item);
    if (alternative)
        reset_key(config, alternative, item);
    value_copy(key, field, key_field(key, source, item));
    key_origin_add(config, field, origin->file, origin->line);
}

/* A group and the key of the same name exclude each other, as input.header.signal's do. */
static bool is_excluded(const struct config *config, const struct key *key)
{
    char group[64];
    snprintf(group, sizeof(group), "%.*s", (int)(strrchr(key->name, '.') - key->name), key->name);
    return key_find(group) && config_is_set(config, key_field(key_find(group), config, 0));
}

void assign_fill(struct config *config, const struct config *source)
{
    struct error unused;
    for (const struct key *key = keys; key < keys + n_keys; key++) {
        const struct key_list *list = key_find_list(key->name);
        if (list ? list == &key_lists[LIST_OUTPUTS] ||
                       config_is_set(config, key_list_count(list, config))
                 : is_excluded(config, key))
            continue;
        for (unsigned item = 0; item < key_count(key, source); item++) {
            if (list && item == key_count(key, config))
                assign_new_item(config, list, &unused);
            copy_key(config, source, key, item);
        }
    }
}

static void inherit_key(struct config *config, const struct key *key, unsigned item)
{
    const struct key *parent = key_parent(key);
    if (parent && !config_is_set(config, key_field(key, config, item)) &&
        !key_origin_alternative(config, key, item))
        value_copy(key, key_field(key, config, item), key_field(parent, config, 0));
}

/* By default a frame is a whole record, padded with zeros if no FFT has that size. */
static void fit_to_records(const struct config *config, struct fft_config *fft)
{
    int64_t record = fft->record_samples = config->input.record_samples;
    if (!record || config_is_set(config, &fft->size) || config_is_set(config, &config->fft.size))
        return;
    fft->size = MAX(record + record % 2, 8);
    fft->length = fft->length || fft->size == record ? fft->length : record;
}

void assign_finish(struct config *config)
{
    struct header_config *header = &config->input.header;
    for (unsigned i = 0; i < header->n_fields; i++)
        header->field_names[i] = header->fields[i].name;
    config->n_outputs = config->n_listed;
    for_each_key(config, NULL, 0, inherit_key);
    fit_to_records(config, &config->detect.rows.fft);
    for (unsigned i = 0; i < config->n_listed; i++) {
        struct output_config *output = &config->outputs[i];
        for_each_key(config, &key_lists[LIST_OUTPUTS], i, inherit_key);
        fit_to_records(config, &output->fft);
        iq_apply_defaults(config, output);
        output->name = output->path;
        /* The readers of a .csv know no fractions of a second. */
        output->spans_integration = config_is_file(output->path) &&
                                    text_ends_with(output->path, ".csv") && !output->average &&
                                    !config_is_set(config, &output->integration);
        output->integration = output->spans_integration ? 1 : output->integration;
    }
    fit_to_records(config, &config->fft);
    if (config_has_group(config, "detect")) {
        struct output_config *rows = &config->outputs[config->n_outputs++];
        *rows = config->detect.rows;
        rows->role = ROLE_DETECT;
        rows->name = rows->path = rows->path ? rows->path : "detect:";
        rows->products =
            PRODUCT_BIT(PRODUCT_POWER) | (config->detect.is_of_max ? PRODUCT_BIT(PRODUCT_MAX) : 0);
    }
    if (config->control.socket || config->control.http)
        config->outputs[config->n_outputs++] = (struct output_config){
            ROLE_VIEW,
            "view:",
            "view:",
            config->fft,
            .products = PRODUCT_BIT(PRODUCT_POWER) | PRODUCT_BIT(PRODUCT_MAX),
            .integration = 0.05L};
    for (size_t i = 0; i < config->input.sources.count; i++)
        config->input.is_radio |=
            text_starts_with(config->input.sources.items[i], RTL_TCP_SCHEME) ||
            text_starts_with(config->input.sources.items[i], SOAPY_SCHEME);
    channels_apply_defaults(config);
}

int assign_error_at(struct config_location location, struct error *err)
{
    if (location.file)
        error_prefix(err, "%s:%u", location.file, location.line);
    return -1;
}

int assign_key(struct config *config, const struct key *key, struct config_location location,
               const char *const *items, size_t count, struct error *err)
{
    const struct key *alternative = key_origin_alternative(config, key, location.item);
    if (alternative) {
        const struct key_origin *origin =
            key_origin_find(config, key_field(alternative, config, location.item));
        if (!origin->file == !location.file) {
            error_describe(err, true, "set %s or %s, not both", alternative->name, key->name);
            return assign_error_at(location, err);
        }
        reset_key(config, alternative, location.item);
    }

    unset_key(config, key, location.item);
    void *field = key_field(key, config, location.item);
    if (value_parse(key, field, items, count, err) < 0) {
        error_prefix(err, "%s", key->name);
        return assign_error_at(location, err);
    }
    key_origin_add(config, field, location.file, location.line);
    return 0;
}

int assign_text(struct config *config, const struct key *key, unsigned item, const char *text,
                struct error *err)
{
    char *copy = memory_copy_text(text), *rest = copy;
    size_t length = strlen(text), count = 0;
    const char **items = memory_new(length + 1, sizeof(*items));
    bool bracketed = length >= 2 && strchr("[(", text[0]) && strchr("])", text[length - 1]);
    if (value_is_list(key) && bracketed) {
        copy[length - 1] = '\0';
        rest++;
    }
    /* A comma may be part of a file name. */
    bool split = value_is_list(key) &&
                 (bracketed || key->type != KEY_TEXTS || text_ends_with(key->name, ".order"));
    while (rest)
        items[count++] = text_trim(strsep(&rest, split ? "," : ""));
    int rc = assign_key(config, key, (struct config_location){.item = item}, items, count, err);
    free(items);
    free(copy);
    return rc;
}

const struct config *config_ref(const struct config *config)
{
    atomic_fetch_add(&((struct config *)config)->references, 1);
    return config;
}

void config_unref(const struct config *config)
{
    struct config *owned = (struct config *)config;
    if (!owned || atomic_fetch_sub(&owned->references, 1) > 1)
        return;
    for (const struct key_list *list = key_lists; list < key_lists + LISTS; list++) {
        assign_clear_list(owned, list);
        key_origin_remove(owned, key_list_count(list, owned));
    }
    for_each_key(owned, NULL, 0, unset_key);
    free(owned);
}
