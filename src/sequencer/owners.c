#include "sequencer/owners.h"

#include "base/log.h"

enum {
    NEIGHBOURHOOD = 8
};

static uint32_t inlet_of(const struct packet *packet)
{
    return (uint32_t)packet->origin.source << 16 | packet->origin.port;
}

static size_t hash_of(const struct packet *packet)
{
    return ((uint64_t)inlet_of(packet) << 32 | packet->substream) * UINT64_C(0x9E3779B97F4A7C15) >>
           40;
}

bool owners_renew(struct owners *owners, const struct packet *packet, int64_t timeout_ns)
{
    struct claim *claim = &owners->claims[hash_of(packet) % COUNT_OF(owners->claims)];
    if (claim->host != packet->origin.host || claim->substream != packet->substream ||
        claim->inlet != inlet_of(packet) || packet->arrival_ns - claim->last_ns > timeout_ns)
        return false;
    claim->last_ns = packet->arrival_ns;
    return true;
}

/* Returns the substream's claim on the packet's source and port, or else a free slot. */
static struct claim *find_claim(struct owners *owners, const struct packet *packet)
{
    uint32_t inlet = inlet_of(packet);
    size_t hash = hash_of(packet);
    struct claim *oldest = NULL;
    for (size_t i = 0; i < NEIGHBOURHOOD; i++) {
        struct claim *claim = &owners->claims[(hash + i) % COUNT_OF(owners->claims)];
        if (claim->host && claim->substream == packet->substream && claim->inlet == inlet)
            return claim;
        if (!oldest || (oldest->host && (!claim->host || claim->last_ns < oldest->last_ns)))
            oldest = claim;
    }
    *oldest = (struct claim){packet->substream, .inlet = inlet};
    return oldest;
}

static void warn_of_other_host(struct owners *owners, const struct packet *packet, uint32_t owner)
{
    if (owners->warned_host == packet->origin.host)
        return;
    owners->warned_host = packet->origin.host;
    log_repeating(
        LEVEL_WARNING,
        "signal id %u has a second sender, %s, whose packets are dropped as foreign while "
        "%s sends it; choose one with %s",
        packet->substream, origin_label_host(packet->origin.host).text,
        origin_label_host(owner).text,
        packet->origin.is_captured ? "input.filter" : "udp://SENDER@ADDRESS:PORT");
}

/* Gives the claim to the packet's host. Returns the context that must then be restored, or NULL. A
 * former owner's context described other samples, so it never stays. */
static const struct context *begin_claim(struct owners *owners, struct claim *claim, uint32_t host)
{
    static const struct context none;
    struct host_context *own = NULL, *end = owners->contexts + owners->n_contexts;
    bool has_others = false, forgets = claim->host != host && claim->has_context;
    for (struct host_context *item = owners->contexts; item < end; item++) {
        own = item->substream == claim->substream && item->host == host ? item : own;
        has_others |=
            item->substream == claim->substream && item->host != host && item->is_in_force;
    }
    bool restores = own ? has_others || forgets || !own->is_in_force : forgets;
    for (struct host_context *item = owners->contexts; item < end && restores; item++)
        if (item->substream == claim->substream)
            item->is_in_force = item == own;
    claim->has_context = own || (claim->has_context && claim->host == host);
    claim->host = host;
    return !restores ? NULL : own ? &own->context : &none;
}

struct ownership owners_check_data(struct owners *owners, const struct packet *packet,
                                   int64_t timeout_ns)
{
    struct claim *claim = find_claim(owners, packet);
    uint32_t host = packet->origin.host;
    struct ownership ownership = {0};
    if (!claim->host || packet->arrival_ns - claim->last_ns > timeout_ns) {
        ownership.is_handover = claim->host && claim->host != host;
        ownership.context = begin_claim(owners, claim, host);
    } else if (claim->host != host) {
        warn_of_other_host(owners, packet, claim->host);
        return (struct ownership){.is_foreign = true};
    }
    claim->last_ns = packet->arrival_ns;
    return ownership;
}

static struct host_context *find_context(struct owners *owners, const struct packet *packet)
{
    struct host_context *item = owners->contexts, *oldest = item;
    for (; item < owners->contexts + owners->n_contexts; item++) {
        if (item->substream == packet->substream && item->host == packet->origin.host)
            return item;
        oldest = item->used < oldest->used ? item : oldest;
    }
    item = owners->n_contexts < COUNT_OF(owners->contexts) ? &owners->contexts[owners->n_contexts++]
                                                           : oldest;
    *item = (struct host_context){packet->substream, packet->origin.host};
    return item;
}

bool owners_accept_context(struct owners *owners, const struct protocol_ops *protocol,
                           const struct packet *packet, int64_t timeout_ns)
{
    struct host_context *item = find_context(owners, packet);
    protocol->read_context(packet, &item->context);
    item->used = ++owners->uses;

    /* Context may go to another port than the samples, so every claim on the substream counts. */
    bool is_own = false;
    uint32_t owner = 0;
    for (struct claim *claim = owners->claims; claim < owners->claims + COUNT_OF(owners->claims);
         claim++) {
        if (claim->substream != packet->substream || !claim->host)
            continue;
        claim->has_context |= claim->host == item->host;
        if (packet->arrival_ns > claim->last_ns + timeout_ns)
            continue;
        is_own |= claim->host == item->host;
        owner = claim->has_context ? claim->host : owner;
    }
    if (owner && !is_own) {
        warn_of_other_host(owners, packet, owner);
        return false;
    }
    item->is_in_force = true;
    return true;
}
