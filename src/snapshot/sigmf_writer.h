/* sigmf_writer.h: writes takes as SigMF recordings, and deletes the oldest. One thread's alone. */
#pragma once

#include "output/naming.h"
#include "output/retention.h"
#include "snapshot/dump.h"

struct sigmf_writer {
    char pattern[PATH_MAX]; /* of the data files */
    struct naming naming;
    struct retention retention;
};

/* Makes the folder if need be. */
int sigmf_writer_open(struct sigmf_writer *sigmf_writer, const struct config *config,
                      struct error *err);
/* Gives the metadata's path. That file is written last, and after a failure neither is left. */
int sigmf_writer_add(struct sigmf_writer *sigmf_writer, const struct dump *dump,
                     char path[PATH_MAX], struct error *err);
/* Accepts a zeroed album. */
void sigmf_writer_close(struct sigmf_writer *sigmf_writer);
