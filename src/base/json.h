/* json.h: JSON values that several parts of the program write. Every json_t that these functions
 * return is a new reference. */
#pragma once

#include "base/counters.h"
#include "base/segment.h"

#include <jansson.h>

/* Makes a JSON string from any bytes. Those that are not valid UTF-8 are left out. */
json_t *json_text(const char *text);
/* Returns JSON null for NaN and infinities. */
json_t *json_real_or_null(double value);
json_t *json_products(unsigned set);
json_t *json_counters(const struct counters *counters);

struct json_member {
    const char *name;
    json_t *value; /* json_members steals this reference */
};

json_t *json_members(const struct json_member *members, size_t count);

/* json_drops returns an object of packet counts by drop cause. json_list_drops formats such an
 * object as "3 late, 1 stray" or "none". */
json_t *json_drops(const struct counters *counters);
struct drop_list {
    char text[512];
};
struct drop_list json_list_drops(const json_t *drops);

/* These return a member's value, or NaN and "" if it is absent or of another type. */
double json_number_at(const json_t *object, const char *name);
const char *json_text_at(const json_t *object, const char *name);
/* One boolean if all of the segment's signals agree, and otherwise a list with one for each. */
json_t *json_inverted(const struct segment *segment);
