#include "sequencer/probe.h"

#include "sequencer/estimate.h"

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

void probe_open(struct probe *probe, const struct sequencer_setup *setup, struct counters *counters,
                struct held_pool *pool)
{
    *probe = (struct probe){setup, counters, atomic_load(&setup->probe->protocol),
                            .parser.input = &setup->config->input};
    held_init(&probe->queue, pool);
}

void probe_close(struct probe *probe)
{
    held_release(probe->queue.pool, probe->copy);
    held_clear(&probe->queue);
}

static struct packet parse_first(const struct probe *probe, const struct protocol_ops *protocol,
                                 const struct packet *unparsed)
{
    struct parser parser = {probe->parser.input, unparsed->substream, unparsed->count};
    struct packet packet = {0};
    protocol->parse(&parser, unparsed->payload, unparsed->bits / 8, &packet);
    return packet;
}

/* Whether the datagram looks like this protocol: by its length if headers give one, else by a count
 * close to that of the previous datagram from its source. */
static bool recognises(const struct probe *probe, const struct protocol_ops *protocol,
                       const struct packet *unparsed)
{
    if (protocol->measure || protocol->counting(probe->parser.input).local)
        return protocol_is_whole_packets(protocol, unparsed->payload, unparsed->bits / 8);
    struct packet packet = parse_first(probe, protocol, unparsed), last = {.kind = PACKET_DROP};
    HELD_FOREACH (held, &probe->queue)
        if (held->packet.substream == unparsed->substream)
            last = parse_first(probe, protocol, &held->packet);
    return packet.kind == PACKET_DATA && last.kind == PACKET_DATA && packet.count >> 48 == 0 &&
           packet.count != last.count &&
           packet.count - last.count + NEAR_COUNTS <= 2 * (uint64_t)NEAR_COUNTS;
}

static void begin_parsing(struct probe *probe, const struct packet *datagram)
{
    probe->datagram = datagram;
    probe->parsed_bytes = 0;
    probe->parser.source = datagram->substream;
    probe->parser.bytes_seen = datagram->count;
    probe->lost_before += datagram->lost_before;
}

static void parse_next(struct probe *probe, struct packet *packet)
{
    const struct protocol_ops *protocol = protocol_probe_current(probe->setup->probe);
    const struct packet *datagram = probe->datagram;
    const uint8_t *data = datagram->payload + probe->parsed_bytes;
    size_t left = datagram->bits / 8 - probe->parsed_bytes;
    size_t length = protocol_split(protocol, &probe->parser, data, left, datagram->flow);
    *packet = (struct packet){.arrival_ns = datagram->arrival_ns, .flow = datagram->flow};
    protocol_read(protocol, &probe->parser, data, length, packet);
    if (packet->kind == PACKET_DATA) {
        packet->lost_before = probe->lost_before;
        probe->lost_before = 0;
    }
    probe->counters->received += probe->parsed_bytes > 0;
    probe->parsed_bytes += length;
    probe->datagram = length < left ? datagram : NULL;
}

bool probe_next(struct probe *probe, struct packet *packet)
{
    while (!probe->datagram && probe->protocol && probe->queue.count) {
        held_release(probe->queue.pool, probe->copy);
        probe->copy = held_remove(&probe->queue, held_first(&probe->queue));
        *packet = probe->copy->packet;
        /* The only metadata so far is VITA 49 context, read ahead from a capture. */
        if (packet->kind == PACKET_UNPARSED)
            begin_parsing(probe, &probe->copy->packet);
        else if (probe->protocol == &protocol_vita49)
            return true;
    }
    if (!probe->datagram)
        return false;
    parse_next(probe, packet);
    return true;
}

int probe_choose(struct probe *probe, const struct config *config, struct error *err)
{
    struct protocol_probe *choice = probe->setup->probe;
    unsigned best = choice->n_candidates - 1;
    for (unsigned i = 0; i < choice->n_candidates; i++)
        best = probe->votes[i] > probe->votes[best] ? i : best;
    const struct protocol_ops *protocol = choice->candidates[best];

    int rc = protocol_check_config(protocol, config, 0, err);
    for (unsigned i = 0; i < choice->n_candidates; i++)
        if (probe->votes[i] >= AGREEING_PACKETS &&
            strcmp(choice->candidates[i]->name, protocol->name) != 0)
            rc = error_usage(
                err, "the input holds both %s and %s; choose with input.protocol or input.filter",
                protocol->name, choice->candidates[i]->name);
    if (rc < 0)
        return -1;
    probe->protocol = protocol;
    atomic_store(&choice->protocol, protocol);
    return 0;
}

/* Counts an unrecognised datagram against the last held one, if they share a flow. After
 * FALSE_MATCH_PACKETS of them, drops the held one and withdraws its vote. */
static void expire_false_match(struct probe *probe, const struct packet *unknown)
{
    struct held *last = TAILQ_LAST(&probe->queue.list, held_list);
    if (!last || last->packet.kind != PACKET_UNPARSED || last->packet.flow != unknown->flow ||
        last->packet.substream != unknown->substream ||
        ++last->probe.followers < FALSE_MATCH_PACKETS)
        return;
    probe->votes[last->probe.vote]--;
    probe->counters->dropped[DROP_FOREIGN]++;
    held_delete(&probe->queue, last);
}

int probe_add(struct probe *probe, const struct packet *packet, const struct config *config,
              struct error *err)
{
    const struct protocol_probe *choice = probe->setup->probe;
    if (packet->kind == PACKET_METADATA) {
        held_append(&probe->queue, packet);
        return 0;
    }
    unsigned at = 0;
    while (!probe->protocol && at < choice->n_candidates &&
           !recognises(probe, choice->candidates[at], packet))
        at++;
    /* Do not hold the datagram if the protocol is known, or if no candidate could use it. */
    if (probe->protocol || !packet->bits ||
        (at == choice->n_candidates && protocol_probe_current(choice)->measure)) {
        if (packet->bits)
            expire_false_match(probe, packet);
        begin_parsing(probe, packet);
        return 0;
    }
    held_append(&probe->queue, packet)->probe.vote = at;
    probe->last_arrival_ns = MAX(probe->last_arrival_ns, packet->arrival_ns);
    bool has_enough = at < choice->n_candidates ? ++probe->votes[at] >= PERSISTENT_PACKETS
                                                : probe->queue.count >= HEADERLESS_PACKETS;
    return has_enough ? probe_choose(probe, config, err) : 0;
}
