/* dump.h: a snapshot as it is asked for, and as it has come out of the timeline. */
#pragma once

#include "base/ranges.h"
#include "engine/sample.h"
#include "output/event.h"
#include "output/row_desc.h"

enum {
    MAX_ANNOTATIONS = 256
};

struct snapshot_request {
    struct snapshot_request *next;
    uint32_t segment;
    int64_t trigger;      /* a sample of that segment */
    struct range samples; /* likewise */
    bool is_asked;        /* by an operator, who awaits the answer */
    size_t n_events;
    struct event events[MAX_ANNOTATIONS];
};

/* It owns the request, a reference to the series, and the gaps. */
struct dump {
    struct snapshot_request *request;
    const struct row_desc *row_desc;
    struct sample_layout layout;
    int64_t first_sample; /* of the timeline */
    uint64_t first_byte;
    size_t substream_bytes;
    uint8_t *substreams;                /* [lane][substream_bytes] */
    size_t buffer_bytes;                /* of the pinned memory at `lanes` */
    struct ranges gaps[MAX_SUBSTREAMS]; /* in samples from the first */
};

static inline int64_t dump_samples(const struct dump *dump)
{
    return dump->request->samples.end - dump->request->samples.begin;
}

/* The samples that a snapshot at this one wants. */
struct range snapshot_range(const struct config *config, const struct segment *segment,
                            int64_t trigger);
struct snapshot_request *snapshot_request_new(const struct row_desc *row_desc, int64_t trigger);
/* Does nothing for an event outside its samples. */
void snapshot_request_annotate(struct snapshot_request *request, const struct event *event);
/* Accepts NULL. */
void dump_free(struct dump *dump);
