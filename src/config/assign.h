/* assign.h: sets keys in a config under construction, and remembers where each came from. */
#pragma once

#include "config/keys.h"

/* Where a setting comes from, and which item of a list it applies to. */
struct config_location {
    const char *file; /* NULL for the command line */
    unsigned line;
    unsigned item; /* for the keys of a list */
};

struct config *assign_new_config(void);
int assign_key(struct config *config, const struct key *key, struct config_location location,
               const char *const *items, size_t count, struct error *err);
/* Sets a key from text as a shell leaves it, where a list needs no quotes: "a,b" or "[a, b]". */
int assign_text(struct config *config, const struct key *key, unsigned item, const char *text,
                struct error *err);
/* Appends an item with default settings. Returns its index. */
int assign_new_item(struct config *config, const struct key_list *list, struct error *err);
/* Leaves the list empty, which counts as setting it. */
void assign_clear_list(struct config *config, const struct key_list *list);
/* Resets every key whose name starts with `group` to its default. */
void assign_clear_group(struct config *config, const char *group);
/* Gives each key and list that is not set, but for `outputs`, the value that it is set to in
 * `source`. */
void assign_fill(struct config *config, const struct config *source);
/* Fills in what follows from the keys, and appends the internal outputs for detection and the live
 * view. Call it after all keys are set: these outputs borrow their memory, and are never freed. */
void assign_finish(struct config *config);
/* Puts "FILE:LINE: " before the error if the location is in a file. Returns -1. */
int assign_error_at(struct config_location location, struct error *err);
