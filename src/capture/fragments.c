#include "capture/fragments.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 64,
    HEADROOM = 512, /* for the link and IP headers */
    UNIT = 8,       /* offsets are multiples of this */
    /* A slot expires after this many further fragments. The IPv4 id wraps after 65536 datagrams, in
     * under a second at high rates, and stale fragments must be gone by then or they would be
     * joined to the new datagram with the same id. */
    MAX_AGE_FRAGMENTS = 4096,
};

static const int64_t max_age_ns = 30 * NS_PER_S;

struct slot {
    uint64_t first_seen; /* value of `seen` at the first arrival; 0 while the slot is free */
    int64_t first_seen_ns;
    struct flow flow;
    uint32_t id;
    int link_type;
    unsigned vlan;
    /* A slot that is no longer open stays for a while, to take in copies and latecomers. */
    enum {
        SLOT_OPEN,
        SLOT_COMPLETE,
        SLOT_LOST
    } state;
    size_t completing_offset; /* of the fragment that completed it */
    struct fragment first;    /* zeroed until the fragment at offset 0 has arrived */
    size_t units_received, max_end, total_bytes;
    bool has_unit[MAX_DATAGRAM / UNIT];
    uint8_t frame[HEADROOM + MAX_DATAGRAM];
};

struct fragments {
    fragments_loss *on_loss;
    void *user;
    uint64_t seen;
    unsigned n_open;
    struct slot slots[SLOTS];
};

struct fragments *fragments_create(fragments_loss *on_loss, void *user)
{
    struct fragments *fragments = memory_new(1, sizeof(*fragments));
    fragments->on_loss = on_loss;
    fragments->user = user;
    return fragments;
}

/* Copies the first fragment's headers in front of the data, and rewrites them as those of an
 * unfragmented packet. */
static void store_headers(struct slot *slot, const uint8_t *frame, struct fragment fragment)
{
    size_t bytes = fragment.data_at - (slot->flow.is_ipv6 ? 8 : 0);
    uint8_t *headers = memcpy(slot->frame + HEADROOM - bytes, frame, bytes);
    if (slot->flow.is_ipv6)
        headers[fragment.next_header_at] = frame[bytes];
    else
        headers[fragment.ip_at + 6] = headers[fragment.ip_at + 7] = 0;
    slot->first = fragment;
    slot->first.data_at = bytes;
}

/* Returns the slot's frame with the IP length set for `data_bytes` of data. The
 * frame's data is NULL if the first fragment never arrived. */
static struct link_frame make_frame(struct slot *slot, size_t data_bytes)
{
    const struct fragment *first = &slot->first;
    uint8_t *headers = slot->frame + HEADROOM - first->data_at;
    if (!first->bytes)
        return (struct link_frame){0};
    size_t length = first->data_at - first->ip_at + data_bytes - (slot->flow.is_ipv6 ? 40 : 0);
    uint8_t *field = headers + first->ip_at + (slot->flow.is_ipv6 ? 4 : 2);
    field[0] = (uint8_t)(length >> 8);
    field[1] = (uint8_t)length;
    return (struct link_frame){headers, first->data_at + data_bytes, slot->link_type,
                               .began_at = slot->first_seen};
}

static bool is_open(const struct slot *slot)
{
    return slot->first_seen && slot->state == SLOT_OPEN;
}

static void report_loss(struct fragments *fragments, struct slot *slot)
{
    if (!is_open(slot))
        return;
    slot->state = SLOT_LOST;
    fragments->n_open--;
    fragments->on_loss(fragments->user, make_frame(slot, slot->first.bytes));
}

static void abandon(struct fragments *fragments, struct slot *slot)
{
    report_loss(fragments, slot);
    slot->first_seen = 0;
}

/* Returns whether the fragment's length or bytes conflict with the slot's datagram. An exact
 * duplicate does not conflict. */
static bool conflicts(const struct slot *slot, const uint8_t *data, struct fragment fragment)
{
    size_t end = fragment.offset + fragment.bytes;
    if ((slot->total_bytes && end > slot->total_bytes) || (fragment.is_last && end < slot->max_end))
        return true;
    for (size_t at = fragment.offset; at < end; at += UNIT)
        if (slot->has_unit[at / UNIT] &&
            memcmp(slot->frame + HEADROOM + at, data + at - fragment.offset, MIN(UNIT, end - at)) !=
                0)
            return true;
    return false;
}

static struct slot *find_slot(struct fragments *fragments, const uint8_t *data,
                              const struct datagram *datagram, int64_t arrival_ns)
{
    struct slot *oldest = fragments->slots;
    for (struct slot *slot = fragments->slots; slot < fragments->slots + SLOTS; slot++) {
        bool matches = slot->first_seen && slot->id == datagram->fragment.id &&
                       slot->link_type == datagram->link_type && slot->vlan == datagram->vlan &&
                       memcmp(&slot->flow, &datagram->flow, sizeof(slot->flow)) == 0;
        /* A sender that leaves every id at 0 may well begin its next datagram with the same bytes.
         */
        bool is_next = slot->state == SLOT_COMPLETE && !slot->id &&
                       datagram->fragment.offset != slot->completing_offset;
        if (fragments->seen - slot->first_seen > MAX_AGE_FRAGMENTS ||
            llabs(arrival_ns - slot->first_seen_ns) > max_age_ns ||
            (matches && (is_next || conflicts(slot, data, datagram->fragment))))
            abandon(fragments, slot);
        else if (matches)
            return slot;
        if (is_open(slot) == is_open(oldest) ? slot->first_seen < oldest->first_seen
                                             : is_open(oldest))
            oldest = slot;
    }
    abandon(fragments, oldest);
    memset(oldest, 0, offsetof(struct slot, frame));
    fragments->n_open++;
    oldest->first_seen = fragments->seen;
    oldest->first_seen_ns = arrival_ns;
    oldest->flow = datagram->flow;
    oldest->id = datagram->fragment.id;
    oldest->link_type = datagram->link_type;
    oldest->vlan = datagram->vlan;
    return oldest;
}

struct link_frame fragments_add(struct fragments *fragments, const uint8_t *frame,
                                const struct datagram *datagram, int64_t arrival_ns)
{
    struct fragment fragment = datagram->fragment;
    size_t end = fragment.offset + fragment.bytes;
    if (end > MAX_DATAGRAM || fragment.data_at > HEADROOM || (!fragment.is_last && end % UNIT)) {
        fragments->on_loss(fragments->user, (struct link_frame){0});
        return (struct link_frame){0};
    }
    fragments->seen++;
    struct slot *slot = find_slot(fragments, frame + fragment.data_at, datagram, arrival_ns);
    if (slot->state != SLOT_OPEN) {
        bool is_copy = slot->state == SLOT_COMPLETE && fragment.offset == slot->completing_offset;
        struct link_frame copy =
            is_copy ? make_frame(slot, slot->total_bytes) : (struct link_frame){0};
        copy.is_copy = is_copy;
        return copy;
    }
    memcpy(slot->frame + HEADROOM + fragment.offset, frame + fragment.data_at, fragment.bytes);
    for (size_t at = fragment.offset; at < end; at += UNIT) {
        slot->units_received += !slot->has_unit[at / UNIT];
        slot->has_unit[at / UNIT] = true;
    }
    slot->max_end = MAX(slot->max_end, end);
    slot->total_bytes = fragment.is_last ? end : slot->total_bytes;
    if (fragment.offset == 0)
        store_headers(slot, frame, fragment);
    if (!slot->total_bytes || slot->units_received * UNIT < slot->total_bytes)
        return (struct link_frame){0};
    struct link_frame whole = make_frame(slot, slot->total_bytes);
    slot->state = SLOT_COMPLETE;
    slot->completing_offset = fragment.offset;
    fragments->n_open--;
    return whole;
}

void fragments_expire_before(struct fragments *fragments, const struct datagram *datagram)
{
    for (struct slot *slot = fragments->slots; fragments->n_open && slot < fragments->slots + SLOTS;
         slot++)
        if ((!datagram->began_at || slot->first_seen < datagram->began_at) &&
            memcmp(&slot->flow, &datagram->flow, offsetof(struct flow, port)) == 0)
            report_loss(fragments, slot);
}

void fragments_expire_all(struct fragments *fragments)
{
    for (size_t i = 0; i < SLOTS; i++)
        abandon(fragments, &fragments->slots[i]);
}
