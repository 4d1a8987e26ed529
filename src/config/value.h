/* value.h: parses one key's value from text into its field, and converts the field to JSON. */
#pragma once

#include "config/keys.h"

bool value_is_list(const struct key *key);
/* Whether it is a list of pairs, whose items value_parse takes one after the other. */
bool value_has_pairs(const struct key *key);
/* Replaces what `field` holds. Every value arrives as text, numbers and booleans too. */
int value_parse(const struct key *key, void *field, const char *const *items, size_t count,
                struct error *err);
/* Frees what `field` holds and leaves it zero. */
void value_clear(const struct key *key, void *field);
struct json_t *value_to_json(const struct key *key, const void *field);
/* Replaces `field` with a copy of `source` that shares no memory with it. */
void value_copy(const struct key *key, void *field, const void *source);
