#include "config/key_origin.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* The detection output is a copy of config->detect.rows. The key table and the origins refer to the
 * original, so this maps a field of the copy back to it. */
static const void *original_field(const struct config *config, const void *field)
{
    const struct output_config *copy = &config->outputs[config->n_listed];
    size_t offset = (uintptr_t)field - (uintptr_t)copy;
    return copy->role == ROLE_DETECT && offset < sizeof(*copy)
               ? (const char *)&config->detect.rows + offset
               : field;
}

const struct key_origin *key_origin_find(const struct config *config, const void *field)
{
    field = original_field(config, field);
    const struct key_origin *origin = config->origins;
    while (origin && origin->field != field)
        origin = origin->next;
    return origin;
}

void key_origin_remove(struct config *config, const void *field)
{
    for (struct key_origin **link = &config->origins; *link; link = &(*link)->next) {
        struct key_origin *origin = *link;
        if (origin->field == field) {
            *link = origin->next;
            free(origin->file);
            free(origin);
            return;
        }
    }
}

void key_origin_add(struct config *config, const void *field, const char *file, unsigned line)
{
    struct key_origin *origin = memory_new(1, sizeof(*origin));
    *origin =
        (struct key_origin){config->origins, field, file ? memory_copy_text(file) : NULL, line};
    config->origins = origin;
}

bool config_is_set(const struct config *config, const void *field)
{
    return key_origin_find(config, field) != NULL;
}

bool config_has_group(const struct config *config, const char *group)
{
    for (const struct key *key = keys; key < keys + n_keys; key++)
        if (text_starts_with(key->name, group) && key->name[strlen(group)] == '.' &&
            config_is_set(config, key_field(key, config, 0)))
            return true;
    return false;
}

void config_error_at(const struct config *config, const void *field, struct error *err,
                     const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof(err->text), format, args);
    va_end(args);
    err->usage = true;
    config_prefix_error(config, field, err);
}

int config_prefix_error(const struct config *config, const void *field, struct error *err)
{
    field = original_field(config, field);
    for (size_t i = 0; i < n_keys; i++)
        for (unsigned item = 0; item < key_count(&keys[i], config); item++)
            if (key_field(&keys[i], config, item) == field)
                error_prefix(err, "%s", keys[i].name);
    const struct key_origin *origin = key_origin_find(config, field);
    if (origin && origin->file)
        error_prefix(err, "%s:%u", origin->file, origin->line);
    return -1;
}

const struct key *key_origin_alternative(const struct config *config, const struct key *key,
                                         unsigned item)
{
    for (const struct key *other = keys; key->one_of && other < keys + n_keys; other++)
        if (other != key && other->one_of && strcmp(other->one_of, key->one_of) == 0 &&
            config_is_set(config, key_field(other, config, item)))
            return other;
    return NULL;
}

const void *key_origin_in_fft(const struct config *config, const struct fft_config *fft,
                              const void *member)
{
    return config_is_set(config, member)
               ? member
               : (const char *)&config->fft + ((const char *)member - (const char *)fft);
}
