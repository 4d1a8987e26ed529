/* proposal.h: a proposal is the list of settings that are needed to receive a flow, beyond those
 * that the user gave and those that the packets state. */
#pragma once

#include "tools/inspect/gather.h"
#include "tools/inspect/header.h"

enum {
    MAX_PROPOSED = 20
};

/* The datagrams of a flow, or of several that belong together. */
struct flow_group {
    const struct kept_datagram **items;
    size_t count;
};

struct proposal {
    const struct protocol_ops *protocol; /* NULL if the protocol is unknown */
    struct header_guess header;          /* zero unless the header's layout was inferred */
    struct proposed {
        char setting[256]; /* KEY=VALUE */
        bool is_guess;
    } items[MAX_PROPOSED];
    unsigned count;
    /* The user's config with these settings applied, or NULL if the flow cannot be received. */
    const struct config *config;
};

/* Returns the protocol whose length fields match more than half of the datagrams, or NULL. */
const struct protocol_ops *proposal_detect_protocol(struct flow_group flow_group);
/* Makes the proposal for a flow group. `filter` is a pcap filter that selects the flow, and may be
 * empty. Call proposal_free afterwards. */
void proposal_make(struct proposal *proposal, const struct gather_result *gathered,
                   struct flow_group flow_group, const struct config_request *request,
                   const char *filter);
void proposal_free(struct proposal *proposal);
