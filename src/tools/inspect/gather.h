/* gather.h: reads a source, and sorts its datagrams into flows. */
#pragma once

#include "capture/source.h"

enum {
    MAX_FLOWS = 4096
};

struct kept_datagram {
    uint8_t *data;
    size_t bytes;
    int64_t arrival_ns;
    unsigned flow; /* index */
};

struct flow_record {
    struct flow flow;
    uint64_t datagrams, bytes;
    size_t smallest, largest;
    int64_t first_ns, last_ns;
};

struct gathering {
    struct source source;
    bool is_captured; /* flows have addresses */
    uint64_t datagrams;
    uint64_t unlisted;      /* of those, in flows beyond MAX_FLOWS */
    struct counters unused; /* frames that gave no datagram */
    struct flow_record flows[MAX_FLOWS];
    unsigned n_flows;
    /* The first of them, in order of arrival. */
    struct kept_datagram *kept;
    size_t n_kept, kept_bytes;
    bool is_partial; /* there were more */
};

/* A live source is read for the config's duration, or until `must_stop`. gather_free follows
 * unless the result is NULL. */
struct gathering *gather_run(const struct config *config, bool (*must_stop)(void),
                             struct error *err);
void gather_free(struct gathering *gathering);
