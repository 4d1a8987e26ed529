/* json.h: JSON values that several parts of the program write. Each is a new reference. */
#pragma once

#include "base/counters.h"

#include <jansson.h>

/* A string for any bytes: if they are not UTF-8, those above 127 become '?'. */
json_t *json_text(const char *text);
/* null for what is not finite. */
json_t *json_real_or_null(double value);
json_t *json_products(unsigned set);
json_t *json_counters(const struct counters *counters);

struct json_member {
    const char *name;
    json_t *value; /* taken over */
};

json_t *json_members(const struct json_member *members, size_t count);

/* Packets by drop cause, and the same as "3 late, 1 stray" or "none". */
json_t *json_drops(const struct counters *counters);
struct drop_list {
    char text[512];
};
struct drop_list json_list_drops(const json_t *drops);

/* A member's value, or else NaN and "". */
double json_number_at(const json_t *object, const char *name);
const char *json_text_at(const json_t *object, const char *name);
