#include "capture/mirror.h"

#include "base/bounds.h"

#include <string.h>

enum {
    END_BYTES = 32
};

static uint64_t mix(uint64_t hash, const void *data, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const uint8_t *)data + at, MIN(bytes - at, sizeof(word)));
        hash = (hash ^ hash >> 32 ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    }
    return hash;
}

/* Silence or a pure tone gives equal datagrams too, but then the samples repeat within each. */
static bool repeats_itself(const struct datagram *datagram)
{
    return datagram->bytes <= END_BYTES ||
           memmem(datagram->payload + 1, datagram->bytes - 1, datagram->payload, END_BYTES / 2);
}

bool mirror_is_copy(struct mirror *mirror, const struct datagram *datagram)
{
    size_t end = MIN(datagram->bytes, END_BYTES), size = COUNT_OF(mirror->recent);
    struct mirror_entry own = {mix(0, &datagram->flow, sizeof(datagram->flow)),
                               mix(mix(datagram->bytes, datagram->payload, end),
                                   datagram->payload + datagram->bytes - end, end),
                               datagram->ip_id};
    const struct mirror_entry *newest = NULL;
    for (size_t age = 0; age < MIN(mirror->count, size); age++) {
        struct mirror_entry *entry = &mirror->recent[(mirror->count - 1 - age) % size];
        if (entry->flow_hash != own.flow_hash)
            continue;
        newest = newest ? newest : entry;
        /* Where IP ids do not tell datagrams apart, only the last one is compared. */
        if (entry->ip_id != own.ip_id || entry->hash != own.hash ||
            (!newest->has_own_id && entry != newest))
            continue;
        bool is_copy = newest->has_own_id || (!entry->was_repeated && !repeats_itself(datagram));
        entry->was_repeated = true;
        return is_copy;
    }
    own.has_own_id = newest && newest->ip_id != own.ip_id;
    mirror->recent[mirror->count++ % size] = own;
    return false;
}
