/* gather.h: reads a source, and sorts its datagrams into flows. */
#pragma once

#include "capture/recording/recording.h"
#include "capture/source.h"

enum {
    MAX_FLOWS = 4096
};

struct kept_datagram {
    uint8_t *data;
    size_t bytes;
    int64_t arrival_ns;
    unsigned flow; /* index into gather_result.flows */
};

struct flow_record {
    struct flow flow;
    uint64_t datagrams, bytes;
    size_t smallest, largest;
    int64_t first_ns, last_ns;
};

struct gather_result {
    struct source source;
    /* What a live source has said of its bare samples. */
    struct recording described;
    struct piece piece;
    bool is_captured; /* the source is a pcap file or live capture, so flows have addresses */
    uint64_t datagrams;
    uint64_t unlisted;      /* datagrams of the quiet flows that gave way to others */
    struct counters unused; /* captured packets that gave no usable datagram, by cause */
    struct error problem;   /* why most of them gave none, if that has a name */
    struct flow_record flows[MAX_FLOWS]; /* in the end, busiest first */
    void *index;                         /* a search tree of them */
    unsigned n_flows;
    /* Copies of the first datagrams, in order of arrival. */
    struct kept_datagram *kept;
    size_t n_kept, kept_bytes;
    bool is_partial; /* there were more datagrams than could be kept */
};

/* Reads the config's first source. A live source is read for the config's duration (2 s by
 * default), or until `must_stop` returns true. Returns NULL on failure. Free the result with
 * gather_free. */
struct gather_result *gather_run(const struct config *config, bool (*must_stop)(void),
                                 struct error *err);
void gather_free(struct gather_result *gathered);
