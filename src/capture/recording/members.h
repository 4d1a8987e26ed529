/* members.h: reads the members of a tar or zip archive, without unpacking it to disk. */
#pragma once

#include "capture/reader.h"

struct archive;

/* Starts at the beginning of the reader's file, and frees any archive that `archive` held. Free the
 * new one with archive_read_free, even on failure. */
int members_rewind(struct archive **archive, const struct reader *reader, struct error *err);
/* Moves to the next regular file, and stores its name and size. Returns 1, or 0 at the end. */
int members_next(struct archive *archive, const struct reader *reader, const char **name,
                 int64_t *bytes, struct error *err);
