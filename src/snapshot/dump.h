/* dump.h: snapshot requests and dumps. A snapshot is a recording of the raw samples around a
 * trigger. A dump is one snapshot's packed samples, copied from the engine's sample ring to host
 * memory. */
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
    struct range samples; /* the samples wanted, counted in that segment */
    bool is_manual;       /* made by an operator, who is waiting for the result */
    size_t n_events;
    struct event events[MAX_ANNOTATIONS];
};

/* A dump owns its request, its gaps and a reference to its row description. */
struct dump {
    struct snapshot_request *request;
    const struct row_desc *row_desc;
    struct sample_layout layout;
    int64_t first_sample; /* position in the sample ring */
    uint64_t first_byte;
    size_t substream_bytes;
    uint8_t *substreams;                /* [substream][substream_bytes] */
    size_t buffer_bytes;                /* size of the pinned buffer at `substreams` */
    struct ranges gaps[MAX_SUBSTREAMS]; /* lost samples, counted from the dump's first */
};

static inline int64_t dump_samples(const struct dump *dump)
{
    return dump->request->samples.end - dump->request->samples.begin;
}

/* Returns the samples that a snapshot triggered at sample `trigger` should hold. */
struct range snapshot_range(const struct config *config, const struct segment *segment,
                            int64_t trigger);
/* These two take samples as the rows count them. A request counts those of the input. */
struct snapshot_request *snapshot_request_new(const struct row_desc *row_desc, int64_t trigger);
/* Adds the event as an annotation, unless it lies outside the request's samples or the list is
 * full. */
void snapshot_request_annotate(struct snapshot_request *request, const struct row_desc *row_desc,
                               struct event event);
/* Accepts NULL. */
void dump_free(struct dump *dump);
