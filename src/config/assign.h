/* assign.h: sets keys in a config under construction, and remembers where each came from. */
#pragma once

#include "config/keys.h"

/* Where a setting comes from, and which output it applies to. */
struct config_location {
    const char *file; /* NULL for the command line */
    unsigned line;
    unsigned output; /* for per-output keys */
};

struct config *assign_new_config(void);
int assign_key(struct config *config, const struct key *key, struct config_location location,
               const char *const *items, size_t count, struct error *err);
/* Sets a key from text as a shell leaves it, where a list needs no quotes: "a,b" or "[a, b]". */
int assign_text(struct config *config, const struct key *key, unsigned output, const char *text,
                struct error *err);
/* Appends an output with default settings. Returns its index. */
int assign_new_output(struct config *config, struct error *err);
void assign_clear_outputs(struct config *config);
/* Resets every key whose name starts with `group` to its default. */
void assign_clear_group(struct config *config, const char *group);
/* Gives every key but the outputs' the value that it has in `source`. */
void assign_copy(struct config *config, const struct config *source);
/* Fills in what follows from the keys, and appends the internal outputs for detection and the live
 * view. Call it after all keys are set: these outputs borrow their memory, and are never freed. */
void assign_finish(struct config *config);
/* Puts "FILE:LINE: " before the error if the location is in a file. Returns -1. */
int assign_error_at(struct config_location location, struct error *err);
