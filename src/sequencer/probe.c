#include "sequencer/probe.h"

#include "base/log.h"
#include "sequencer/estimate.h"

#include <string.h>

enum {
    /* Once this many datagrams are held, an unrecognised one ends the probe. Unless most were
     * recognised, the last candidate wins, which has no header. */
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
    *probe = (struct probe){setup, counters, atomic_load(&setup->probe->chosen),
                            .parser.input = &setup->config->input};
    probe->is_open = !probe->chosen;
    held_init(&probe->queue, pool);
}

void probe_close(struct probe *probe)
{
    held_release(probe->queue.pool, probe->copy);
    held_clear(&probe->queue);
}

static const struct protocol_ops *last_candidate(const struct probe *probe)
{
    return probe->setup->probe->candidates[probe->setup->probe->n_candidates - 1];
}

/* Returns the datagram that a packet came from. */
static struct packet unparse(const struct packet *packet)
{
    if (packet->kind == PACKET_UNPARSED)
        return *packet;
    return (struct packet){packet->payload - packet->header_bytes,
                           .arrival_ns = packet->arrival_ns,
                           .bits = 8U * packet->datagram_bytes,
                           .lost_before = packet->lost_before,
                           .origin = packet->origin,
                           .kind = PACKET_UNPARSED,
                           .is_discontinuity = packet->is_discontinuity};
}

static struct packet parse_first(const struct probe *probe, const struct protocol_ops *protocol,
                                 const struct packet *unparsed)
{
    struct parser parser = {probe->parser.input, unparsed->origin.source};
    struct packet packet = {0};
    protocol->parse(&parser, unparsed->payload, unparsed->bits / 8, &packet);
    return packet;
}

/* Whether the datagram looks like this protocol: by its length if headers give one, else by a count
 * close to that of the previous datagram of its flow. */
static bool recognises(const struct probe *probe, const struct protocol_ops *protocol,
                       const struct packet *unparsed)
{
    if (protocol->measure || protocol->counting(probe->parser.input).local)
        return protocol_whole_bytes(protocol, unparsed->payload, unparsed->bits / 8);
    struct packet packet = parse_first(probe, protocol, unparsed), last = {.kind = PACKET_DROP};
    HELD_FOREACH (held, &probe->queue)
        if (held->packet.origin.source == unparsed->origin.source &&
            held->packet.origin.host == unparsed->origin.host)
            last = parse_first(probe, protocol, &held->packet);
    return packet.kind == PACKET_DATA && last.kind == PACKET_DATA && packet.count >> 48 == 0 &&
           packet.count != last.count &&
           packet.count - last.count + NEAR_COUNTS <= 2 * (uint64_t)NEAR_COUNTS;
}

/* Whether the datagram may be the first of a sender that has a header. Samples without one fit any
 * datagram, so no silence need come between the two. */
static bool begins_header(const struct probe *probe, const struct packet *packet)
{
    const struct protocol_probe *choice = probe->setup->probe;
    struct packet unparsed = unparse(packet);
    for (unsigned i = 0; i + 1 < choice->n_candidates; i++) {
        struct packet parsed = parse_first(probe, choice->candidates[i], &unparsed);
        if (parsed.kind == PACKET_DATA && parsed.count == 0)
            return true;
    }
    return false;
}

bool probe_wants(struct probe *probe, const struct packet *packet, bool is_silent)
{
    unsigned n_candidates = probe->setup->probe->n_candidates;
    if (atomic_load(&probe->setup->probe->chosen) > n_candidates) {
        probe->chosen = n_candidates + 1;
        return probe->is_open = false;
    }
    if (packet->kind != PACKET_UNPARSED && !packet->parsed_by)
        return packet->kind == PACKET_METADATA && !probe->chosen;
    if (n_candidates > 1 && !probe->is_open)
        probe->is_open =
            is_silent || (probe->chosen == n_candidates && !last_candidate(probe)->measure &&
                          begins_header(probe, packet));
    return !probe_is_settled(probe, packet);
}

static void begin_parsing(struct probe *probe, const struct packet *datagram)
{
    probe->datagram = *datagram;
    probe->is_parsing = true;
    probe->has_parsed = false;
    probe->parser.source = datagram->origin.source;
    probe->parser.bytes_seen = datagram->count;
}

static void parse_next(struct probe *probe, struct packet *packet)
{
    const struct protocol_ops *protocol = protocol_probe_current(probe->setup->probe);
    struct packet *datagram = &probe->datagram;
    size_t left = datagram->bits / 8;
    size_t length = protocol_split(protocol, &probe->parser, datagram->payload, &left,
                                   datagram->origin.is_captured);
    *packet = (struct packet){.arrival_ns = datagram->arrival_ns,
                              .lost_before = probe->has_parsed ? 0 : datagram->lost_before,
                              .origin = datagram->origin};
    protocol_read(protocol, &probe->parser, datagram->payload, length, packet);
    packet->is_discontinuity |= datagram->is_discontinuity && !probe->has_parsed;
    /* A datagram that no protocol recognised may still parse, but must not be routed. */
    if (!probe->chosen && packet->kind != PACKET_DROP && packet->kind != PACKET_OTHER)
        packet_drop(packet, DROP_FOREIGN);
    probe->counters->received += probe->has_parsed;
    probe->has_parsed = true;
    probe->is_parsing = length < left;
    datagram->payload += length;
    datagram->bits = (uint32_t)(8 * (left - length));
}

bool probe_next(struct probe *probe, struct packet *packet)
{
    while (!probe->is_parsing && probe->is_releasing) {
        held_release(probe->queue.pool, probe->copy);
        probe->copy = held_remove(&probe->queue, held_first(&probe->queue));
        probe->is_releasing = probe->queue.count;
        *packet = probe->copy->packet;
        /* The only metadata so far is VITA 49 context, read ahead from a capture. */
        if (packet->kind == PACKET_UNPARSED)
            begin_parsing(probe, packet);
        else if (probe_protocol(probe) == &protocol_vita49)
            return true;
    }
    if (!probe->is_parsing)
        return false;
    parse_next(probe, packet);
    return true;
}

static void release(struct probe *probe)
{
    memset(probe->votes, 0, sizeof(probe->votes));
    probe->is_releasing = probe->queue.count;
}

static unsigned find_best(const struct probe *probe)
{
    unsigned last = probe->setup->probe->n_candidates - 1, best = last;
    for (unsigned i = 0; i < last; i++)
        best = probe->votes[i] > probe->votes[best] ? i : best;
    bool is_minority = probe->votes[best] < PERSISTENT_PACKETS &&
                       2 * (size_t)probe->votes[best] + 2 < probe->queue.count;
    return is_minority && !last_candidate(probe)->measure ? last : best;
}

static int choose(struct probe *probe, const struct probe_context *context)
{
    struct protocol_probe *choice = probe->setup->probe;
    unsigned best = find_best(probe);
    const struct protocol_ops *protocol = choice->candidates[best];
    bool is_live = probe->setup->is_live;
    int rc = protocol_check_config(protocol, context->config, 0, context->err);
    for (unsigned i = 0; i < choice->n_candidates && !is_live && !probe->chosen; i++)
        if (probe->votes[i] >= AGREEING_PACKETS &&
            strcmp(choice->candidates[i]->name, protocol->name) != 0)
            rc = error_usage(
                context->err,
                "the input holds both %s and %s; choose with input.protocol or input.filter",
                protocol->name, choice->candidates[i]->name);
    context->err->usage &= !is_live;
    if (rc < 0 && !context->has_run && (!is_live || probe->votes[best] >= AGREEING_PACKETS))
        return -1;
    if (rc < 0) {
        log_repeating(LEVEL_WARNING, "%s", context->err->text);
    } else {
        probe->chosen = best + 1;
        atomic_store(&choice->chosen, probe->chosen);
    }
    probe->is_open = !probe->chosen;
    release(probe);
    return 0;
}

int probe_settle(struct probe *probe, bool is_final, const struct probe_context *context)
{
    size_t evidence =
        last_candidate(probe)->measure ? probe->votes[find_best(probe)] : probe->queue.count;
    if (evidence >= AGREEING_PACKETS || (is_final && !probe->chosen && probe->queue.count))
        return choose(probe, context);
    /* So few datagrams decide nothing. They are parsed as before, or wait for a first choice. */
    if (probe->chosen)
        release(probe);
    return 0;
}

/* Counts an unrecognised datagram against the last held one, if they share a flow. After
 * FALSE_MATCH_PACKETS of them, drops the held one and withdraws its vote. */
static void expire_false_match(struct probe *probe, const struct packet *unknown)
{
    struct held *last = TAILQ_LAST(&probe->queue.list, held_list);
    if (!last || last->packet.kind != PACKET_UNPARSED ||
        !origin_equal(&last->packet.origin, &unknown->origin) ||
        ++last->probe.followers < FALSE_MATCH_PACKETS)
        return;
    probe->votes[last->probe.vote]--;
    probe->counters->dropped[DROP_FOREIGN]++;
    held_delete(&probe->queue, last);
}

int probe_add(struct probe *probe, const struct packet *packet, const struct probe_context *context)
{
    const struct protocol_probe *choice = probe->setup->probe;
    if (packet->kind == PACKET_METADATA) {
        held_append(&probe->queue, packet);
        return 0;
    }
    struct packet datagram = unparse(packet);
    unsigned at = 0;
    while (probe->is_open && at < choice->n_candidates &&
           !recognises(probe, choice->candidates[at], &datagram))
        at++;
    /* Do not hold the datagram if the protocol is known, or if no candidate could use it. */
    if (!probe->is_open || !datagram.bits ||
        (at == choice->n_candidates && last_candidate(probe)->measure)) {
        if (probe->is_open && datagram.bits)
            expire_false_match(probe, &datagram);
        begin_parsing(probe, &datagram);
        return 0;
    }
    held_append(&probe->queue, &datagram)->probe.vote = at;
    probe->last_arrival_ns = datagram.arrival_ns;
    bool has_enough = at < choice->n_candidates ? ++probe->votes[at] >= PERSISTENT_PACKETS
                                                : probe->queue.count >= HEADERLESS_PACKETS;
    return has_enough ? choose(probe, context) : 0;
}
