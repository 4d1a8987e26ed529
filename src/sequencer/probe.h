/* probe.h: detects the protocol, and parses the datagrams that capture threads could not. While the
 * probe is open, each datagram is a vote for the first candidate protocol that recognises it, and
 * is held until one is chosen. The probe opens again after each silence, since the next sender may
 * be of another kind. */
#pragma once

#include "sequencer/held.h"
#include "sequencer/setup.h"

struct probe {
    const struct sequencer_setup *setup;
    struct counters *counters;
    unsigned chosen; /* as in struct protocol_probe */
    bool is_open;
    bool is_releasing; /* the held datagrams are being parsed */
    struct held_queue queue;
    unsigned votes[MAX_CANDIDATES]; /* datagrams that each candidate protocol recognised */
    int64_t last_arrival_ns;        /* of the latest datagram that was held */

    /* What is left of the datagram that probe_next is splitting into packets. */
    bool is_parsing, has_parsed;
    struct packet datagram;
    struct held *copy; /* that holds it, or NULL */
    struct parser parser;
};

/* What a choice must go by. */
struct probe_context {
    const struct config *config;
    bool has_run; /* a segment has begun, so a protocol that the config does not suit is no error */
    struct error *err;
};

void probe_open(struct probe *probe, const struct sequencer_setup *setup, struct counters *counters,
                struct held_pool *pool);
void probe_close(struct probe *probe);

/* Whether the packet must go through probe_add. `is_silent` says that nothing has been placed for
 * longer than input.max_gap. */
bool probe_wants(struct probe *probe, const struct packet *packet, bool is_silent);
/* Takes a packet, whose payload must stay valid until probe_next returns false. Like the next
 * function, returns 0 or -1. */
int probe_add(struct probe *probe, const struct packet *packet,
              const struct probe_context *context);
/* Call when no datagram has come for a while, or `is_final` at the end. Chooses the protocol if the
 * held datagrams are enough. */
int probe_settle(struct probe *probe, bool is_final, const struct probe_context *context);
/* Sets `packet` to the next parsed packet, whose payload is valid until the next call, and returns
 * whether there was one. */
bool probe_next(struct probe *probe, struct packet *packet);

/* Whether the packet was parsed by the chosen protocol, and no other is being considered. */
static inline bool probe_is_settled(const struct probe *probe, const struct packet *packet)
{
    return !probe->is_open && packet->parsed_by == probe->chosen;
}

/* Returns the protocol, or NULL if none has been chosen. */
static inline const struct protocol_ops *probe_protocol(const struct probe *probe)
{
    return probe->chosen ? probe->setup->probe->candidates[probe->chosen - 1] : NULL;
}
