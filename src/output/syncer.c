#include "output/syncer.h"

#include "base/file_use.h"
#include "output/sigmf_meta.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static void start_writeback(int fd)
{
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static bool is_removed(const struct unsynced_file *file)
{
    return file->fd >= 0 && file_is_removed(file->fd);
}

static int sync_data(struct unsynced_file *file, struct json_file *sidecar, struct error *err)
{
    if (file->fd >= 0 && file_sync(file->fd) < 0)
        return error_set(err, "cannot write %s: %m", file->path);
    if (sigmf_meta_sync(file->path) < 0)
        return error_set(err, "cannot write %s: %m", sigmf_meta_path(file->path).text);
    json_object_set_new(file->sidecar, "closed", json_true());
    if (json_file_begin(sidecar, sidecar_path(file->path).text, file->sidecar, err) < 0)
        return -1;
    start_writeback(sidecar->fd);
    return 0;
}

/* A finished file may be deleted at any time, by `keep` or by the user. That is no error, but it
 * must leave no sidecar behind. */
static void conclude(struct syncer *syncer, struct unsynced_file *file, int rc,
                     const struct error *err)
{
    syncer->has_last_failed = rc < 0 && !is_removed(file);
    if (syncer->has_last_failed)
        syncer->on_error(syncer->user, err);
    else if (is_removed(file))
        sidecar_remove_orphan(file->path);
    if (file->fd >= 0)
        close(file->fd);
    json_decref(file->sidecar);
}

/* Each step is begun for all files before any is waited for, so that the disk does them at once. */
static void sync_files(struct syncer *syncer, uint64_t first, size_t count)
{
    struct {
        struct unsynced_file *file;
        struct json_file sidecar;
        struct error err;
        int rc;
    } tasks[SYNCER_FILES], *end = tasks + count, *task;
    for (task = tasks; task < end; task++) {
        task->file = &syncer->files[first++ % SYNCER_FILES];
        start_writeback(task->file->fd);
    }
    for (task = tasks; task < end; task++)
        task->rc = sync_data(task->file, &task->sidecar, &task->err);
    for (task = tasks; task < end; task++) {
        if (task->rc == 0)
            task->rc = json_file_commit(&task->sidecar, sidecar_path(task->file->path).text,
                                        JSON_FILE_SYNC, &task->err);
        conclude(syncer, task->file, task->rc, &task->err);
    }
}

static void *run_syncer(void *argument)
{
    struct syncer *syncer = argument;
    for (size_t count = 1; count;) {
        monitor_enter(&syncer->monitor);
        while (syncer->n_done == syncer->n_added && !syncer->is_closed)
            monitor_wait(&syncer->monitor);
        count = syncer->n_added - syncer->n_done;
        monitor_leave(&syncer->monitor);

        sync_files(syncer, syncer->n_done, count);

        monitor_enter(&syncer->monitor);
        syncer->n_done += count;
        monitor_leave_changed(&syncer->monitor);
    }
    return NULL;
}

int syncer_start(struct syncer *syncer, void (*on_error)(void *user, const struct error *err),
                 void *user, struct error *err)
{
    syncer->on_error = on_error;
    syncer->user = user;
    monitor_init(&syncer->monitor);
    return thread_start(&syncer->thread, "syncer", run_syncer, syncer, err);
}

void syncer_add(struct syncer *syncer, const char *path, int fd, json_t *sidecar)
{
    monitor_enter(&syncer->monitor);
    while (syncer->n_added - syncer->n_done == SYNCER_FILES)
        monitor_wait(&syncer->monitor);
    struct unsynced_file *file = &syncer->files[syncer->n_added++ % SYNCER_FILES];
    snprintf(file->path, sizeof(file->path), "%s", path);
    file->fd = fd;
    file->sidecar = sidecar;
    monitor_leave_changed(&syncer->monitor);
}

bool syncer_finish(struct syncer *syncer)
{
    if (syncer->thread.running) {
        monitor_enter(&syncer->monitor);
        syncer->is_closed = true;
        monitor_leave_changed(&syncer->monitor);
        thread_join(&syncer->thread);
        monitor_destroy(&syncer->monitor);
    }
    return !syncer->has_last_failed;
}
