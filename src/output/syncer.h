/* syncer.h: waits until an output's finished files are on the disk, and then marks their sidecars
 * as closed. It has a thread of its own, because that wait can last longer than the output's queue
 * of rows. */
#pragma once

#include "base/thread.h"
#include "output/json_file.h"

enum {
    /* Files that wait together share the disk's journal commits, which a fast scan needs. */
    SYNCER_FILES = 16
};

struct unsynced_file {
    char path[PATH_MAX];
    int fd; /* -1 if the file is on the disk already */
    json_t *sidecar;
};

/* Starts zeroed. */
struct syncer {
    void (*on_error)(void *user, const struct error *err); /* runs on the syncer's thread */
    void *user;
    struct thread thread;
    bool has_last_failed;

    struct monitor monitor; /* guards the rest */
    struct unsynced_file files[SYNCER_FILES];
    uint64_t n_added, n_done;
    bool is_closed;
};

int syncer_start(struct syncer *syncer, void (*on_error)(void *user, const struct error *err),
                 void *user, struct error *err);
/* Takes over `fd` and the reference to `sidecar`. Waits while SYNCER_FILES files are pending. */
void syncer_add(struct syncer *syncer, const char *path, int fd, json_t *sidecar);
/* Waits for the pending files and ends the thread, if it runs. Returns false if the last file
 * failed. */
bool syncer_finish(struct syncer *syncer);
