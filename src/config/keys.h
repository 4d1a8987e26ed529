/* keys.h: the one table of keys. It drives parsing, -s, sidecars, help and the reference page. */
#pragma once

#include "base/quantity.h"
#include "config/config.h"

/* The comments give the type of the field. */
enum key_type {
    KEY_TEXT,        /* char * */
    KEY_TEXTS,       /* struct text_list */
    KEY_BOOL,        /* bool */
    KEY_BOOLS,       /* struct number_list, of 0 and 1 */
    KEY_WORD,        /* bool, set by the key's only choice */
    KEY_CHOICE,      /* int */
    KEY_INTEGER,     /* int64_t */
    KEY_BITS,        /* uint64_t */
    KEY_INTEGERS,    /* struct number_list */
    KEY_NUMBER,      /* long double */
    KEY_NUMBERS,     /* struct number_list */
    KEY_FORMAT,      /* struct format */
    KEY_INSTANT,     /* struct instant */
    KEY_PRODUCTS,    /* unsigned */
    KEY_LIMIT,       /* struct limit; the key's dimension is that of a bare number */
    KEY_CALIBRATION, /* struct calibration */
    KEY_BAND,        /* struct band */
    KEY_BANDS,       /* struct number_list, of pairs */
    KEY_MASK,        /* struct number_list, of pairs */
    KEY_WINDOW,      /* struct window_config */
};

struct key {
    const char *name; /* the key of a list has its offset in one of the list's items */
    enum key_type type;
    size_t offset;
    const char *default_text; /* as a user would write it; NULL leaves the field zero */
    const char *help;
    enum dimension dimension;
    double min, max;
    const char *const *choices;
    const char *one_of; /* keys that agree in this exclude each other, as hop and overlap do */
};

/* A list of groups, such as `outputs`. */
struct key_list {
    const char *name, *example;
    size_t offset, item_bytes;
    size_t count_offset; /* of an unsigned */
    unsigned most;
};

enum {
    LIST_OUTPUTS,
    LIST_MATCHES,
    LIST_FIELDS,
    LISTS
};

extern const struct key_list key_lists[LISTS];
extern const struct key keys[];
extern const size_t n_keys;

const struct key *key_find(const char *name);
/* Returns the list that has this name, or whose items have a key of this name, or NULL. */
const struct key_list *key_find_list(const char *name);
unsigned *key_list_count(const struct key_list *list, const struct config *config);
/* Returns how many fields the key has in `config`: one, or one in each item of its list. */
unsigned key_count(const struct key *key, const struct config *config);
/* Returns the key whose value this one takes unless it is set, or NULL. */
const struct key *key_parent(const struct key *key);
/* Whether a reload can change the key. */
bool key_is_reloadable(const struct key *key);
/* Returns the address of the key's field in `config`. `item` matters only for a list's keys. */
void *key_field(const struct key *key, const struct config *config, unsigned item);
/* Whether some key's name starts with `name` and a dot. */
bool key_is_group(const char *name);
/* Returns -1, with an "unknown key" error that suggests the key or group closest to `name`. */
int key_error_unknown(const char *name, struct error *err);
