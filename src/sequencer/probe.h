/* probe.h: detects the protocol, and parses the datagrams that arrived before it was known. Each
 * datagram is a vote for the first candidate protocol that recognises it, and is held until the
 * protocol is chosen. */
#pragma once

#include "sequencer/held.h"
#include "sequencer/setup.h"

struct probe {
    const struct sequencer_setup *setup;
    struct counters *counters;
    const struct protocol_ops *protocol; /* NULL until it is known */
    struct held_queue queue;
    unsigned votes[MAX_CANDIDATES]; /* datagrams that each candidate protocol recognised */
    int64_t last_arrival_ns;        /* of the latest datagram that was held */

    /* The datagram that probe_next is splitting into packets, or NULL, and its copy if it has
     * one. */
    const struct packet *datagram;
    struct held *copy;
    size_t parsed_bytes;
    struct parser parser;
    uint32_t lost_before; /* to be reported with the next data packet */
};

void probe_open(struct probe *probe, const struct sequencer_setup *setup, struct counters *counters,
                struct held_pool *pool);
void probe_close(struct probe *probe);
/* Takes an unparsed datagram, or metadata that came before the protocol was known. It must stay
 * valid until probe_next returns false. Returns 0 or -1. */
int probe_add(struct probe *probe, const struct packet *packet, const struct config *config,
              struct error *err);
/* Chooses the protocol from the held datagrams. Returns 0 or -1. */
int probe_choose(struct probe *probe, const struct config *config, struct error *err);
/* Sets `packet` to the next parsed packet, which is valid until the next call, and returns whether
 * there was one. */
bool probe_next(struct probe *probe, struct packet *packet);
