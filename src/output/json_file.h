/* json_file.h: writes a JSON file under a hidden name and then renames it, so that a reader never
 * sees part of it. */
#pragma once

#include "base/error.h"
#include "base/temp_file.h"

#include <jansson.h>

struct json_file {
    struct temp_file temp_file;
    int fd;
};

enum json_file_flag {
    JSON_FILE_SYNC = 1,      /* it is on the disk before it gets its name */
    JSON_FILE_EXCLUSIVE = 2, /* an existing file stays, and errno is EEXIST */
};

/* Writes `json` in the folder of `path`. json_file_commit must follow if this succeeds. */
int json_file_begin(struct json_file *file, const char *path, const json_t *json,
                    struct error *err);
/* Gives the file the name `path`. After a failure the hidden file is gone. */
int json_file_commit(struct json_file *file, const char *path, unsigned flags, struct error *err);
/* Does both steps. */
int json_file_write(const char *path, const json_t *json, unsigned flags, struct error *err);
/* Whether the "file" and "output" values of some metadata name this data file and this output. */
bool json_file_names_match(const json_t *file, const json_t *output, const char *data_path,
                           const char *output_path);
