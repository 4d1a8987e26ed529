/* events.h: the sequencer's results, and the queue in which they wait for sequencer_pop. */
#pragma once

#include "base/ranges.h"
#include "base/segment.h"
#include "protocol/packet.h"

enum seq_event_kind {
    SEQ_BEGIN,
    /* A payload's place. It ends within the segment's reach_bits of the last watermark. */
    SEQ_DATA,
    SEQ_GAP,       /* the gaps of each substream come in ascending order */
    SEQ_WATERMARK, /* every bit before `bits.end` has been placed or reported as a gap */
    /* A slice marker. If a segment is running, no packet that came before the marker was placed
     * past `bits.end`. */
    SEQ_MARKER,
    SEQ_END, /* the segment's last watermark */
};

struct seq_event {
    enum seq_event_kind kind;
    unsigned substream; /* an index, for SEQ_DATA and SEQ_GAP */
    struct range bits;
    union {
        const struct segment *segment; /* SEQ_BEGIN */
        const uint8_t *payload;        /* SEQ_DATA: in the pushed packet, or in a copy of it */
        enum slice_marker marker;      /* SEQ_MARKER */
    };
    /* For SEQ_DATA: the packet's header, if it has input.header.fields, and its time, if the
     * segment has record times. */
    const uint8_t *header;
    int64_t time_ns;
};

/* A zeroed struct is an empty queue. Its owner frees `items`. */
struct events {
    struct seq_event *items;
    size_t count, taken, capacity;
};

void events_grow(struct events *events);

static inline void events_add(struct events *events, struct seq_event event)
{
    if (events->count == events->capacity)
        events_grow(events);
    events->items[events->count++] = event;
}

/* Returns the oldest event, which is valid until the next one is added, or NULL. */
static inline const struct seq_event *events_take(struct events *events)
{
    if (events->taken < events->count)
        return &events->items[events->taken++];
    events->count = events->taken = 0;
    return NULL;
}
