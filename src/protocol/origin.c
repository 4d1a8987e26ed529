#include "protocol/origin.h"

#include "base/bytes.h"

static const uint32_t reserved = 0xF0000000;

uint32_t origin_host(const void *address, bool is_ipv6)
{
    const uint8_t *bytes = address;
    if (!is_ipv6)
        return load_be32(bytes) ? load_be32(bytes) : reserved;
    if (load_be64(bytes) == 0 && load_be32(bytes + 8) == 0xFFFF)
        return load_be32(bytes + 12) ? load_be32(bytes + 12) : reserved;
    uint64_t hash = (load_be64(bytes) * UINT64_C(0x9E3779B97F4A7C15) ^ load_be64(bytes + 8)) *
                    UINT64_C(0xD6E8FEB86659FD93);
    return reserved | (uint32_t)(hash >> 36);
}

struct label origin_label_host(uint32_t host)
{
    struct label label = {""};
    if (host >= reserved)
        return (struct label){"an IPv6 host"};
    text_append(label.text, sizeof(label.text), "%u.%u.%u.%u", host >> 24, host >> 16 & 255,
                host >> 8 & 255, host & 255);
    return label;
}
