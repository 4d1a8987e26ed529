/* album.h: writes takes as SigMF recordings, and deletes the oldest. One thread's alone. */
#pragma once

#include "output/keep.h"
#include "output/naming.h"
#include "snapshot/take.h"

struct album {
    char pattern[PATH_MAX]; /* of the data files */
    struct naming naming;
    struct keeper keeper;
};

/* Makes the folder if need be. */
int album_open(struct album *album, const struct config *config, struct error *err);
/* Gives the metadata's path. That file is written last, and after a failure neither is left. */
int album_add(struct album *album, const struct take *take, char path[PATH_MAX], struct error *err);
/* Accepts a zeroed album. */
void album_close(struct album *album);
