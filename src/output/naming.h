/* naming.h: the names of an output's files. Nothing is overwritten unless --force says so. */
#pragma once

#include "base/temp_file.h"
#include "output/output.h"

/* The state of one output's file numbering. Starts zeroed, except for the function. */
struct naming {
    /* Whether the metadata file that goes with this data file would replace one that must stay. */
    bool (*is_metadata_taken)(const char *data_path);
    char last[PATH_MAX]; /* the last name, without its number */
    unsigned next;
    struct temp_file temp_file;
};

/* Checks that the output could create its first file on this host now. */
int naming_check(const struct config *config, const struct output_config *output,
                 struct error *err);
/* Fails, pointing to --force, if a file or its sidecar's name is taken. */
int naming_require_free(const char *path, struct error *err);
/* Expands the pattern's fields for a time and a signal id, and creates any folders named after
 * them. */
int naming_expand(const char *pattern, int64_t time_ns, uint64_t signal, char name[PATH_MAX],
                  struct error *err);
/* Creates the next file of `pattern`, which must have a suffix, for the time of `file->first`. Sets
 * `file->path` and `file->fd`. The file has a temporary name until naming_publish. */
int naming_create(struct naming *naming, const char *pattern, bool may_overwrite,
                  struct output_file *file, struct error *err);
/* Moves on to the next number whose name is free, and puts that name in `path`. */
void naming_advance(struct naming *naming, char path[PATH_MAX]);
/* Gives the file its final name, or the next free one if another process has taken that name. */
int naming_publish(struct naming *naming, struct output_file *file, struct error *err);
/* Whether --force applies to the output. */
bool naming_may_overwrite(const struct config *config, const struct output_config *output);
/* Inserts `number` before the suffix: "out.npy" for 0, "out.1.npy" for 1. */
void naming_number(const char *name, unsigned number, char path[PATH_MAX]);
/* Removes a file from naming_create that holds no rows, and frees its number. */
void naming_discard(struct naming *naming, const struct output_file *file);
/* Builds a glob that matches every name that `pattern` can produce, and possibly others. */
void naming_glob(const char *pattern, char glob[PATH_MAX]);
/* Returns how many characters come before the pattern's first field. */
size_t naming_fixed_length(const char *pattern);
/* Gives the deepest folder of `pattern` that has no field. */
void naming_fixed_folder(const char *pattern, char folder[PATH_MAX]);
/* Whether the pattern has a field that a file's time fills in. */
bool naming_has_fields(const char *pattern);
/* Gives the path of an output that is started over the socket as `name`. Fails if it is of a kind
 * that may not be, or if it would lie outside control.output_dir. */
int naming_confine(const struct config *config, const char *name, char path[PATH_MAX],
                   struct error *err);
