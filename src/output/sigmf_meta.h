/* sigmf_meta.h: the .sigmf-meta file of a recording, be it an output's or a snapshot. */
#pragma once

#include "base/ranges.h"
#include "output/sidecar.h"

#define SIGMF_SUFFIX ".sigmf-data"

struct annotation {
    struct range samples;
    json_t *json; /* its other members */
};

struct sigmf_recording {
    const struct output_file *data;
    const char *pattern; /* of its name */
    const struct segment *segment;
    struct format format, sent_as;
    const struct ranges *const *gaps; /* of each signal, counted from the file's first sample */
    const struct annotation *annotations;
    size_t n_annotations;
};

/* Returns the metadata as a new JSON object, which takes over the annotations' own. */
json_t *sigmf_meta_describe(const struct sigmf_recording *recording);
struct sidecar_path sigmf_meta_path(const char *data_path);
/* These three do nothing for a data file of another kind. The first returns -1 if there is no file.
 */
off_t sigmf_meta_size(const char *data_path);
int sigmf_meta_sync(const char *data_path);
void sigmf_meta_remove(const char *data_path);
/* Like sidecar_matches, but reads the .sigmf-meta file. */
bool sigmf_meta_matches(const char *data_path, const char *pattern);
