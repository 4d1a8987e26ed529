/* temp_file.h: keeps a new file under a temporary name until it is valid, so that a reader never
 * sees it half made, even after a kill. On failure the functions return -1 and set errno. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct temp_file {
    char path[PATH_MAX]; /* empty while there is no temporary file */
    /* Set by the caller. The name is then PATH.N.tmp, so that the user notices a large file that a
     * kill leaves, and temp_file_remove_stale leaves it alone. */
    bool is_visible;
};

enum temp_file_policy {
    TEMP_FILE_KEEP, /* an existing file stays, and errno is EEXIST */
    TEMP_FILE_REPLACE,
};

/* Opens a new file in the folder of `path` for reading and writing, and returns its descriptor. */
int temp_file_create(struct temp_file *temp_file, const char *path, mode_t mode);
/* Like temp_file_create, but reuses the file at `path`, which is truncated and keeps its owner and
 * mode. A link, a pipe or a device is opened in place, with no temporary name. */
int temp_file_overwrite(struct temp_file *temp_file, const char *path);
/* Renames the temporary file to `path`. A failure changes nothing. */
int temp_file_publish(struct temp_file *temp_file, const char *path, enum temp_file_policy policy);
void temp_file_discard(struct temp_file *temp_file);
/* Removes the hidden temporary files that killed processes left in the folders of `path_glob`. */
void temp_file_remove_stale(const char *path_glob);
