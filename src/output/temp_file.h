/* temp_file.h: keeps a new file under a hidden name until it is valid, so that a reader never sees
 * it half made, even after a kill. On failure the functions return -1 and set errno. */
#pragma once

#include <limits.h>

struct temp_file {
    char path[PATH_MAX]; /* empty while there is no temporary file */
};

/* Opens a new file in the folder of `path`, and returns its descriptor. */
int temp_file_create(struct temp_file *temp_file, const char *path);
/* Like temp_file_create, but reuses the file at `path`, which is truncated and keeps its owner and
 * mode. A link, a pipe or a device is opened in place, with no temporary name. */
int temp_file_overwrite(struct temp_file *temp_file, const char *path);
/* Renames the temporary file to `path`. If `path` exists, fails with EEXIST and changes nothing. */
int temp_file_publish(struct temp_file *temp_file, const char *path);
void temp_file_discard(struct temp_file *temp_file);
/* Removes the temporary files that killed processes left in the folders of `path_glob`. */
void temp_file_remove_stale(const char *path_glob);
