/* draft.h: a file kept under a hidden name until it can be read, so that neither a reader nor a
 * kill finds it half made. On failure errno says why. */
#pragma once

#include <limits.h>

struct draft {
    char path[PATH_MAX]; /* empty while there is none */
};

/* Opens a new file in the folder of `path`, and returns its descriptor. */
int draft_create(struct draft *draft, const char *path);
/* The same for the file at `path`, which is emptied but keeps its owner and mode. A link, a pipe
 * or a device stays where it is, with no draft. */
int draft_overwrite(struct draft *draft, const char *path);
/* Never replaces a file: EEXIST leaves the draft as it was. */
int draft_publish(struct draft *draft, const char *path);
void draft_discard(struct draft *draft);
