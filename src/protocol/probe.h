/* probe.h: which protocol the input has. The config may allow several candidates, and the sequencer
 * then chooses among them from the first datagrams. */
#pragma once

#include "protocol/protocol.h"

#include <stdatomic.h>

enum {
    MAX_CANDIDATES = 3
};

struct protocol_probe {
    /* The most reliably recognised first. One more may follow, which only a source can choose. */
    const struct protocol_ops *candidates[MAX_CANDIDATES + 1];
    unsigned n_candidates;
    /* One more than the index of the chosen candidate. While it is 0, capture threads pass
     * datagrams on unparsed. */
    atomic_uint chosen;
    atomic_uint
        told; /* 1 for samples and 2 for packets, once protocol_probe_tell has been called */
};

/* The properties of the sources that limit the choice of protocol. */
struct source_caps {
    bool has_packets;
    const struct protocol_ops *protocol; /* of a file of bare packets; else NULL */
    unsigned described;                  /* context fields that every recording gives */
    bool may_be_samples; /* whether it has packets shows only once it is connected */
};

/* Lists the candidates for input.protocol, and checks the config against them unless the protocol
 * is still to be detected ("auto"). Returns 0 or -1. */
int protocol_probe_init(struct protocol_probe *probe, const struct config *config,
                        struct source_caps caps, struct error *err);
/* Any thread. Says what a source with `may_be_samples` has, before it lists any of it. Returns
 * false if one has said otherwise before. */
bool protocol_probe_tell(struct protocol_probe *probe, bool has_packets);
/* Whether each source is one substream. It may be called before the config has been validated. */
bool protocol_is_per_source(const struct input_config *input);
/* Whether input.protocol allows packets with no header, which only their order places. */
bool protocol_may_be_headerless(const struct input_config *input);
/* Returns 0 if the config suits this protocol, else -1. `described` is as in struct source_caps. */
int protocol_check_config(const struct protocol_ops *protocol, const struct config *config,
                          unsigned described, struct error *err);

/* Returns the protocol, or the last candidate if none is chosen yet. That default is the protocol
 * that is sent, and the one that gives unrecognised datagrams their drop cause. */
static inline const struct protocol_ops *protocol_probe_current(const struct protocol_probe *probe)
{
    unsigned chosen = atomic_load(&probe->chosen);
    return probe->candidates[(chosen ? chosen : probe->n_candidates) - 1];
}
