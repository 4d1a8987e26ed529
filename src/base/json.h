/* json.h: JSON values that several parts of the program write. Each is a new reference. */
#pragma once

#include "base/counters.h"

#include <jansson.h>

/* A string for any bytes: if they are not UTF-8, those above 127 become '?'. */
json_t *json_text(const char *text);
/* null for what is not finite. */
json_t *json_figure(double value);
json_t *json_products(unsigned set);
json_t *json_counters(const struct counters *counters);

struct json_member {
    const char *name;
    json_t *value; /* taken over */
};

json_t *json_members(const struct json_member *members, size_t count);
