/* writer.c: the snapshot writer thread. It writes each dump as a SigMF recording once its readback
 * is done, and then frees the buffer for the next dump. */
#include "snapshot/snapshots.h"

#include "base/clock.h"
#include "base/log.h"

static void write_dump(struct snapshots *snapshots, struct dump *dump)
{
    char path[PATH_MAX];
    struct error err;
    bool is_ok = sigmf_writer_add(&snapshots->sigmf_writer, dump, path, &err) == 0;
    if (!is_ok)
        log_repeating(LEVEL_ERROR, "a snapshot is lost: %s", err.text);

    monitor_enter(&snapshots->monitor);
    struct snapshot_report *report = &snapshots->report;
    *(is_ok ? &report->written : &report->errors) += 1;
    if (is_ok) {
        *report->path = '\0';
        text_append(report->path, sizeof(report->path), "%s", path);
    } else {
        report->error = err;
    }
    bool is_retired = dump->substreams != snapshots->buffer;
    snapshots->dump = NULL;
    snapshots->is_read_back = false;
    monitor_leave_changed(&snapshots->monitor);

    if (dump->request->is_manual)
        snapshots_set_result(snapshots, is_ok, is_ok ? path : err.text);
    if (is_retired)
        snapshots->allocator.unpin(snapshots->allocator.user, dump->substreams, dump->buffer_bytes);
    dump_free(dump);
}

static void *run_writer(void *argument)
{
    struct snapshots *snapshots = argument;
    for (;;) {
        monitor_enter(&snapshots->monitor);
        while (!snapshots->is_read_back && !snapshots->is_closed)
            monitor_wait(&snapshots->monitor);
        struct dump *dump = snapshots->is_read_back ? snapshots->dump : NULL;
        monitor_leave(&snapshots->monitor);
        if (!dump)
            return NULL;
        write_dump(snapshots, dump);
    }
}

int snapshots_start(struct snapshots *snapshots, const struct config *config,
                    struct pinned_allocator allocator, const struct wakeup *main_wakeup,
                    struct error *err)
{
    snapshots->allocator = allocator;
    snapshots->main_wakeup = main_wakeup;
    snapshots->holdoff_s = config->snapshot.holdoff;
    if (!config->snapshot.path)
        return 0;
    if (sigmf_writer_open(&snapshots->sigmf_writer, config, err) < 0)
        return -1;
    return thread_start(&snapshots->writer, "snapshots", run_writer, snapshots, err);
}

int snapshots_finish(struct snapshots *snapshots, bool is_live, struct error *err)
{
    monitor_enter(&snapshots->monitor);
    snapshots->is_closed = true;
    monitor_leave_changed(&snapshots->monitor);
    if (thread_join_within(&snapshots->writer, is_live ? 60 * NS_PER_S : INT64_MAX / 4))
        return 0;
    return error_set(err, "writing the last snapshot has stalled");
}
