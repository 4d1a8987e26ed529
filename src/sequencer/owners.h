/* owners.h: on each source and destination port, a substream belongs to the first host that sends
 * its samples, until that host falls silent. Another host's context counts only while the owner has
 * sent none. Each host's context is kept, in case it becomes the owner. */
#pragma once

#include "protocol/protocol.h"

/* A zeroed struct has seen no packet. */
struct owners {
    /* A hash table. In a full neighbourhood, the claim that was used longest ago gives way. */
    struct claim {
        uint32_t substream, host; /* the host is 0 in a free slot */
        uint32_t inlet;           /* the source and the port */
        bool has_context;
        int64_t last_ns;
    } claims[8 * MAX_SUBSTREAMS];
    struct host_context {
        uint32_t substream, host;
        bool is_in_force; /* some of it has been applied to the substream */
        uint64_t used;
        struct context context;
    } contexts[2 * MAX_SUBSTREAMS];
    unsigned n_contexts;
    uint64_t uses;
    uint32_t warned_host;
};

struct ownership {
    bool is_foreign;
    bool is_handover; /* the packet's host has just taken the substream over from another */
    /* If not NULL, this must replace the substream's context before the packet is used. */
    const struct context *context;
};

/* Whether the packet's host plainly owns its substream, whose claim is then renewed. */
bool owners_renew(struct owners *owners, const struct packet *packet, int64_t timeout_ns);
/* Both take a packet that has a host. `timeout_ns` is the silence that ends a claim. */
struct ownership owners_check_data(struct owners *owners, const struct packet *packet,
                                   int64_t timeout_ns);
bool owners_accept_context(struct owners *owners, const struct protocol_ops *protocol,
                           const struct packet *packet, int64_t timeout_ns);
