/* snapshots.h: the queue of snapshot requests, and the one buffer that their samples pass through.
 *
 * The detector and the main thread make requests. The dispatcher starts a readback of the samples
 * into the buffer, the drain thread reports when it is done, and the snapshot writer thread writes
 * the files. So a slow disk holds up only the next snapshot. */
#pragma once

#include "base/wakeup.h"
#include "output/queue.h"
#include "snapshot/sigmf_writer.h"

struct snapshot_report {
    uint64_t written, skipped, errors;
    struct error error; /* the latest error */
    char path[512];     /* the newest snapshot's metadata file */
};

struct snapshots {
    struct pinned_allocator allocator;
    const struct wakeup *main_wakeup; /* signalled when an operator's request is answered */
    long double holdoff_s;
    struct thread writer;
    struct sigmf_writer sigmf_writer; /* writer thread only */

    struct monitor monitor; /* guards the rest */
    struct snapshot_request *requests;
    struct dump *dump; /* NULL while the buffer is free */
    bool is_read_back, is_closed;
    uint8_t *buffer;
    size_t buffer_bytes;
    struct snapshot_report report;

    bool has_triggered;
    int64_t trigger_ns;
    uint32_t needed_segment;
    int64_t needed_from;

    /* The state of an operator's request. The answer is a file name or an error message. */
    bool has_manual_request, has_answer, is_answer_ok;
    char answer[1024];
};

/* Main thread only, for this group. Call snapshots_destroy once all other threads have ended. */
void snapshots_init(struct snapshots *snapshots);
/* Starts the writer thread, unless the config has no snapshot.path. */
int snapshots_start(struct snapshots *snapshots, const struct config *config,
                    struct pinned_allocator allocator, const struct wakeup *main_wakeup,
                    struct error *err);
/* Waits until the snapshot in progress is written. On a live run it fails after 60 s. */
int snapshots_finish(struct snapshots *snapshots, bool is_live, struct error *err);
void snapshots_destroy(struct snapshots *snapshots);
struct snapshot_report snapshots_read(struct snapshots *snapshots);
/* snapshots_request_manual requests a snapshot for an operator, one at a time. snapshots_poll
 * returns 1 while it is pending, then 0 with the file's name in `answer`, or -1 with the reason. */
void snapshots_request_manual(struct snapshots *snapshots);
int snapshots_poll(struct snapshots *snapshots, struct error *answer);

/* Any thread. Queues the request, and takes ownership of it. */
void snapshots_request(struct snapshots *snapshots, struct snapshot_request *request);

/* Detector thread only, for this group. Returns whether snapshot.holdoff has passed since the last
 * trigger, and if so starts a new holdoff. */
bool snapshots_may_trigger(struct snapshots *snapshots, int64_t time_ns);
/* Promises that the detector will request no sample of `segment` before `sample`. */
void snapshots_set_needed_from(struct snapshots *snapshots, uint32_t segment, int64_t sample);

/* Dispatcher thread only, for this group. Returns the bytes of new pinned memory that
 * snapshots_allocate would take. */
size_t snapshots_growth(const struct snapshots *snapshots, size_t bytes);
/* Ensures a buffer of at least `bytes`. Returns false if pinning fails. */
bool snapshots_allocate(struct snapshots *snapshots, size_t bytes);
/* Returns whether snapshots_request_manual has been called since the last call. */
bool snapshots_take_manual_request(struct snapshots *snapshots);
/* Sets the result for snapshots_poll, and wakes the main thread. The writer thread calls this
 * too. */
void snapshots_set_result(struct snapshots *snapshots, bool is_ok, const char *text);
int64_t snapshots_needed_from(struct snapshots *snapshots, uint32_t segment);
/* Returns the oldest request, or NULL. It stays queued until snapshots_skip or
 * snapshots_begin_dump. */
struct snapshot_request *snapshots_first_request(struct snapshots *snapshots);
void snapshots_skip(struct snapshots *snapshots, const char *reason);
bool snapshots_is_busy(struct snapshots *snapshots);
/* Dequeues the oldest request, takes ownership of `dump`, which was made for it, and points `dump`
 * at the buffer. */
void snapshots_begin_dump(struct snapshots *snapshots, struct dump *dump);
/* Sleeps until the shared state changes or the timeout passes. */
void snapshots_wait(struct snapshots *snapshots, int64_t timeout_ns);

/* Drain thread only. Reports that the dump's samples are in the buffer. */
void snapshots_readback_done(struct snapshots *snapshots);
