/* snapshots.h: where requests for snapshots meet their samples.
 *
 * Detection and the main thread ask. The dispatcher has the samples fetched into the one buffer,
 * the drain says when they are there, and the writer stores them, so a slow disk holds up only the
 * next snapshot. */
#pragma once

#include "base/wakeup.h"
#include "output/queue.h"
#include "snapshot/sigmf_writer.h"

struct snapshot_report {
    uint64_t written, skipped, errors;
    struct error error; /* the latest */
    char path[512];     /* the newest */
};

struct snapshots {
    struct pinned_allocator allocator;
    const struct wakeup *main_wakeup; /* rung when an operator's request is answered */
    long double holdoff_s;
    struct thread writer;
    struct sigmf_writer sigmf_writer; /* the writer's own */

    struct monitor monitor; /* guards the rest */
    struct snapshot_request *requests;
    struct dump *dump; /* NULL while the buffer is free */
    bool is_read_back, is_closed;
    uint8_t *buffer;
    size_t buffer_bytes;
    struct snapshot_report report;

    bool has_triggered;
    int64_t trigger_ns;
    uint32_t watched_segment;
    int64_t needed_from;

    bool is_asking, has_answer, is_answer_good;
    char answer[1024];
};

/* Main thread. snapshots_destroy follows snapshots_init, once no thread is left. */
void snapshots_init(struct snapshots *snapshots);
/* Does nothing if the config has no snapshots. */
int snapshots_start(struct snapshots *snapshots, const struct config *config,
                    struct pinned_allocator allocator, const struct wakeup *main_wakeup,
                    struct error *err);
/* Lets the one under way be written. On a live run it fails if that stalls. */
int snapshots_finish(struct snapshots *snapshots, bool is_live, struct error *err);
void snapshots_destroy(struct snapshots *snapshots);
struct snapshot_report snapshots_read(struct snapshots *snapshots);
/* For an operator, one at a time. The second returns 1 while the answer is awaited, then 0 with the
 * file's name or -1 with the reason. */
void snapshots_ask(struct snapshots *snapshots);
int snapshots_poll(struct snapshots *snapshots, struct error *answer);

/* Any thread. Takes the request over. */
void snapshots_request(struct snapshots *snapshots, struct snapshot_request *request);

/* Detection. Whether the holdoff has passed; if so, the next begins. */
bool snapshots_may_trigger(struct snapshots *snapshots, int64_t time_ns);
/* Says that it will ask for no sample before this one. */
void snapshots_set_needed_from(struct snapshots *snapshots, uint32_t segment, int64_t sample);

/* Dispatcher. Pinned memory that snapshots_allocate would newly take. */
size_t snapshots_growth(const struct snapshots *snapshots, size_t bytes);
/* False if pinning is refused. */
bool snapshots_allocate(struct snapshots *snapshots, size_t bytes);
bool snapshots_take_asking(struct snapshots *snapshots);
void snapshots_answer(struct snapshots *snapshots, bool is_good, const char *text);
int64_t snapshots_needed_from(struct snapshots *snapshots, uint32_t segment);
/* NULL if none waits. It stays first until it is skipped or taken. */
struct snapshot_request *snapshots_first_request(struct snapshots *snapshots);
void snapshots_skip(struct snapshots *snapshots, const char *reason);
bool snapshots_is_busy(struct snapshots *snapshots);
/* Takes over a take of the first request, and gives it the buffer. */
void snapshots_begin_dump(struct snapshots *snapshots, struct dump *dump);
/* Sleeps until something here changes. */
void snapshots_wait(struct snapshots *snapshots, int64_t timeout_ns);

/* Drain. */
void snapshots_readback_done(struct snapshots *snapshots);
