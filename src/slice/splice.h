/* splice.h: appends the files that slices made of one segment to each other. */
#pragma once

#include "output/output.h"

struct splice {
    const struct output_ops *kind;
    struct output_file file; /* the caller opens and closes it */
    json_t *sidecar;         /* NULL until the first piece */

    /* A filterbank's empty rows repeat the last good one, which may lie in an earlier piece. */
    size_t row_bytes;
    uint8_t *good;
    bool has_good;
    uint64_t owed;
};

/* Borrows the piece's sidecar. */
int splice_add(struct splice *splice, const char *path, json_t *sidecar, struct error *err);
/* Adds counters that belong to no piece. */
void splice_count(struct splice *splice, json_t *counters);
/* Completes the file, and writes its sidecar for the name that it is to have. */
int splice_finish(struct splice *splice, const char *name, const char *output_path,
                  struct error *err);
void splice_free(struct splice *splice);
