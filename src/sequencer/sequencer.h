/* sequencer.h: decides where each packet's samples belong, what is lost, and where segments end.
 *
 * A substream is the packets that share one counter. A position is a number of bits from the start
 * of the segment, within one substream. The watermark is the position before which every bit of
 * every substream has been placed or reported missing.
 *
 * The decisions depend only on the packets and their order: the sequencer reads no clock, and
 * asking for the watermark more or less often changes nothing. One thread at a time may use it.
 * docs/loss-and-time.md gives the rules, and state.h describes the implementation. */
#pragma once

#include "base/counters.h"
#include "base/ranges.h"
#include "base/segment.h"
#include "protocol/probe.h"

struct sequencer;

/* Receives the sequencer's results. The callbacks may call sequencer_watermark and
 * sequencer_counters. */
struct sequencer_sink {
    void *user;
    void (*begin)(void *user, const struct segment *segment);
    /* `payload` points into the pushed packet, or into a copy that is valid only during the
     * call. */
    void (*place)(void *user, unsigned substream, int64_t position, const uint8_t *payload,
                  uint32_t bits);
    /* Reports a gap. The gaps of each substream come in ascending order. */
    void (*missing)(void *user, unsigned substream, struct range bits);
    /* Ends the segment at `position`. Every bit before it has been placed or reported missing. */
    void (*end)(void *user, int64_t position);
    /* Reports a slice marker. If a segment is running, no packet that came before the marker was
     * placed past `position`. */
    void (*marker)(void *user, enum slice_marker marker, int64_t position);
};

struct sequencer_setup {
    const struct config *config;  /* must outlive the sequencer */
    struct protocol_probe *probe; /* the sequencer chooses the protocol if it is not yet known */
    unsigned n_sources;
    bool is_live;           /* silence ends a segment, and the caller enforces --duration */
    bool has_arrival_times; /* the packets' arrival_ns are real times */
    struct sequencer_sink sink;
};

struct sequencer *sequencer_create(const struct sequencer_setup *setup);
/* Accepts NULL. */
void sequencer_destroy(struct sequencer *sequencer);

/* Takes the next packet, in order of arrival. */
void sequencer_push(struct sequencer *sequencer, const struct packet *packet);
/* Promises that every packet that arrived before this time has been pushed. On a live source, this
 * ends the segment once the silence exceeds input.max_gap. */
void sequencer_advance_time(struct sequencer *sequencer, int64_t published_until_ns);
/* Call at the end of the input. Places or drops every held packet, and ends the segment. */
void sequencer_finish(struct sequencer *sequencer);

/* Returns the watermark, after reporting any gaps that are no longer waited for. */
int64_t sequencer_watermark(struct sequencer *sequencer);
struct counters sequencer_counters(const struct sequencer *sequencer);
/* Whether the sequencer takes no more packets, because --duration is reached or it has failed. */
bool sequencer_is_done(const struct sequencer *sequencer);
/* Returns why the input could not be understood, or NULL if there was no error. */
const struct error *sequencer_error(const struct sequencer *sequencer);
/* Seconds by which the running segment's time is ahead of the packets' arrival, or NaN. */
double sequencer_clock_offset_s(const struct sequencer *sequencer);
/* Switches to a reloaded config, whose input.* keys must be unchanged. */
void sequencer_reconfigure(struct sequencer *sequencer, const struct config *config);
