/* parts.h: loads the manifests of the slices to be joined, and checks that they form one whole run.
 * A part is one slice's output with its manifest. */
#pragma once

#include "config/config.h"

#include <jansson.h>
#include <limits.h>

struct part {
    char *path; /* the slice's output path */
    json_t *manifest;
};

struct parts {
    struct part *items; /* in slice order */
    size_t count;
};

/* Each name is the path of a slice's output or manifest. Call parts_free even if this fails. */
int parts_load(struct parts *parts, const struct text_list *names, struct error *err);
void parts_free(struct parts *parts);
/* Gives the path of the slice's file at `index`. Returns false if there is no such file. */
bool parts_file_path(const struct part *part, size_t index, char path[PATH_MAX]);
