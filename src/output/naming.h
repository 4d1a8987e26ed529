/* naming.h: the names of an output's files. Nothing is overwritten unless --force says so. */
#pragma once

#include "output/output.h"
#include "output/temp_file.h"

/* Where the numbering stands. Starts zeroed. */
struct naming {
    char last[PATH_MAX]; /* the last name, without its number */
    unsigned next;
    struct temp_file temp_file;
};

/* Whether the output could create its first file on this host now. */
int naming_check(const struct config *config, const struct output_config *output,
                 struct error *err);
/* The path for this time, whose folders are made if they are named after it. */
int naming_expand(const char *pattern, int64_t time_ns, char name[PATH_MAX], struct error *err);
/* Creates the next file of a pattern that has a suffix, for the time of `first`, and sets `path`
 * and `fd`. It is a draft until it is published or withdrawn. */
int naming_create(struct naming *naming, const char *pattern, bool may_overwrite,
                  struct output_file *file, struct error *err);
/* Gives the file its name, or the next free one if another process has taken that meanwhile. */
int naming_publish(struct naming *naming, struct output_file *file, struct error *err);
/* Whether --force applies to the output. */
bool naming_may_overwrite(const struct config *config, const struct output_config *output);
/* "out.npy" for 0, then "out.1.npy". */
void naming_number(const char *name, unsigned number, char path[PATH_MAX]);
/* Removes a file that came to nothing, and frees its number. */
void naming_withdraw(struct naming *naming, const struct output_file *file);
/* A glob pattern that matches at least every name that the output can give. */
void naming_glob(const char *pattern, char glob[PATH_MAX]);
/* The deepest folder of the path that has no % field. */
void naming_fixed_folder(const char *pattern, char folder[PATH_MAX]);
