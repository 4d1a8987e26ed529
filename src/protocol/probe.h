/* probe.h: which protocol a run reads. The config may leave several open, for the packets to
 * settle. */
#pragma once

#include "protocol/protocol.h"

#include <stdatomic.h>

enum {
    MAX_CANDIDATES = 3
};

struct protocol_probe {
    const struct protocol_ops *candidates[MAX_CANDIDATES]; /* the surest to recognise first */
    unsigned n_candidates;
    /* NULL until the sequencer has seen enough. Capture threads list datagrams unread till then. */
    const struct protocol_ops *_Atomic protocol;
};

/* What the sources are, as far as the choice depends on it. */
struct source_caps {
    bool has_packets;
    const struct protocol_ops *protocol; /* that a file of bare packets holds; or NULL */
    unsigned described;                  /* context fields that every recording gives */
};

/* Resolves input.protocol, and checks the config against it if that leaves only one. */
int protocol_probe_init(struct protocol_probe *probe, const struct config *config,
                        struct source_caps caps, struct error *err);
/* Whether the config's lanes are its sources. Needs nothing else of the config to be right. */
bool protocol_is_per_source(const struct input_config *input);
/* Whether the config suits this protocol. */
int protocol_check_config(const struct protocol_ops *protocol, const struct config *config,
                          unsigned described, struct error *err);

/* The protocol, or while that is open the last candidate: what is sent, and what unknown packets
 * are judged by. */
static inline const struct protocol_ops *protocol_probe_current(const struct protocol_probe *probe)
{
    const struct protocol_ops *protocol = atomic_load(&probe->protocol);
    return protocol ? protocol : probe->candidates[probe->n_candidates - 1];
}
