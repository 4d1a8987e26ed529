/* sidecar.h: the sidecar, PATH.json, which describes the data file at PATH. */
#pragma once

#include "output/output.h"

struct sidecar_path {
    char text[PATH_MAX + 16];
};

struct sidecar_path sidecar_path(const char *data_path);
/* Returns the file's sidecar as a new JSON object, with `closed` false. */
json_t *sidecar_describe(const struct output_file *file, const struct output_ops *ops);
/* Writes the file's sidecar, replacing the previous one atomically. Only the syncer may call a file
 * closed, so `is_closed` is for the kinds without files. */
int sidecar_write(const struct output_file *file, const struct output_ops *ops, bool is_closed,
                  struct error *err);
/* Whether PATH.json exists and is something other than a sidecar, such as the user's notes. */
bool sidecar_is_foreign(const char *data_path);
/* Whether that is so, or the data file's .sigmf-meta exists. */
bool sidecar_is_taken(const char *data_path);
/* Removes a .sigmf-meta too. */
void sidecar_remove(const char *data_path);
/* Removes the sidecar if there is no data file for it. */
void sidecar_remove_orphan(const char *data_path);
/* Whether the sidecar says that this very file was written by the output with this path. */
bool sidecar_matches(const char *data_path, const char *output_path);
/* Returns the UTC time at which this process began, which tells its files from those of earlier
 * runs. */
int64_t sidecar_run_ns(void);
