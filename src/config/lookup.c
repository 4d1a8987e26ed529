/* Finds keys, and their fields in a config. */
#include "config/keys.h"

#include <limits.h>
#include <string.h>

const struct key *key_find(const char *name)
{
    for (size_t i = 0; i < n_keys; i++)
        if (strcmp(keys[i].name, name) == 0)
            return &keys[i];
    return NULL;
}

const struct key_list *key_find_list(const char *name)
{
    for (const struct key_list *list = key_lists; list < key_lists + LISTS; list++)
        if (text_starts_with(name, list->name) && strchr(".[", name[strlen(list->name)]))
            return list;
    return NULL;
}

unsigned *key_list_count(const struct key_list *list, const struct config *config)
{
    return (unsigned *)((char *)config + list->count_offset);
}

unsigned key_count(const struct key *key, const struct config *config)
{
    const struct key_list *list = key_find_list(key->name);
    return list ? *key_list_count(list, config) : 1;
}

const struct key *key_parent(const struct key *key)
{
    const char *group = strstr(key->name, ".fft.");
    return group ? key_find(group + 1) : NULL;
}

bool key_is_reloadable(const struct key *key)
{
    static const char *const prefixes[] = {"outputs.",        "fft.",           "detect.",
                                           "input.frequency", "input.inverted", "input.gain_db"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(key->name, prefixes[i]))
            return true;
    return false;
}

void *key_field(const struct key *key, const struct config *config, unsigned item)
{
    const struct key_list *list = key_find_list(key->name);
    return (char *)config + (list ? list->offset + item * list->item_bytes : 0) + key->offset;
}

bool key_is_group(const char *name)
{
    for (size_t i = 0; i < n_keys; i++)
        if (text_starts_with(keys[i].name, name) && keys[i].name[strlen(name)] == '.')
            return true;
    return false;
}

static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

int key_error_unknown(const char *name, struct error *err)
{
    char best[64] = "";
    unsigned best_cost = UINT_MAX;
    for (size_t i = 0; i < n_keys; i++) {
        char other[sizeof(best)];
        snprintf(other, sizeof(other), "%s", keys[i].name);
        for (char *dot = other; dot; dot = strrchr(other, '.')) {
            if (dot != other)
                *dot = '\0';
            /* The part after the last dot weighs most, so that a key put in the wrong group is
             * found. A substring counts as one edit at most, so that "rate" finds "sample_rate". */
            unsigned last = text_distance(last_part(name), last_part(other));
            if (strlen(last_part(name)) > 2 && strcasestr(last_part(other), last_part(name)))
                last = MIN(last, 1);
            bool is_elsewhere = strncmp(name, other, strcspn(name, ".") + 1) != 0;
            unsigned cost =
                4 * last + text_distance(name, other) + (is_elsewhere && strchr(name, '.') ? 3 : 0);
            if (cost < best_cost) {
                best_cost = cost;
                memcpy(best, other, sizeof(best));
            }
        }
    }
    return error_usage(err, "unknown key \"%s\"; did you mean \"%s\"?", name, best);
}
