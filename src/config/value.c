#include "config/value.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/product.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const size_t field_sizes[] = {
    [KEY_TEXT] = sizeof(char *),
    [KEY_TEXTS] = sizeof(struct text_list),
    [KEY_BOOL] = sizeof(bool),
    [KEY_BOOLS] = sizeof(struct number_list),
    [KEY_BITS] = sizeof(uint64_t),
    [KEY_WINDOW] = sizeof(struct window_config),
    [KEY_WORD] = sizeof(bool),
    [KEY_CHOICE] = sizeof(int),
    [KEY_INTEGER] = sizeof(int64_t),
    [KEY_INTEGERS] = sizeof(struct number_list),
    [KEY_NUMBER] = sizeof(long double),
    [KEY_NUMBERS] = sizeof(struct number_list),
    [KEY_FORMAT] = sizeof(struct format),
    [KEY_INSTANT] = sizeof(struct instant),
    [KEY_PRODUCTS] = sizeof(unsigned),
    [KEY_LIMIT] = sizeof(struct limit),
    [KEY_CALIBRATION] = sizeof(struct calibration),
    [KEY_BAND] = sizeof(struct band),
    [KEY_BANDS] = sizeof(struct number_list),
    [KEY_MASK] = sizeof(struct number_list),
};

static const char *const booleans[] = {"false", "true", NULL};

bool value_has_pairs(const struct key *key)
{
    return key->type == KEY_BANDS || key->type == KEY_MASK;
}

static bool has_numbers(const struct key *key)
{
    return value_has_pairs(key) || key->type == KEY_INTEGERS || key->type == KEY_NUMBERS ||
           key->type == KEY_BOOLS || key->type == KEY_CALIBRATION;
}

bool value_is_list(const struct key *key)
{
    return has_numbers(key) || key->type == KEY_TEXTS || key->type == KEY_PRODUCTS ||
           key->type == KEY_BAND;
}

static struct number_list *numbers_of(const struct key *key, void *field)
{
    struct calibration *calibration = field;
    return key->type == KEY_CALIBRATION ? &calibration->db : field;
}

static struct text_list copy_texts(const char *const *items, size_t count)
{
    struct text_list list = {memory_new(count, sizeof(*list.items))};
    for (; list.count < count; list.count++)
        list.items[list.count] = memory_copy_text(items[list.count]);
    return list;
}

void value_clear(const struct key *key, void *field)
{
    if (key->type == KEY_TEXT) {
        free(*(char **)field);
    } else if (key->type == KEY_TEXTS) {
        struct text_list *list = field;
        for (size_t i = 0; i < list->count; i++)
            free(list->items[i]);
        free(list->items);
    } else if (has_numbers(key)) {
        free(numbers_of(key, field)->items);
    }
    memset(field, 0, field_sizes[key->type]);
}

void value_copy(const struct key *key, void *field, const void *source)
{
    value_clear(key, field);
    memcpy(field, source, field_sizes[key->type]);
    struct number_list *numbers = numbers_of(key, field);
    if (key->type == KEY_TEXT && *(char **)field) {
        *(char **)field = memory_copy_text(*(char **)field);
    } else if (key->type == KEY_TEXTS) {
        struct text_list *list = field;
        *list = copy_texts((const char *const *)list->items, list->count);
    } else if (has_numbers(key) && numbers->items) {
        size_t bytes = numbers->count * sizeof(*numbers->items);
        numbers->items = memcpy(memory_new(bytes, 1), numbers->items, bytes);
    }
}

int config_parse_choice(const char *text, const char *const *choices, struct error *err)
{
    char all[256] = "";
    const char *nearest = choices[0];
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0)
            return i;
        if (text_distance(text, choices[i]) < text_distance(text, nearest))
            nearest = choices[i];
        text_append(all, sizeof(all), "%s%s", i ? ", " : "", choices[i]);
    }
    return error_usage(err, "\"%s\" is not one of %s; did you mean \"%s\"?", text, all, nearest);
}

static int parse_number(const struct key *key, const char *text, long double *value,
                        struct error *err)
{
    if (key->type == KEY_BOOLS)
        return (int)(*value = config_parse_choice(text, booleans, err));
    if (quantity_parse(text, key->dimension, value, err) < 0)
        return -1;
    if (key->dimension == DIMENSION_BYTES)
        *value = roundl(*value);
    if ((key->type == KEY_INTEGER || key->type == KEY_INTEGERS || key->type == KEY_BITS) &&
        *value != floorl(*value))
        return error_usage(err, "%s is not a whole number", text);
    if ((double)*value < key->min || (double)*value > key->max || *value >= 0x1p64L)
        return error_usage(err, "%s is outside %.15g to %.15g", text, key->min, key->max);
    return 0;
}

static int parse_numbers(const struct key *key, struct number_list *list, const char *const *items,
                         size_t count, struct error *err)
{
    *list = (struct number_list){memory_new(count, sizeof(*list->items)), count};
    for (size_t i = 0; i < count; i++)
        if (parse_number(key, items[i], &list->items[i], err) < 0)
            return -1;
    return 0;
}

/* A key with a choice also takes that word, for the moment at which the input arrives. */
static int parse_instant(const struct key *key, struct instant *instant, const char *text,
                         struct error *err)
{
    bool is_now = key->choices && strcasecmp(text, key->choices[0]) == 0;
    *instant = (struct instant){.known = !is_now, .is_now = is_now};
    return is_now ? 0 : clock_parse_utc(text, &instant->ns, err);
}

static int parse_products(unsigned *set, const char *const *items, size_t count, struct error *err)
{
    const char *names[PRODUCTS + 1] = {0};
    for (int product = 0; product < PRODUCTS; product++)
        names[product] = products[product].name;
    for (size_t i = 0; i < count; i++) {
        int product = config_parse_choice(items[i], names, err);
        if (product < 0)
            return -1;
        *set |= PRODUCT_BIT(product);
    }
    return 0;
}

static int parse_limit(const struct key *key, struct limit *limit, const char *text,
                       struct error *err)
{
    long double seconds = 0, bytes = 0;
    bool is_time = quantity_parse(text, DIMENSION_SECONDS, &seconds, err) == 0;
    bool is_size = quantity_parse(text, DIMENSION_BYTES, &bytes, err) == 0;
    limit->is_bare = is_time && is_size;
    /* "10m" would parse as 10 MB but could mean minutes, so it is not accepted as a size. */
    is_size &= !text_ends_with(text, "m") && (!is_time || key->dimension == DIMENSION_BYTES);
    if (is_size && bytes >= 1 && bytes <= 0x1p62L)
        limit->bytes = (int64_t)bytes;
    else if (!is_size && is_time && seconds >= 1e-6L && seconds <= 1e9L)
        limit->seconds = seconds;
    else
        return error_usage(
            err, "\"%s\" is neither a time, like \"10 min\", nor a size, like \"100 GiB\"", text);
    return 0;
}

static int parse_band(const struct key *key, struct band *band, const char *const *items,
                      size_t count, struct error *err)
{
    if (count == 2 && (parse_number(key, items[0], &band->low_hz, err) < 0 ||
                       parse_number(key, items[1], &band->high_hz, err) < 0))
        return -1;
    if (band->low_hz >= band->high_hz)
        return error_usage(err,
                           "takes two frequencies, the lower first: [\"1.94 GHz\", \"1.96 GHz\"]");
    return 0;
}

static int parse_bands(const struct key *key, struct number_list *list, const char *const *items,
                       size_t count, struct error *err)
{
    *list = (struct number_list){memory_new(count, sizeof(*list->items)), count};
    for (size_t i = 0; i < count; i += 2) {
        struct band band = {0};
        if (parse_band(key, &band, items + i, MIN(count - i, 2), err) < 0)
            return -1;
        list->items[i] = band.low_hz;
        list->items[i + 1] = band.high_hz;
    }
    return 0;
}

static int parse_mask(const struct key *key, struct number_list *list, const char *const *items,
                      size_t count, struct error *err)
{
    static const struct key level = {"level", KEY_NUMBER, .dimension = DIMENSION_DB, .min = -600,
                                     .max = 600};
    if (count < 4 || count % 2)
        return error_usage(err, "takes at least two points, each a frequency and a level: "
                                "( [\"400 MHz\", -80], [\"430 MHz\", -60] )");
    *list = (struct number_list){memory_new(count, sizeof(*list->items)), count};
    for (size_t i = 0; i < count; i++) {
        if (parse_number(i % 2 ? &level : key, items[i], &list->items[i], err) < 0)
            return -1;
        if (i >= 2 && i % 2 == 0 && list->items[i] < list->items[i - 2])
            return error_usage(err, "%s comes after %s, but the frequencies must ascend", items[i],
                               items[i - 2]);
    }
    return list->items[0] < list->items[count - 2]
               ? 0
               : error_usage(err, "all of its points lie at one frequency");
}

static int parse_window(const struct key *key, struct window_config *window, const char *text,
                        struct error *err)
{
    static const struct key parameters[] = {
        [WINDOW_KAISER] = {"beta", KEY_NUMBER, .default_text = "8.6", .max = 100},
        [WINDOW_CHEBWIN] = {"side lobe attenuation in dB", KEY_NUMBER, .default_text = "100",
                            .dimension = DIMENSION_DB, .min = 1, .max = 300},
        [WINDOW_TUKEY] = {"alpha", KEY_NUMBER, .default_text = "0.25", .max = 1},
    };
    char name[32];
    size_t length = strcspn(text, " \t0123456789");
    snprintf(name, sizeof(name), "%.*s", (int)length, text);
    if ((window->kind = config_parse_choice(name, key->choices, err)) < 0)
        return -1;
    const struct key *parameter = &parameters[window->kind];
    const char *rest = text + length + strspn(text + length, " \t");
    if (!parameter->name)
        return *rest ? error_usage(err, "%s takes no number", name) : 0;
    if (!*rest)
        return error_usage(err, "%s needs its %s, as in \"%s %s\"", name, parameter->name, name,
                           parameter->default_text);
    return parse_number(parameter, rest, &window->parameter, err);
}

int value_parse(const struct key *key, void *field, const char *const *items, size_t count,
                struct error *err)
{
    if (count == 0 && key->type != KEY_BANDS)
        return error_usage(err, "the list is empty");
    if (count > 1 && !value_is_list(key))
        return error_usage(err, "takes one value, not a list");
    for (size_t i = 0; i < count; i++)
        if (!*items[i])
            return error_usage(err, "the value is empty");

    value_clear(key, field);
    int rc = 0;
    long double number = 0;
    switch (key->type) {
    case KEY_TEXT:
        *(char **)field = memory_copy_text(items[0]);
        return 0;
    case KEY_TEXTS:
        *(struct text_list *)field = copy_texts(items, count);
        return 0;
    case KEY_BOOL:
        rc = config_parse_choice(items[0], booleans, err);
        *(bool *)field = rc == 1;
        return rc;
    case KEY_WORD:
        *(bool *)field = true;
        return config_parse_choice(items[0], key->choices, err);
    case KEY_CHOICE:
        *(int *)field = config_parse_choice(items[0], key->choices, err);
        return *(int *)field;
    case KEY_INTEGER:
        if (parse_number(key, items[0], &number, err) < 0)
            return -1;
        *(int64_t *)field = (int64_t)number;
        return 0;
    case KEY_BITS:
        if (parse_number(key, items[0], &number, err) < 0)
            return -1;
        *(uint64_t *)field = (uint64_t)number;
        return 0;
    case KEY_WINDOW:
        return parse_window(key, field, items[0], err);
    case KEY_NUMBER:
        return parse_number(key, items[0], field, err);
    case KEY_BOOLS:
    case KEY_INTEGERS:
    case KEY_NUMBERS:
        return parse_numbers(key, field, items, count, err);
    case KEY_FORMAT:
        return format_parse(items[0], field, err);
    case KEY_INSTANT:
        return parse_instant(key, field, items[0], err);
    case KEY_PRODUCTS:
        return parse_products(field, items, count, err);
    case KEY_BAND:
        return parse_band(key, field, items, count, err);
    case KEY_BANDS:
        return parse_bands(key, field, items, count, err);
    case KEY_MASK:
        return parse_mask(key, field, items, count, err);
    case KEY_LIMIT:
        return parse_limit(key, field, items[0], err);
    case KEY_CALIBRATION: {
        struct calibration *calibration = field;
        calibration->from_context = count == 1 && strcasecmp(items[0], "context") == 0;
        return calibration->from_context ? 0
                                         : parse_numbers(key, &calibration->db, items, count, err);
    }
    }
    return -1;
}

static json_t *number_to_json(const struct key *key, long double number)
{
    return key->type == KEY_INTEGERS ? json_integer((json_int_t)number)
           : key->type == KEY_BOOLS  ? json_boolean(number != 0)
                                     : json_real((double)number);
}

static json_t *numbers_to_json(const struct key *key, const struct number_list *list)
{
    if (key->type != KEY_INTEGERS && list->count == 1)
        return number_to_json(key, list->items[0]);
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, number_to_json(key, list->items[i]));
    return array;
}

static json_t *pairs_to_json(const struct number_list *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i += 2)
        json_array_append_new(
            array, json_pack("[ff]", (double)list->items[i], (double)list->items[i + 1]));
    return array;
}

static json_t *texts_to_json(const struct text_list *list)
{
    if (list->count == 1)
        return json_text(list->items[0]);
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_text(list->items[i]));
    return array;
}

json_t *value_to_json(const struct key *key, const void *field)
{
    switch (key->type) {
    case KEY_TEXT:
        return json_text(*(char *const *)field);
    case KEY_TEXTS:
        return texts_to_json(field);
    case KEY_BOOL:
        return json_boolean(*(const bool *)field);
    case KEY_WORD:
        return json_string(key->choices[0]);
    case KEY_CHOICE:
        return json_string(key->choices[*(const int *)field]);
    case KEY_INTEGER:
        return json_integer(*(const int64_t *)field);
    case KEY_BITS:
        /* JSON's readers would round a number of 64 bits. */
        return json_sprintf("0x%02jX", (uintmax_t) * (const uint64_t *)field);
    case KEY_WINDOW: {
        const struct window_config *window = field;
        return window->kind < WINDOW_KAISER
                   ? json_string(key->choices[window->kind])
                   : json_sprintf("%s %.15Lg", key->choices[window->kind], window->parameter);
    }
    case KEY_NUMBER:
        return json_real((double)*(const long double *)field);
    case KEY_BOOLS:
    case KEY_INTEGERS:
    case KEY_NUMBERS:
        return numbers_to_json(key, field);
    case KEY_FORMAT:
        return json_string(format_label(*(const struct format *)field).text);
    case KEY_INSTANT: {
        const struct instant *instant = field;
        return json_string(instant->is_now ? "now" : clock_label_utc(instant->ns).text);
    }
    case KEY_PRODUCTS:
        return json_products(*(const unsigned *)field);
    case KEY_BAND: {
        const struct band *band = field;
        return json_pack("[ff]", (double)band->low_hz, (double)band->high_hz);
    }
    case KEY_BANDS:
    case KEY_MASK:
        return pairs_to_json(field);
    case KEY_LIMIT: {
        const struct limit *limit = field;
        return limit->bytes ? json_sprintf("%jd B", (intmax_t)limit->bytes)
                            : json_sprintf("%.15Lg s", limit->seconds);
    }
    case KEY_CALIBRATION: {
        const struct calibration *calibration = field;
        return calibration->from_context ? json_string("context")
                                         : numbers_to_json(key, &calibration->db);
    }
    }
    return NULL;
}
