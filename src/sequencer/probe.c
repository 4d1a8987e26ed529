/* Detects the protocol. Each datagram is a vote for the first candidate protocol that recognises
 * it, and is held until the protocol is chosen. */
#include "sequencer/state.h"

#include "sequencer/estimate.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Once this many datagrams are held, an unrecognised one ends the probe. With no votes, the
     * last candidate wins, which has no header. */
    HEADERLESS_PACKETS = 16,
    /* Counts at most this far apart are taken to come from one sequence. */
    NEAR_COUNTS = 1024,
    /* A recognised datagram was a false match if this many unrecognised ones follow it in its
     * flow. */
    FALSE_MATCH_PACKETS = 16,
};

static struct packet parse_first(const struct sequencer *seq, const struct protocol_ops *protocol,
                                 const struct packet *unparsed)
{
    struct parser parser = {seq->input, unparsed->substream, unparsed->count};
    struct packet packet = {0};
    protocol->parse(&parser, unparsed->payload, unparsed->bits / 8, &packet);
    return packet;
}

/* Whether the datagram looks like this protocol: by its length if headers give one, else by a count
 * close to that of the previous datagram from its source. */
static bool recognises(const struct sequencer *seq, const struct protocol_ops *protocol,
                       const struct packet *unparsed)
{
    if (protocol->measure || protocol->counting(seq->input).local)
        return protocol_is_whole_packets(protocol, unparsed->payload, unparsed->bits / 8);
    struct packet packet = parse_first(seq, protocol, unparsed), last = {.kind = PACKET_DROP};
    HELD_FOREACH (held, &seq->unparsed)
        if (held->packet.substream == unparsed->substream)
            last = parse_first(seq, protocol, &held->packet);
    return packet.kind == PACKET_DATA && last.kind == PACKET_DATA && packet.count >> 48 == 0 &&
           packet.count != last.count &&
           packet.count - last.count + NEAR_COUNTS <= 2 * (uint64_t)NEAR_COUNTS;
}

static void parse_and_push(struct sequencer *seq, const struct protocol_ops *protocol,
                           const struct packet *unparsed)
{
    struct parser parser = {seq->input, unparsed->substream, unparsed->count,
                            seq->last_packet_bytes};
    size_t bytes = unparsed->bits / 8, at = 0;
    seq->unparsed_loss += unparsed->lost_before;
    do {
        struct packet packet = {.arrival_ns = unparsed->arrival_ns, .flow = unparsed->flow};
        size_t length =
            protocol_split(protocol, &parser, unparsed->payload + at, bytes - at, unparsed->flow);
        protocol_read(protocol, &parser, unparsed->payload + at, length, &packet);
        if (packet.kind == PACKET_DATA) {
            packet.lost_before = seq->unparsed_loss;
            seq->unparsed_loss = 0;
        }
        seq->counters.received += at > 0;
        sequencer_push_parsed(seq, &packet);
        at += length;
    } while (at < bytes && !seq->is_done);
    seq->last_packet_bytes = parser.last_packet_bytes;
}

void probe_select(struct sequencer *seq, const struct protocol_ops *protocol)
{
    seq->protocol = protocol;
    seq->counting = protocol->counting(seq->input);
    seq->table.n_fixed_substreams = seq->counting.per_source ? seq->setup.n_sources : 0;
    seq->table.is_recording = seq->counting.local;
    atomic_store(&seq->setup.probe->protocol, protocol);
    while (seq->unparsed.count && !seq->is_done) {
        struct held *held = held_remove(&seq->unparsed, TAILQ_FIRST(&seq->unparsed.list));
        /* The only metadata so far is VITA 49 context, read ahead from a capture. */
        if (held->packet.kind == PACKET_UNPARSED)
            parse_and_push(seq, protocol, &held->packet);
        else if (protocol == &protocol_vita49)
            sequencer_push_parsed(seq, &held->packet);
        free(held);
    }
}

void probe_finish(struct sequencer *seq)
{
    const struct protocol_probe *probe = seq->setup.probe;
    unsigned best = probe->n_candidates - 1;
    for (unsigned i = 0; i < probe->n_candidates; i++)
        best = seq->votes[i] > seq->votes[best] ? i : best;
    const struct protocol_ops *protocol = probe->candidates[best];

    int rc = protocol_check_config(protocol, seq->table.config, 0, &seq->error);
    for (unsigned i = 0; i < probe->n_candidates; i++)
        if (seq->votes[i] >= AGREEING_PACKETS &&
            strcmp(probe->candidates[i]->name, protocol->name) != 0)
            rc = error_usage(
                &seq->error,
                "the input holds both %s and %s; choose with input.protocol or input.filter",
                protocol->name, probe->candidates[i]->name);
    if (rc < 0)
        sequencer_fail(seq);
    else
        probe_select(seq, protocol);
}

/* Counts an unrecognised datagram against the last held one, if they share a flow. After
 * FALSE_MATCH_PACKETS of them, drops the held one and withdraws its vote. */
static void expire_false_match(struct sequencer *seq, const struct packet *unknown)
{
    struct held *last = TAILQ_LAST(&seq->unparsed.list, held_list);
    if (!last || last->packet.kind != PACKET_UNPARSED || last->packet.flow != unknown->flow ||
        last->packet.substream != unknown->substream ||
        ++last->probation.tick < FALSE_MATCH_PACKETS)
        return;
    seq->votes[last->vote]--;
    seq->counters.dropped[DROP_FOREIGN]++;
    free(held_remove(&seq->unparsed, last));
}

void probe_add(struct sequencer *seq, const struct packet *unparsed)
{
    const struct protocol_probe *probe = seq->setup.probe;
    const struct protocol_ops *current = protocol_probe_current(probe);
    unsigned at = 0;
    while (!seq->protocol && at < probe->n_candidates &&
           !recognises(seq, probe->candidates[at], unparsed))
        at++;
    /* Do not hold the datagram if the protocol is known, or if no candidate could use it. */
    if (seq->protocol || !unparsed->bits || (at == probe->n_candidates && current->measure)) {
        if (unparsed->bits)
            expire_false_match(seq, unparsed);
        parse_and_push(seq, current, unparsed);
        return;
    }
    held_append(&seq->unparsed, unparsed)->vote = at;
    seq->last_arrival_ns = MAX(seq->last_arrival_ns, unparsed->arrival_ns);
    if (at < probe->n_candidates ? ++seq->votes[at] >= PERSISTENT_PACKETS
                                 : seq->unparsed.count >= HEADERLESS_PACKETS)
        probe_finish(seq);
}
