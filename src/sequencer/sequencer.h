/* sequencer.h: decides where each packet's samples belong, what is lost, and where segments end.
 *
 * A substream is the packets that share one counter. A position is a number of bits from the start
 * of the segment, within one substream. The watermark is the position before which every bit of
 * every substream has been placed or reported missing.
 *
 * The decisions depend only on the packets and their order: the sequencer reads no clock, and
 * asking for the watermark more or less often changes nothing. It calls nothing above it: after
 * each of the four requests below, the caller takes the results with sequencer_pop until there are
 * no more. One thread at a time may use it. docs/loss-and-time.md gives the rules, and
 * docs/architecture.md the parts. */
#pragma once

#include "base/counters.h"
#include "sequencer/events.h"
#include "sequencer/setup.h"

struct sequencer;

struct sequencer *sequencer_create(const struct sequencer_setup *setup);
/* Accepts NULL. */
void sequencer_destroy(struct sequencer *sequencer);

/* Takes the next packet, in order of arrival. Its payload must stay valid until sequencer_pop
 * returns NULL. */
void sequencer_push(struct sequencer *sequencer, const struct packet *packet);
/* Promises that every packet that arrived before this time has been pushed. On a live source, this
 * ends the segment once the silence exceeds input.max_gap. */
void sequencer_advance_time(struct sequencer *sequencer, int64_t published_until_ns);
/* Stops waiting for more first packets, lost ones and lagging signals, so that the watermark is at
 * the present. */
void sequencer_catch_up(struct sequencer *sequencer);
/* Asks for the gaps that are no longer waited for, and the watermark, if a segment is running. */
void sequencer_report_watermark(struct sequencer *sequencer);
/* Call at the end of the input. Places or drops every held packet, and ends the segment. */
void sequencer_finish(struct sequencer *sequencer);
/* Returns the next result, or NULL. It is valid, with all that it points to, until the next call.
 */
const struct seq_event *sequencer_pop(struct sequencer *sequencer);

struct counters sequencer_counters(const struct sequencer *sequencer);
/* Whether the sequencer takes no more packets, because --duration is reached or it has failed. */
bool sequencer_is_done(const struct sequencer *sequencer);
/* Returns why the input could not be understood, or NULL if there was no error. */
const struct error *sequencer_error(const struct sequencer *sequencer);
/* Seconds by which the running segment's time is ahead of the packets' arrival, or NaN. */
double sequencer_clock_offset_s(const struct sequencer *sequencer);
/* Sets what makes UTC of an arrival time. It is 0 until then. */
void sequencer_set_utc_offset(struct sequencer *sequencer, int64_t offset_ns);

struct seq_progress {
    bool is_silent;     /* no segment is running */
    bool has_all;       /* every signal of the running segment is sending */
    int64_t samples;    /* of one signal, placed or missing, up to the furthest packet */
    int64_t arrival_ns; /* of that packet */
};

struct seq_progress sequencer_progress(const struct sequencer *sequencer);
/* Gives a copy of the running segment the frequencies and inversions that it has under `config`. */
void sequencer_tune(struct sequencer *sequencer, const struct config *config,
                    struct segment *segment);
/* Switches to a reloaded config. Of the input.* keys, only those two may have changed. */
void sequencer_reconfigure(struct sequencer *sequencer, const struct config *config);
