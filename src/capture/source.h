/* source.h: where datagrams or samples come from. A source is one file and one line in source.c. */
#pragma once

#include "capture/markers.h"
#include "capture/reader.h"

struct source {
    const struct source_ops *ops;
    const char *name;
    const struct config *config;
    struct reader reader; /* of a file or standard input */
    struct source_caps caps;
    struct markers markers;
    const struct recording *recording; /* or NULL */
    void *state;
    void *user; /* of a source that stands in for another */
};

struct source_ops {
    /* Live sources go by their scheme. Files have none, and go by `recognises`. */
    const char *scheme;
    bool (*recognises)(struct source *source);
    bool has_packets, has_arrivals;

    /* What can be checked without opening a socket. It may add to the offer. */
    int (*check)(struct source *source, struct error *err);
    int (*open)(struct source *source, struct error *err);
    /* Capture thread. Takes in a little. Returns 1 while there is more, 0 at the end, or -1. */
    int (*receive)(struct source *source, struct block_writer *block_writer, struct error *err);
    /* Also after a failed open. */
    void (*close)(struct source *source);
};

extern const struct source_ops source_udp, source_pcap_live, source_pcap_file, source_packet_file,
    source_recording;

/* Finds out what kind of source `name` is, reading the start of a file to do so, and checks it.
 * source_close follows whether or not this succeeds. */
int source_identify(struct source *source, const char *name, const struct config *config,
                    struct error *err);
void source_close(struct source *source);

/* Several files would have to skip in step. */
static inline bool source_may_seek(const struct source *source)
{
    return source->config->input.seek && source->config->input.sources.count == 1;
}

static inline bool source_is_live(const struct source *source)
{
    return source->ops->scheme != NULL;
}
