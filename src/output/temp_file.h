/* temp_file.h: a file kept under a hidden name until it can be read, so that neither a reader nor a
 * kill finds it half made. On failure errno says why. */
#pragma once

#include <limits.h>

struct temp_file {
    char path[PATH_MAX]; /* empty while there is none */
};

/* Opens a new file in the folder of `path`, and returns its descriptor. */
int temp_file_create(struct temp_file *temp_file, const char *path);
/* The same for the file at `path`, which is emptied but keeps its owner and mode. A link, a pipe
 * or a device stays where it is, with no draft. */
int temp_file_overwrite(struct temp_file *temp_file, const char *path);
/* Never replaces a file: EEXIST leaves the draft as it was. */
int temp_file_publish(struct temp_file *temp_file, const char *path);
void temp_file_discard(struct temp_file *temp_file);
