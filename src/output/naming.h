/* naming.h: the names of an output's files. Nothing is overwritten unless --force says so. */
#pragma once

#include "base/temp_file.h"
#include "output/output.h"
#include "output/path_check.h"

/* The state of one output's file numbering. Starts zeroed, except for the function. */
struct naming {
    /* Whether the metadata file that goes with this data file would replace one that must stay. */
    bool (*is_metadata_taken)(const char *data_path);
    char last[PATH_MAX]; /* the last name, without its number */
    unsigned next;
    struct temp_file temp_file;
};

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
/* Removes a file from naming_create that holds no rows, and frees its number. */
void naming_discard(struct naming *naming, const struct output_file *file);
