#include "snapshot/snapshots.h"

#include "base/clock.h"
#include "base/log.h"

#include <stdlib.h>

void snapshots_init(struct snapshots *snapshots)
{
    monitor_init(&snapshots->monitor);
}

void snapshots_set_result(struct snapshots *snapshots, bool is_ok, const char *text)
{
    monitor_enter(&snapshots->monitor);
    snapshots->has_answer = true;
    snapshots->is_answer_ok = is_ok;
    *snapshots->answer = '\0';
    text_append(snapshots->answer, sizeof(snapshots->answer), "%s", text);
    monitor_leave(&snapshots->monitor);
    wakeup_signal(snapshots->main_wakeup);
}

/* The caller holds the monitor. */
static struct snapshot_request *pop_request(struct snapshots *snapshots)
{
    struct snapshot_request *request = snapshots->requests;
    snapshots->requests = request->next;
    return request;
}

void snapshots_destroy(struct snapshots *snapshots)
{
    while (snapshots->requests)
        free(pop_request(snapshots));
    dump_free(snapshots->dump);
    if (snapshots->buffer)
        snapshots->allocator.unpin(snapshots->allocator.user, snapshots->buffer,
                                   snapshots->buffer_bytes);
    sigmf_writer_close(&snapshots->sigmf_writer);
    monitor_destroy(&snapshots->monitor);
}

struct snapshot_report snapshots_read(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    struct snapshot_report report = snapshots->report;
    monitor_leave(&snapshots->monitor);
    return report;
}

void snapshots_request_manual(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    snapshots->has_manual_request = true;
    snapshots->has_answer = false;
    monitor_leave(&snapshots->monitor);
}

int snapshots_poll(struct snapshots *snapshots, struct error *answer)
{
    monitor_enter(&snapshots->monitor);
    int rc = !snapshots->has_answer ? 1 : snapshots->is_answer_ok ? 0 : -1;
    error_describe(answer, false, "%s", snapshots->answer);
    monitor_leave(&snapshots->monitor);
    return rc;
}

void snapshots_request(struct snapshots *snapshots, struct snapshot_request *request)
{
    monitor_enter(&snapshots->monitor);
    struct snapshot_request **link = &snapshots->requests;
    while (*link)
        link = &(*link)->next;
    *link = request;
    monitor_leave_changed(&snapshots->monitor);
}

bool snapshots_may_trigger(struct snapshots *snapshots, int64_t time_ns)
{
    monitor_enter(&snapshots->monitor);
    /* A sender's clock may restart from zero, so a step backwards also ends the holdoff. */
    long double since_s = ((long double)time_ns - snapshots->trigger_ns) / NS_PER_S;
    bool may = !snapshots->has_triggered || since_s < 0 || since_s >= snapshots->holdoff_s;
    snapshots->has_triggered = true;
    snapshots->trigger_ns = may ? time_ns : snapshots->trigger_ns;
    monitor_leave(&snapshots->monitor);
    return may;
}

void snapshots_set_needed_from(struct snapshots *snapshots, uint32_t segment, int64_t sample)
{
    monitor_enter(&snapshots->monitor);
    snapshots->needed_segment = segment;
    snapshots->needed_from = MAX(sample, 0);
    monitor_leave_changed(&snapshots->monitor);
}

size_t snapshots_growth(const struct snapshots *snapshots, size_t bytes)
{
    return bytes > snapshots->buffer_bytes ? bytes : 0;
}

bool snapshots_allocate(struct snapshots *snapshots, size_t bytes)
{
    if (!snapshots_growth(snapshots, bytes))
        return true;
    const struct pinned_allocator *allocator = &snapshots->allocator;
    uint8_t *buffer = allocator->pin(allocator->user, bytes), *old = snapshots->buffer;
    size_t old_bytes = snapshots->buffer_bytes;
    if (!buffer)
        return false;
    monitor_enter(&snapshots->monitor);
    bool is_in_use = snapshots->dump && snapshots->dump->substreams == old;
    snapshots->buffer = buffer;
    snapshots->buffer_bytes = bytes;
    monitor_leave(&snapshots->monitor);
    if (old && !is_in_use)
        allocator->unpin(allocator->user, old, old_bytes);
    return true;
}

bool snapshots_take_manual_request(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    bool has_manual_request = snapshots->has_manual_request;
    snapshots->has_manual_request = false;
    monitor_leave(&snapshots->monitor);
    return has_manual_request;
}

int64_t snapshots_needed_from(struct snapshots *snapshots, uint32_t segment)
{
    monitor_enter(&snapshots->monitor);
    int64_t sample = snapshots->needed_segment == segment ? snapshots->needed_from : 0;
    monitor_leave(&snapshots->monitor);
    return sample;
}

struct snapshot_request *snapshots_first_request(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    struct snapshot_request *request = snapshots->requests;
    monitor_leave(&snapshots->monitor);
    return request;
}

void snapshots_skip(struct snapshots *snapshots, const char *reason)
{
    monitor_enter(&snapshots->monitor);
    struct snapshot_request *request = pop_request(snapshots);
    snapshots->report.skipped++;
    monitor_leave(&snapshots->monitor);
    log_repeating(LEVEL_WARNING, "a snapshot is skipped: %s", reason);
    if (request->is_manual)
        snapshots_set_result(snapshots, false, reason);
    free(request);
}

bool snapshots_is_busy(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    bool is_busy = snapshots->dump;
    monitor_leave(&snapshots->monitor);
    return is_busy;
}

void snapshots_begin_dump(struct snapshots *snapshots, struct dump *dump)
{
    monitor_enter(&snapshots->monitor);
    pop_request(snapshots);
    dump->substreams = snapshots->buffer;
    dump->buffer_bytes = snapshots->buffer_bytes;
    snapshots->dump = dump;
    monitor_leave(&snapshots->monitor);
}

void snapshots_wait(struct snapshots *snapshots, int64_t timeout_ns)
{
    monitor_enter(&snapshots->monitor);
    monitor_wait_for(&snapshots->monitor, timeout_ns);
    monitor_leave(&snapshots->monitor);
}

void snapshots_readback_done(struct snapshots *snapshots)
{
    monitor_enter(&snapshots->monitor);
    snapshots->is_read_back = true;
    monitor_leave_changed(&snapshots->monitor);
}
