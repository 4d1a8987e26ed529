#include "capture/link.h"

#include "base/bounds.h"
#include "base/bytes.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <pcap/dlt.h>

enum {
    NO_ETHERTYPE = -1,
    UDP_HEADER = 8,
};

static const struct link {
    int type;
    size_t header_bytes;
    int ethertype_at;
} links[] = {
    {DLT_EN10MB, 14, 12},        {DLT_LINUX_SLL, 16, 14},     {DLT_LINUX_SLL2, 20, 0},
    {DLT_NULL, 4, NO_ETHERTYPE}, {DLT_LOOP, 4, NO_ETHERTYPE}, {DLT_RAW, 0, NO_ETHERTYPE},
    {DLT_IPV4, 0, NO_ETHERTYPE}, {DLT_IPV6, 0, NO_ETHERTYPE},
};

/* The functions below return the offset of the next header, or one of these codes. */
enum {
    TOO_SHORT = -1,
    NOT_UDP = -2,
    IS_FRAGMENT = -3,
};

static const struct link *find_link(int type)
{
    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (links[i].type == type)
            return &links[i];
    return NULL;
}

bool link_is_supported(int link_type)
{
    return find_link(link_type) != NULL;
}

int link_ethertype_at(int link_type)
{
    return find_link(link_type)->ethertype_at;
}

size_t link_header_bytes(int link_type)
{
    return find_link(link_type)->header_bytes;
}

static long skip_link(const struct link *link, const uint8_t *frame, size_t bytes,
                      struct datagram *datagram)
{
    if (!link)
        return NOT_UDP;
    size_t at = link->header_bytes;
    if (at >= bytes)
        return TOO_SHORT;
    if (link->ethertype_at == NO_ETHERTYPE)
        return (long)at;
    unsigned type = load_be16(frame + link->ethertype_at);
    for (; type == ETHERTYPE_VLAN || type == 0x88A8 || type == 0x9100; at += 4) {
        if (at + 4 >= bytes)
            return TOO_SHORT;
        datagram->vlan = datagram->n_tags++ ? datagram->vlan : load_be16(frame + at) & 0xFFFU;
        type = load_be16(frame + at + 2);
    }
    if (type == ETHERTYPE_IP || type == ETHERTYPE_IPV6)
        return (long)at;
    /* ARP, pause frames, link aggregation, LLDP and PTP. A lower number is a frame's length. */
    bool is_common = type == ETHERTYPE_ARP || type == 0x8808 || type == 0x8809 || type == 0x88CC ||
                     type == 0x88F7;
    datagram->own_ethertype = is_common || type < 0x600 ? 0 : (uint16_t)type;
    return NOT_UDP;
}

static long skip_ipv4(const uint8_t *ip, size_t bytes, struct datagram *datagram)
{
    if (bytes < 20)
        return TOO_SHORT;
    long length = 4L * (ip[0] & 15);
    if (ip[9] != IPPROTO_UDP || length < 20)
        return NOT_UDP;
    memcpy(datagram->flow.source, ip + 12, 4);
    memcpy(datagram->flow.destination, ip + 16, 4);
    datagram->ip_id = load_be16(ip + 4);
    size_t flags = load_be16(ip + 6), total = load_be16(ip + 2);
    if (!(flags & 0x3FFF))
        return length;
    if (total > bytes || total <= (size_t)length)
        return TOO_SHORT;
    datagram->fragment = (struct fragment){
        .data_at = (size_t)length,
        .bytes = total - (size_t)length,
        .offset = 8 * (flags & 0x1FFF),
        .id = load_be16(ip + 4),
        .is_last = !(flags & 0x2000),
    };
    return IS_FRAGMENT;
}

static long read_ipv6_fragment(const uint8_t *ip, size_t bytes, size_t at, size_t next_header_at,
                               struct datagram *datagram)
{
    size_t total = 40 + (size_t)load_be16(ip + 4);
    if (ip[at] != IPPROTO_UDP && ip[at] != IPPROTO_DSTOPTS)
        return NOT_UDP;
    if (total > bytes || total <= at + 8)
        return TOO_SHORT;
    datagram->fragment = (struct fragment){
        .data_at = at + 8,
        .bytes = total - at - 8,
        .next_header_at = next_header_at,
        .offset = load_be16(ip + at + 2) & 0xFFF8U,
        .id = load_be32(ip + at + 4),
        .is_last = !(ip[at + 3] & 1),
    };
    return IS_FRAGMENT;
}

static long skip_ipv6(const uint8_t *ip, size_t bytes, struct datagram *datagram)
{
    if (bytes < 40)
        return TOO_SHORT;
    memcpy(datagram->flow.source, ip + 8, 16);
    memcpy(datagram->flow.destination, ip + 24, 16);
    datagram->flow.is_ipv6 = true;
    size_t at = 40, next_header_at = 6;
    for (unsigned next = ip[6]; next != IPPROTO_UDP;) {
        if (next != IPPROTO_HOPOPTS && next != IPPROTO_ROUTING && next != IPPROTO_DSTOPTS &&
            next != IPPROTO_FRAGMENT)
            return NOT_UDP;
        if (at + 8 > bytes)
            return TOO_SHORT;
        if (next == IPPROTO_FRAGMENT && load_be16(ip + at + 2) & 0xFFF9)
            return read_ipv6_fragment(ip, bytes, at, next_header_at, datagram);
        next_header_at = at;
        next = ip[at];
        at += 8 * ((size_t)ip[at + 1] + 1);
    }
    return (long)at;
}

static long find_udp(int link_type, const uint8_t *frame, size_t bytes, struct datagram *datagram)
{
    long ip = skip_link(find_link(link_type), frame, bytes, datagram);
    if (ip < 0)
        return ip;
    long length = NOT_UDP;
    if (frame[ip] >> 4 == 4)
        length = skip_ipv4(frame + ip, bytes - (size_t)ip, datagram);
    else if (frame[ip] >> 4 == 6)
        length = skip_ipv6(frame + ip, bytes - (size_t)ip, datagram);
    datagram->fragment.ip_at = (size_t)ip;
    datagram->fragment.data_at += (size_t)ip;
    datagram->fragment.next_header_at += (size_t)ip;
    if (length < 0)
        return length;
    return (size_t)(ip + length) + UDP_HEADER > bytes ? TOO_SHORT : ip + length;
}

/* Checksums are not verified, because with checksum offload they are all wrong in a capture made on
 * the sending host. */
struct datagram link_decode(int link_type, const uint8_t *frame, size_t bytes, bool is_truncated)
{
    struct datagram datagram = {.cause = is_truncated ? DROP_TRUNCATED : DROP_MALFORMED,
                                .link_type = link_type};
    long at = find_udp(link_type, frame, bytes, &datagram);
    if (at == NOT_UDP || at == IS_FRAGMENT)
        datagram.cause = at == NOT_UDP ? DROP_FOREIGN : DROP_FRAGMENT;
    if (at < 0)
        return datagram;

    size_t length = load_be16(frame + at + 4);
    datagram.sender_port = load_be16(frame + at);
    datagram.flow.port = load_be16(frame + at + 2);
    if (length >= UDP_HEADER && (size_t)at + length <= bytes) {
        datagram.payload = frame + at + UDP_HEADER;
        datagram.bytes = length - UDP_HEADER;
    }
    return datagram;
}
