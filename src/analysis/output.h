/* output.h: an output as the dispatcher sees it: its resources, its gate, and the rows that it is
 * making in the running segment. From the moment it is attached until it has ended, only the
 * dispatcher thread may call these, unless they say otherwise. */
#pragma once

#include "analysis/gate.h"
#include "analysis/resources.h"
#include "analysis/row_notes.h"

struct analysis_output {
    struct resources resources;
    struct gate gate;
    const struct row_desc *row_desc; /* NULL while it makes no rows */
    struct reduction reduction;      /* what all batches of the segment have in common */
    int64_t *carried_notes;          /* of the unfinished row */
    bool has_rows;                   /* in this segment */
    struct counters counted_before;  /* the run's, before its first frame */

    atomic_bool must_stop;
    /* Once the dispatcher has let go of it: one more than the number of jobs that may use it. */
    _Atomic uint64_t ended;
};

/* Any thread, for this group. */
struct analysis_output *analysis_output_create(const struct config *config,
                                               const struct output_config *output,
                                               struct writer *writer);
void analysis_output_destroy(struct analysis_output *output, struct transforms *transforms);
/* As resources_fit. */
int analysis_outputs_fit(struct analysis_output *const *outputs, unsigned count,
                         const struct fitting *fitting, struct error *err);
/* Asks the dispatcher to finish the rows and let go. */
void analysis_output_stop(struct analysis_output *output);
bool analysis_output_has_ended(const struct analysis_output *output, uint64_t jobs_done);

/* Returns the first sample of the input that its next frame, or its tuner's, needs. */
int64_t analysis_output_cursor(const struct analysis_output *output);
/* Returns the sample of the input at whose time its next frame begins. */
int64_t analysis_output_next_sample(const struct analysis_output *output);
/* Returns the transform with which it reads the sample ring. */
const struct transform *analysis_output_reader(const struct analysis_output *output);
/* Whether its tuned samples are the same as those of an output that is about to be detached. The
 * second function then takes those over. */
bool analysis_output_may_continue(const struct analysis_output *output,
                                  const struct analysis_output *earlier);
void analysis_output_continue(struct analysis_output *output, struct analysis_output *earlier);
/* Lets its tuner take a last frame that is not complete. Returns false if it is not tuned. */
bool analysis_output_end_tuner(struct analysis_output *output);
/* `earlier` is the output whose writer it takes over, or NULL. */
void analysis_output_attach(struct analysis_output *output, const struct analysis_output *earlier,
                            const struct counters *counted);
/* Begins the rows of the segment that it was fitted to, under this number and for this reason.
 * Their sample 0 is the first frame from sample `base` on, and the first row begins at or after
 * `from`. Both count the input's samples, of which the ring has none before `oldest`. */
void analysis_output_begin(struct analysis_output *output, uint32_t number, const char *reason,
                           int64_t base, int64_t from, int64_t oldest);
/* Notes the run's counters, unless it has taken a frame. */
void analysis_output_note_counters(struct analysis_output *output, const struct counters *counted);
/* Lets the time pass up to `sample`, if it can make no rows in this segment. */
void analysis_output_pass(struct analysis_output *output, int64_t sample);
/* Turns the frames on from sample `from`, or off. */
void analysis_output_enable(struct analysis_output *output, bool is_on, int64_t from);
void analysis_output_limit(struct analysis_output *output, struct range samples);
/* Takes `n_frames`, and returns the work that makes their rows, but for where those go. */
struct reduction analysis_output_take(struct analysis_output *output, uint32_t n_frames,
                                      bool is_last);
/* Fills `notes` with row_notes_count numbers for each part of that work. */
void analysis_output_note_rows(struct analysis_output *output, const struct packet_log *log,
                               const struct reduction *work, int64_t *notes);
/* Lets `start` and `duration` judge the triggered records that begin before `watermark`. */
void analysis_output_date_records(struct analysis_output *output, const struct packet_log *log,
                                  int64_t watermark);
/* Leaves out the rows that have any of the next `n_frames`, and counts them as dropped. */
void analysis_output_skip(struct analysis_output *output, int64_t n_frames);
/* Completes a chunk that has its rows, if any. It has no row description if it need not be sent. */
void analysis_output_label(struct analysis_output *output, struct chunk *chunk);
void analysis_output_end(struct analysis_output *output, uint64_t jobs_issued);
