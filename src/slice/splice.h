/* splice.h: concatenates the files that the slices wrote for one segment into one file. */
#pragma once

#include "output/output.h"

struct splice {
    const struct output_ops *kind;
    struct output_file file; /* the caller opens and closes it */
    json_t *sidecar;         /* NULL until the first file is added */

    /* A filterbank's empty rows repeat the last good row, which may be in an earlier slice's
     * file. */
    size_t row_bytes;
    uint8_t *good;
    bool has_good;
    uint64_t pending_repeats;
};

/* Appends the file at `path`. The caller keeps ownership of that file's `sidecar`. */
int splice_add(struct splice *splice, const char *path, json_t *sidecar, struct error *err);
/* Adds to the counters in the joined sidecar. Used for a slice that wrote no file. */
void splice_add_counters(struct splice *splice, json_t *counters);
/* Completes the file, and writes its sidecar. `name` is the file's final name. */
int splice_finish(struct splice *splice, const char *name, const char *output_path,
                  struct error *err);
void splice_free(struct splice *splice);
