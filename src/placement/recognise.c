#include "placement/state.h"

#include "placement/study.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Datagrams with no sign of a header, after which a candidate that has none is taken. */
    HEADERLESS_PACKETS = 16,
    NEAR_COUNTS = 1024,
    /* Unknown datagrams in a row, after which one that was recognised in their flow was by chance.
     */
    CHANCE_RUN = 16,
};

static struct packet read_first(const struct sequencer *seq, const struct protocol_ops *protocol,
                                const struct packet *unread)
{
    struct parser parser = {seq->input, unread->lane, unread->count};
    struct packet packet = {0};
    protocol->parse(&parser, unread->payload, unread->bits / 8, &packet);
    return packet;
}

/* By its length where headers give one, else by a count close to its source's last. */
static bool recognises(const struct sequencer *seq, const struct protocol_ops *protocol,
                       const struct packet *unread)
{
    if (protocol->measure || protocol->counting(seq->input).local)
        return protocol_fills(protocol, unread->payload, unread->bits / 8);
    struct packet packet = read_first(seq, protocol, unread), last = {.kind = PACKET_DROP};
    HELD_FOREACH (held, &seq->unread)
        if (held->packet.lane == unread->lane)
            last = read_first(seq, protocol, &held->packet);
    return packet.kind == PACKET_DATA && last.kind == PACKET_DATA && packet.count >> 48 == 0 &&
           packet.count != last.count &&
           packet.count - last.count + NEAR_COUNTS <= 2 * (uint64_t)NEAR_COUNTS;
}

static void pass_on(struct sequencer *seq, const struct protocol_ops *protocol,
                    const struct packet *unread)
{
    struct parser parser = {seq->input, unread->lane, unread->count, seq->single_bytes};
    size_t bytes = unread->bits / 8, at = 0;
    seq->unread_loss += unread->lost_before;
    do {
        struct packet packet = {.arrival_ns = unread->arrival_ns, .flow = unread->flow};
        size_t length =
            protocol_split(protocol, &parser, unread->payload + at, bytes - at, unread->flow);
        protocol_read(protocol, &parser, unread->payload + at, length, &packet);
        if (packet.kind == PACKET_DATA) {
            packet.lost_before = seq->unread_loss;
            seq->unread_loss = 0;
        }
        seq->counters.received += at > 0;
        sequencer_take(seq, &packet);
        at += length;
    } while (at < bytes && !seq->is_done);
    seq->single_bytes = parser.single_bytes;
}

void recognise_adopt(struct sequencer *seq, const struct protocol_ops *protocol)
{
    seq->protocol = protocol;
    seq->counting = protocol->counting(seq->input);
    seq->roster.n_fixed_lanes = seq->counting.per_source ? seq->setup.n_sources : 0;
    seq->roster.is_recording = seq->counting.local;
    atomic_store(&seq->setup.choice->protocol, protocol);
    while (seq->unread.count && !seq->is_done) {
        struct held *held = held_remove(&seq->unread, TAILQ_FIRST(&seq->unread.list));
        /* The only notes so far are VITA context from further on in a capture. */
        if (held->packet.kind == PACKET_UNREAD)
            pass_on(seq, protocol, &held->packet);
        else if (protocol == &protocol_vita49)
            sequencer_take(seq, &held->packet);
        free(held);
    }
}

void recognise_conclude(struct sequencer *seq)
{
    const struct choice *choice = seq->setup.choice;
    unsigned best = choice->n_candidates - 1;
    for (unsigned i = 0; i < choice->n_candidates; i++)
        best = seq->votes[i] > seq->votes[best] ? i : best;
    const struct protocol_ops *protocol = choice->candidates[best];

    int rc = choice_check(protocol, seq->roster.config, 0, &seq->error);
    for (unsigned i = 0; i < choice->n_candidates; i++)
        if (seq->votes[i] >= AGREEING_PACKETS &&
            strcmp(choice->candidates[i]->name, protocol->name) != 0)
            rc = error_usage(
                &seq->error,
                "the input holds both %s and %s; choose with input.protocol or input.filter",
                protocol->name, choice->candidates[i]->name);
    if (rc < 0)
        sequencer_fail(seq);
    else
        recognise_adopt(seq, protocol);
}

static void forget_chance(struct sequencer *seq, const struct packet *unknown)
{
    struct held *last = TAILQ_LAST(&seq->unread.list, held_list);
    if (!last || last->packet.kind != PACKET_UNREAD || last->packet.flow != unknown->flow ||
        last->packet.lane != unknown->lane || ++last->doubt.tick < CHANCE_RUN)
        return;
    seq->votes[last->vote]--;
    seq->counters.dropped[DROP_FOREIGN]++;
    free(held_remove(&seq->unread, last));
}

void recognise_take(struct sequencer *seq, const struct packet *unread)
{
    const struct choice *choice = seq->setup.choice;
    const struct protocol_ops *usual = choice_usual(choice);
    unsigned at = 0;
    while (!seq->protocol && at < choice->n_candidates &&
           !recognises(seq, choice->candidates[at], unread))
        at++;
    /* What no candidate could use need not wait for the verdict. */
    if (seq->protocol || !unread->bits || (at == choice->n_candidates && usual->measure)) {
        if (unread->bits)
            forget_chance(seq, unread);
        pass_on(seq, usual, unread);
        return;
    }
    held_append(&seq->unread, unread)->vote = at;
    seq->last_arrival_ns = MAX(seq->last_arrival_ns, unread->arrival_ns);
    if (at < choice->n_candidates ? ++seq->votes[at] >= PERSISTENT_PACKETS
                                  : seq->unread.count >= HEADERLESS_PACKETS)
        recognise_conclude(seq);
}
