/* key_origin.h: which keys the user has set, and where. config.h declares more of it. */
#pragma once

#include "config/keys.h"

/* One for each key that the user has set. `file` is NULL for the command line. */
struct key_origin {
    struct key_origin *next;
    const void *field;
    char *file;
    unsigned line;
};

/* Returns NULL if the key is not set. */
const struct key_origin *key_origin_find(const struct config *config, const void *field);
void key_origin_add(struct config *config, const void *field, const char *file, unsigned line);
void key_origin_remove(struct config *config, const void *field);
/* Returns the key that is set in place of this one, or NULL. */
const struct key *key_origin_alternative(const struct config *config, const struct key *key,
                                         unsigned item);
/* Returns the member of `fft` if it is set there, and otherwise that of the top group. */
const void *key_origin_in_fft(const struct config *config, const struct fft_config *fft,
                              const void *member);
