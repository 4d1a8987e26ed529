/* retention.h: deletes an output's oldest files, or the oldest snapshots. One thread's alone.
 *
 * A file is the output's if its sidecar names both it and the output, so files from before a
 * restart count too, and anything else in the folder is left alone. */
#pragma once

#include "output/sidecar.h"

/* Starts zeroed, but for the two functions, which are as those of sidecar.h. */
struct retention {
    struct sidecar_path (*sidecar_path)(const char *data_path);
    bool (*sidecar_matches)(const char *data_path, const char *pattern);
    bool has_looked;    /* for earlier files */
    struct kept *files; /* oldest first */
    size_t first, count;
    int64_t bytes;
};

/* Takes note of a file that has just been closed. */
void retention_add(struct retention *retention, const char *path);
/* Deletes what exceeds the limit. `open` counts towards it, and is never deleted. */
void retention_prune(struct retention *retention, const char *pattern, struct limit limit,
                     const struct output_file *open);
void retention_free(struct retention *retention);
