/* keys.h: the one table of keys. It drives parsing, -s, sidecars, help and the reference page. */
#pragma once

#include "base/quantity.h"
#include "config/config.h"

/* The comments give the type of the field. */
enum key_type {
    KEY_TEXT,        /* char * */
    KEY_TEXTS,       /* struct text_list */
    KEY_BOOL,        /* bool */
    KEY_WORD,        /* bool, set by the key's only choice */
    KEY_CHOICE,      /* int */
    KEY_INTEGER,     /* int64_t */
    KEY_INTEGERS,    /* struct number_list */
    KEY_NUMBER,      /* long double */
    KEY_NUMBERS,     /* struct number_list */
    KEY_FORMAT,      /* struct format */
    KEY_INSTANT,     /* struct instant */
    KEY_PRODUCTS,    /* unsigned */
    KEY_LIMIT,       /* struct limit; the key's dimension is that of a bare number */
    KEY_CALIBRATION, /* struct calibration */
    KEY_BAND,        /* struct band */
};

struct key {
    const char *name; /* "outputs.*" keys have their offset in struct output_config */
    enum key_type type;
    size_t offset;
    const char *default_text; /* as a user would write it; NULL leaves the field zero */
    const char *help;
    enum dimension dimension;
    double min, max;
    const char *const *choices;
    const char *alternative; /* a mutually exclusive key, as fft.hop is to fft.overlap */
};

extern const struct key keys[];
extern const size_t n_keys;

const struct key *key_find(const char *name);
bool key_is_per_output(const struct key *key);
/* Returns the key whose value this one takes unless it is set, or NULL. */
const struct key *key_parent(const struct key *key);
/* Whether a reload can change the key. */
bool key_is_reloadable(const struct key *key);
/* Returns the address of the key's field in `config`. `output` matters only for per-output keys. */
void *key_field(const struct key *key, const struct config *config, unsigned output);
/* Whether some key's name starts with `name` and a dot. */
bool key_is_group(const char *name);
/* Returns -1, with an "unknown key" error that suggests the key or group closest to `name`. */
int key_error_unknown(const char *name, struct error *err);
