/* sequencer.h: decides where each packet's samples belong, what is lost, and where segments end.
 *
 * Its verdicts depend on the order of the packets alone: it has no clock, and how often it is
 * asked what is settled changes nothing. One thread at a time. docs/loss-and-time.md gives the
 * rules. */
#pragma once

#include "base/counters.h"
#include "base/ranges.h"
#include "base/segment.h"
#include "protocol/probe.h"

struct sequencer;

/* Positions are bits from the start of the segment. The callbacks may call sequencer_watermark and
 * sequencer_counters. */
struct sequencer_sink {
    void *user;
    void (*begin)(void *user, const struct segment *segment);
    /* `payload` is the packet's own, or a copy that lasts only for the call. */
    void (*place)(void *user, unsigned substream, int64_t position, const uint8_t *payload,
                  uint32_t bits);
    /* In ascending order for each lane. */
    void (*missing)(void *user, unsigned substream, struct range bits);
    /* Everything before `position` is settled, and nothing follows. */
    void (*end)(void *user, int64_t position);
    /* No packet before the mark was placed past `position`, if a segment is running. */
    void (*marker)(void *user, enum slice_marker marker, int64_t position);
};

struct sequencer_setup {
    const struct config *config;  /* must outlive the sequencer */
    struct protocol_probe *probe; /* settled here, if it is open */
    unsigned n_sources;
    bool is_live;      /* silence ends a segment, and --duration is not ours to enforce */
    bool has_arrivals; /* arrival times are real */
    struct sequencer_sink sink;
};

struct sequencer *sequencer_create(const struct sequencer_setup *setup);
/* Accepts NULL. */
void sequencer_destroy(struct sequencer *sequencer);

/* Packets in order of arrival. */
void sequencer_push(struct sequencer *sequencer, const struct packet *packet);
/* Says that nothing more will arrive from before this time. */
void sequencer_pass_time(struct sequencer *sequencer, int64_t published_until_ns);
/* The input has ended: every held packet gets its verdict, and the segment its end. */
void sequencer_finish(struct sequencer *sequencer);

/* In every lane, each bit before this position is placed or reported missing. */
int64_t sequencer_watermark(struct sequencer *sequencer);
struct counters sequencer_counters(const struct sequencer *sequencer);
/* It takes no more packets, because --duration is reached or because of an error. */
bool sequencer_is_done(const struct sequencer *sequencer);
/* NULL unless the input could not be understood. */
const struct error *sequencer_error(const struct sequencer *sequencer);
/* Seconds by which the running segment's time is ahead of the packets' arrival, or NaN. */
double sequencer_clock_offset_s(const struct sequencer *sequencer);
/* Follows a reload, which leaves input.* as it was. */
void sequencer_reconfigure(struct sequencer *sequencer, const struct config *config);
