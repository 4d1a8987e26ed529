#include "base/json.h"

#include "base/memory.h"
#include "base/product.h"

#include <iconv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static size_t convert(const char *to, char *out, size_t room, const char *from, const char *in,
                      size_t bytes)
{
    size_t left = room;
    iconv_t filter = iconv_open(to, from);
    iconv(filter, (char **)&in, &bytes, &out, &left);
    iconv_close(filter);
    return room - left;
}

json_t *json_text(const char *text)
{
    size_t bytes = strlen(text);
    char *wide = memory_new(bytes, 2), *valid = memory_new(bytes, 1);
    /* Straight from UTF-8 to UTF-8, iconv would keep code points beyond Unicode's last. */
    size_t wide_bytes = convert("UTF-16LE//IGNORE", wide, 2 * bytes, "UTF-8", text, bytes);
    json_t *string =
        json_stringn(valid, convert("UTF-8", valid, bytes, "UTF-16LE", wide, wide_bytes));
    free(wide);
    free(valid);
    return string;
}

json_t *json_real_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_products(unsigned set)
{
    json_t *array = json_array();
    for (int product = 0; product < PRODUCTS; product++)
        if (set & PRODUCT_BIT(product))
            json_array_append_new(array, json_string(products[product].name));
    return array;
}

json_t *json_drops(const struct counters *counters)
{
    json_t *dropped = json_object();
    for (int cause = 0; cause < DROP_CAUSES; cause++)
        json_object_set_new(dropped, drop_causes[cause].name,
                            json_integer((json_int_t)counters->dropped[cause]));
    return dropped;
}

json_t *json_counters(const struct counters *counters)
{
    return json_pack("{sI sI sI sI so}", "packets", (json_int_t)counters->packets,
                     "context_packets", (json_int_t)counters->context, "samples",
                     (json_int_t)counters->samples, "samples_missing",
                     (json_int_t)counters->samples_missing, "dropped", json_drops(counters));
}

json_t *json_members(const struct json_member *members, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, members[i].name, members[i].value);
    return object;
}

struct drop_list json_list_drops(const json_t *drops)
{
    struct counters counters = {0};
    struct drop_list list = {""};
    for (int cause = 0; cause < DROP_CAUSES; cause++)
        counters.dropped[cause] =
            (uint64_t)json_integer_value(json_object_get(drops, drop_causes[cause].name));
    counters_list_drops(&counters, list.text, sizeof(list.text));
    return list;
}

double json_number_at(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *json_text_at(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

json_t *json_inverted(const struct segment *segment)
{
    json_t *each = json_array();
    bool is_mixed = false;
    for (unsigned i = 0; i < segment->n_signals; i++) {
        json_array_append_new(each, json_boolean(segment->signals[i].inverted));
        is_mixed |= segment->signals[i].inverted != segment->signals->inverted;
    }
    if (is_mixed)
        return each;
    json_decref(each);
    return json_boolean(segment->signals->inverted);
}
