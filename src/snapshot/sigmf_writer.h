/* sigmf_writer.h: writes dumps as SigMF recordings, and deletes the oldest recordings. Not
 * thread-safe. */
#pragma once

#include "output/naming.h"
#include "output/retention.h"
#include "snapshot/dump.h"

struct sigmf_writer {
    char pattern[PATH_MAX]; /* name pattern of the data files */
    struct naming naming;
    struct retention retention;
};

/* Creates the snapshot folder if it is missing. */
int sigmf_writer_open(struct sigmf_writer *writer, const struct config *config, struct error *err);
/* Writes the data file and the metadata file, whose path it puts in `path`. Both are on the disk
 * before they get their names, and after a failure neither is left. */
int sigmf_writer_add(struct sigmf_writer *writer, const struct dump *dump, char path[PATH_MAX],
                     struct error *err);
/* Accepts a zeroed struct. */
void sigmf_writer_close(struct sigmf_writer *writer);
