/* Prints the keys that were set, in libconfig syntax. */
#include "config/value.h"

#include "base/json.h"

#include <string.h>

static void print_string(const char *text, FILE *out)
{
    fputc('"', out);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        fprintf(out,
                *c < ' ' || *c == 0x7F    ? "\\x%02X"
                : *c == '"' || *c == '\\' ? "\\%c"
                                          : "%c",
                *c);
    fputc('"', out);
}

static void print_value(const struct key *key, const void *field, FILE *out)
{
    /* Bypass JSON, which requires UTF-8, because a file name can hold any bytes. */
    const struct text_list *texts = field;
    if (key->type == KEY_TEXTS && texts->count == 1) {
        print_string(texts->items[0], out);
        return;
    }
    json_t *value = value_to_json(key, field);
    if (json_is_real(value) && key->dimension == DIMENSION_HZ && json_real_value(value) >= 1)
        print_string(quantity_label(json_real_value(value), "Hz", 15).text, out);
    else if (key->type == KEY_BITS)
        fputs(json_string_value(value), out);
    else if (json_is_string(value))
        print_string(json_string_value(value), out);
    else
        json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}

/* Prints the braces that leave the group of key `from` and enter the group of key `to`. Returns the
 * new nesting depth. */
static int change_group(const char *from, const char *to, int depth, FILE *out)
{
    size_t shared = 0;
    for (size_t at = 0; from[at] && from[at] == to[at]; at++)
        shared = from[at] == '.' ? at + 1 : shared;
    for (const char *dot = from + shared; (dot = strchr(dot, '.')); dot++)
        fprintf(out, "%*s};\n", 2 * --depth, "");
    for (const char *name = to + shared, *dot; (dot = strchr(name, '.')); name = dot + 1)
        fprintf(out, "%*s%.*s = {\n", 2 * depth++, "", (int)(dot - name), name);
    return depth;
}

/* Prints each item of a list on a line of its own. */
static void print_list(const struct config *config, const struct key_list *list, int depth,
                       FILE *out)
{
    fprintf(out, "%*s%s = (", 2 * depth, "", strrchr(list->name, '.') + 1);
    for (unsigned item = 0; item < *key_list_count(list, config); item++) {
        fprintf(out, "%s\n%*s{ ", item ? "," : "", 2 * depth + 2, "");
        for (const struct key *key = keys; key < keys + n_keys; key++) {
            if (key_find_list(key->name) != list ||
                !config_is_set(config, key_field(key, config, item)))
                continue;
            fprintf(out, "%s = ", strrchr(key->name, '.') + 1);
            print_value(key, key_field(key, config, item), out);
            fputs("; ", out);
        }
        fputc('}', out);
    }
    fprintf(out, "\n%*s)", 2 * depth, "");
}

void config_print_group(const struct config *config, const char *group, json_t *guesses, FILE *out)
{
    const char *last = "";
    int depth = 0;
    for (const struct key *key = keys; key < keys + n_keys; key++) {
        const struct key_list *list = key_find_list(key->name);
        const char *name = list ? list->name : key->name;
        const void *field = key_field(key, config, 0);
        if (!text_starts_with(name, group) || name == last ||
            !(list ? key_count(key, config) : config_is_set(config, field)))
            continue;
        depth = change_group(last, name, depth, out);
        if (list) {
            print_list(config, list, depth, out);
        } else {
            fprintf(out, "%*s%s = ", 2 * depth, "", strrchr(name, '.') + 1);
            print_value(key, field, out);
        }
        fprintf(out, ";%s\n", json_object_get(guesses, name) ? "  # a guess" : "");
        last = name;
    }
    change_group(last, "", depth, out);
}
