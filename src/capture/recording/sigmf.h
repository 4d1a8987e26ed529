/* sigmf.h: what the parts of the SigMF reader share. */
#pragma once

#include "capture/recording/recording.h"

#include <jansson.h>
#include <limits.h>

#define SIGMF_META ".sigmf-meta"
#define SIGMF_DATA ".sigmf-data"

/* What the metadata says about the file that holds the samples. */
struct sigmf_dataset {
    char path[PATH_MAX];
    uint64_t trailing_bytes;
    struct checksum *checksum; /* or NULL; the caller frees it */
};

/* Reads the metadata, from the current archive member or else from `reader`, into `recording`.
 * Replaces the file name in the dataset's path if the metadata gives one. */
int sigmf_read_metadata(struct recording *recording, struct reader *reader,
                        const struct config *config, struct sigmf_dataset *dataset,
                        struct error *err);
int sigmf_read_captures(struct recording *recording, json_t *captures, double offset,
                        const struct config *config, struct error *err);
/* Reads what wirefft's own snapshots add to the standard. */
int sigmf_read_snapshot(struct recording *recording, json_t *root, const struct config *config,
                        struct error *err);

/* Returns an object's member, ignoring letter case, or NULL if it is absent or null. */
json_t *sigmf_member(json_t *object, const char *name);

struct sigmf_number {
    const char *name;
    double min, max;
    bool is_whole;
    double *value; /* left as it is if the member is absent */
};

int sigmf_read_numbers(json_t *object, const struct sigmf_number *numbers, size_t count,
                       struct error *err);
