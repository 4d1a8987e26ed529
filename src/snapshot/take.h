/* take.h: a snapshot as it is asked for, and as it has come out of the timeline. */
#pragma once

#include "base/ranges.h"
#include "engine/sample.h"
#include "output/event.h"
#include "output/series.h"

enum {
    MOST_ANNOTATIONS = 256
};

struct snapshot_request {
    struct snapshot_request *next;
    uint32_t segment;
    int64_t trigger;      /* a sample of that segment */
    struct range samples; /* likewise */
    bool is_asked;        /* by an operator, who awaits the answer */
    size_t n_events;
    struct event events[MOST_ANNOTATIONS];
};

/* It owns the request, a reference to the series, and the gaps. */
struct take {
    struct snapshot_request *request;
    const struct series *series;
    struct sample_layout layout;
    int64_t first_sample; /* of the timeline */
    uint64_t first_byte;
    size_t lane_bytes;
    uint8_t *lanes;                /* [lane][lane_bytes] */
    size_t buffer_bytes;           /* of the pinned memory at `lanes` */
    struct ranges gaps[MAX_LANES]; /* in samples from the first */
};

static inline int64_t take_samples(const struct take *take)
{
    return take->request->samples.end - take->request->samples.begin;
}

/* The samples that a snapshot at this one wants. */
struct range snapshot_reach(const struct config *config, const struct segment *segment,
                            int64_t trigger);
struct snapshot_request *snapshot_request_new(const struct series *series, int64_t trigger);
/* Does nothing for an event outside its samples. */
void snapshot_request_annotate(struct snapshot_request *request, const struct event *event);
/* Accepts NULL. */
void take_free(struct take *take);
