/* proposal.h: the settings that a flow needs beyond what the user gave and its packets say. */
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
    const struct protocol_ops *protocol; /* NULL if it is unknown */
    struct header_guess header;          /* zero unless one was worked out */
    struct proposed {
        char setting[256]; /* KEY=VALUE */
        bool is_guess;
    } items[MAX_PROPOSED];
    unsigned count;
    const struct config *config; /* with those settings; NULL if there is nothing to run */
};

/* The protocol that most of the datagrams name themselves as, or NULL. */
const struct protocol_ops *proposal_recognise(struct flow_group flow_group);
/* `filter` may be empty. proposal_free follows. */
void proposal_make(struct proposal *proposal, const struct gathering *gathering,
                   struct flow_group flow_group, const struct config_request *request,
                   const char *filter);
void proposal_free(struct proposal *proposal);
