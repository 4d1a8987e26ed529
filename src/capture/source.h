/* source.h: the interface of an input source, which delivers datagrams or samples. Each kind of
 * source is one .c file and one entry in a table in source.c. */
#pragma once

#include "capture/markers.h"
#include "capture/reader.h"

struct source {
    const struct source_ops *ops;
    const char *name;
    const struct config *config;
    struct reader reader; /* of a file or standard input */
    struct source_caps caps;
    bool reads_all;        /* the other sources too, as files that follow it */
    off_t total_bytes;     /* of all that it reads, if those are regular files */
    bool is_one_segment;   /* it is known never to retune or break off */
    unsigned n_substreams; /* if it lists its channels apart */
    /* The config of a reload, until a source with `check_reload` takes the reference. */
    const struct config *_Atomic reloaded;
    struct markers markers;
    const struct recording *recording; /* or NULL */
    void *state;
    void *user; /* for a substitute source; see capture_identify */
};

struct source_ops {
    /* A live source is selected by its URL scheme. File sources have a NULL scheme, and are
     * selected by `recognises`. */
    const char *scheme;
    bool (*recognises)(struct source *source);
    /* Whether the input is packets rather than bare samples, and whether it has real arrival
     * times. */
    bool has_packets, has_arrival_times;
    bool is_stream; /* it is live, but can be made to wait, and its bytes arrive when they are read
                     */

    /* Checks what can be checked without opening a socket. May add to the source's `caps`. */
    int (*check)(struct source *source, struct error *err);
    /* Only for a source that a reload changes. It runs beside `receive`. */
    int (*check_reload)(const struct source *source, const struct config *config,
                        struct error *err);
    int (*open)(struct source *source, struct error *err);
    /* Reads a small amount of input into `block_writer`. Returns 1 while there is more, 0 at the
     * end, or -1 on error. Capture thread only. */
    int (*receive)(struct source *source, struct block_writer *block_writer, struct error *err);
    /* Also called after a failed open. */
    void (*close)(struct source *source);
};

extern const struct source_ops source_udp, source_pcap_live, source_tcp, source_rtl_tcp,
    source_soapy, source_pcap_file, source_packet_file, source_recording;

/* Finds out what kind of source `name` is, reading the start of a file to do so, and checks it.
 * Call source_close afterwards, even on failure. */
int source_identify(struct source *source, const char *name, const struct config *config,
                    struct error *err);
/* Does the same for a source whose `name`, `config` and `reader` are set. */
int source_recognise(struct source *source, struct error *err);
void source_close(struct source *source);

/* Returns input.readers, or else the source's share of the processors, up to `most`. */
unsigned source_count_readers(const struct source *source, unsigned most);
/* Lets several threads read the source's file, if it is a regular one. */
int source_start_readers(struct source *source, struct error *err);

/* Only a single source may seek, because several files would have to skip in step. */
static inline bool source_may_seek(const struct source *source)
{
    return source->config->input.seek && source->config->input.sources.count == 1;
}

static inline bool source_is_live(const struct source *source)
{
    return source->ops->scheme != NULL;
}
