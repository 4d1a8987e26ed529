/* parts.h: the slices that are to be joined, checked to be one whole run. */
#pragma once

#include "config/config.h"

#include <jansson.h>
#include <limits.h>

struct part {
    char *path; /* of its output */
    json_t *manifest;
};

struct parts {
    struct part *items; /* in order */
    size_t count;
};

/* A name is that of a slice's output or manifest. parts_free follows in any case. */
int parts_load(struct parts *parts, const struct text_list *names, struct error *err);
void parts_free(struct parts *parts);
/* The path of one of the files that the slice made. False past the last. */
bool parts_name_file(const struct part *part, size_t index, char path[PATH_MAX]);
