#include "capture/fragments.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>

enum {
    SLOTS = 64,
    HEADROOM = 512, /* for the link and IP headers */
    UNIT = 8,       /* offsets are multiples of this */
    /* An IPv4 id comes round after 65536 datagrams, in under a second at high rates. Its old
     * fragments must be gone by then, or they would pass for the new one's. */
    LIFE_FRAGMENTS = 4096,
};

static const int64_t life_ns = 30 * NS_PER_S;

struct slot {
    uint64_t begun; /* the number of its first fragment; 0 while the slot is free */
    int64_t begun_ns;
    struct flow flow;
    uint32_t id;
    struct fragment first; /* zero until the one at offset 0 has come */
    size_t filled, reach, total;
    bool has[MAX_DATAGRAM / UNIT];
    uint8_t frame[HEADROOM + MAX_DATAGRAM];
};

struct fragments {
    fragments_loss *on_loss;
    void *user;
    uint64_t seen;
    struct slot slots[SLOTS];
};

struct fragments *fragments_create(fragments_loss *on_loss, void *user)
{
    struct fragments *fragments = memory_new(1, sizeof(*fragments));
    fragments->on_loss = on_loss;
    fragments->user = user;
    return fragments;
}

/* Puts the first fragment's headers before the data, as those of a packet that was never split. */
static void keep_headers(struct slot *slot, const uint8_t *frame, struct fragment fragment)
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

static struct link_frame vacate(struct slot *slot, size_t data_bytes)
{
    const struct fragment *first = &slot->first;
    uint8_t *headers = slot->frame + HEADROOM - first->data_at;
    slot->begun = 0;
    if (!first->bytes)
        return (struct link_frame){0};
    size_t length = first->data_at - first->ip_at + data_bytes - (slot->flow.is_ipv6 ? 40 : 0);
    uint8_t *field = headers + first->ip_at + (slot->flow.is_ipv6 ? 4 : 2);
    field[0] = (uint8_t)(length >> 8);
    field[1] = (uint8_t)length;
    return (struct link_frame){headers, first->data_at + data_bytes};
}

static void abandon(struct fragments *fragments, struct slot *slot)
{
    if (slot->begun)
        fragments->on_loss(fragments->user, vacate(slot, slot->first.bytes));
}

/* Whether the fragment cannot be of the datagram that the slot holds. A repeat can. */
static bool contradicts(const struct slot *slot, const uint8_t *data, struct fragment fragment)
{
    size_t end = fragment.offset + fragment.bytes;
    if ((slot->total && end > slot->total) || (fragment.is_last && end < slot->reach))
        return true;
    for (size_t at = fragment.offset; at < end; at += UNIT)
        if (slot->has[at / UNIT] && memcmp(slot->frame + HEADROOM + at, data + at - fragment.offset,
                                           MIN(UNIT, end - at)) != 0)
            return true;
    return false;
}

static struct slot *find_slot(struct fragments *fragments, const uint8_t *data,
                              const struct datagram *datagram, int64_t arrival_ns)
{
    struct slot *oldest = fragments->slots;
    for (struct slot *slot = fragments->slots; slot < fragments->slots + SLOTS; slot++) {
        bool matches = slot->begun && slot->id == datagram->fragment.id &&
                       memcmp(&slot->flow, &datagram->flow, sizeof(slot->flow)) == 0;
        if (fragments->seen - slot->begun > LIFE_FRAGMENTS ||
            llabs(arrival_ns - slot->begun_ns) > life_ns ||
            (matches && contradicts(slot, data, datagram->fragment)))
            abandon(fragments, slot);
        else if (matches)
            return slot;
        oldest = slot->begun < oldest->begun ? slot : oldest;
    }
    abandon(fragments, oldest);
    memset(oldest, 0, offsetof(struct slot, frame));
    oldest->begun = fragments->seen;
    oldest->begun_ns = arrival_ns;
    oldest->flow = datagram->flow;
    oldest->id = datagram->fragment.id;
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
    memcpy(slot->frame + HEADROOM + fragment.offset, frame + fragment.data_at, fragment.bytes);
    for (size_t at = fragment.offset; at < end; at += UNIT) {
        slot->filled += !slot->has[at / UNIT];
        slot->has[at / UNIT] = true;
    }
    slot->reach = MAX(slot->reach, end);
    slot->total = fragment.is_last ? end : slot->total;
    if (fragment.offset == 0)
        keep_headers(slot, frame, fragment);
    bool is_whole = slot->total && slot->filled * UNIT >= slot->total;
    return is_whole ? vacate(slot, slot->total) : (struct link_frame){0};
}

void fragments_expire_all(struct fragments *fragments)
{
    for (size_t i = 0; i < SLOTS; i++)
        abandon(fragments, &fragments->slots[i]);
}
