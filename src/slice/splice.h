/* splice.h: concatenates the files that the slices wrote for one segment into one file. */
#pragma once

#include "output/gap_filler.h"
#include "output/output.h"

struct splice {
    const struct output_ops *kind;
    struct output_file file; /* the caller opens and closes it */
    json_t *sidecar;         /* NULL until the first file is added */

    /* A filterbank's empty rows are filled anew, from rows that may be in other slices' files. */
    struct gap_filler filler;
};

/* Appends the file at `path`. The caller keeps ownership of that file's `sidecar`. */
int splice_add(struct splice *splice, const char *path, json_t *sidecar, struct error *err);
/* Adds to the counters in the joined sidecar. Used for a slice that wrote no file. */
void splice_add_counters(struct splice *splice, json_t *counters);
/* Completes the file and its sidecar, and waits until the file is on the disk. `name` is the file's
 * final name. */
int splice_finish(struct splice *splice, const char *name, const char *output_path,
                  struct error *err);
void splice_free(struct splice *splice);
