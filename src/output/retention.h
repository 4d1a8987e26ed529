/* retention.h: deletes an output's oldest files, or the oldest snapshots, to honour `keep`. Not
 * thread-safe.
 *
 * A file belongs to the output if its sidecar names both the file and the output. So files from
 * before a restart count too, and anything else in the folder is left alone. */
#pragma once

#include "output/sidecar.h"

/* Starts zeroed, except for the two functions, which behave as those in sidecar.h. */
struct retention {
    struct sidecar_path (*sidecar_path)(const char *data_path);
    bool (*sidecar_matches)(const char *data_path, const char *pattern);
    bool has_scanned;            /* for files that already existed */
    struct retained_file *files; /* oldest first */
    size_t first, count;
    int64_t bytes;
};

/* Records a file that has just been closed. */
void retention_add(struct retention *retention, const char *path);
/* Deletes the oldest files until the rest are within `limit`. The file `open`, and `other_bytes` in
 * further open files, count towards the limit, but are never deleted. Nor is a file that any
 * process is writing: it counts as the newest.
 */
void retention_prune(struct retention *retention, const char *pattern, struct limit limit,
                     const struct output_file *open, off_t other_bytes);
void retention_free(struct retention *retention);
