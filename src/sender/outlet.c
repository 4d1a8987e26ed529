#include "sender/outlet.h"

#include "base/address.h"
#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <net/if.h>
#include <netinet/udp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DATAGRAMS = 256,
    GSO_DATAGRAMS = 64,
    GSO_BYTES = 65507,
};

struct outlet {
    int fd;
    bool gso;
    const char *destination;
    unsigned n_datagrams, n_messages;
    size_t header_bytes;
    size_t datagram_bytes; /* of those in the last message */
    struct mmsghdr messages[DATAGRAMS];
    struct iovec vectors[DATAGRAMS][2];
    alignas(struct cmsghdr) uint8_t control[DATAGRAMS][CMSG_SPACE(sizeof(uint16_t))];
    uint8_t headers[2 * MAX_DATAGRAM];
};

static int choose_interface(int fd, const struct address *address, const char *interface)
{
    int index = (int)if_nametoindex(interface);
    struct ip_mreqn request = {.imr_ifindex = index};
    if (!index)
        return -1;
    if (address->any.sa_family == AF_INET6)
        return setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, &index, sizeof(index));
    return setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &request, sizeof(request));
}

int outlet_open(struct outlet **out, const char *destination, const char *interface, bool gso,
                struct error *err)
{
    struct address address;
    if (!text_starts_with(destination, UDP_SCHEME) || text_starts_with(destination, UDP_SCHEME ":"))
        return error_usage(err, "the destination %s is not udp://HOST:PORT", destination);
    if (address_parse_udp(destination, &address, err) < 0)
        return -1;

    struct outlet *outlet = memory_new(1, sizeof(*outlet));
    outlet->fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    outlet->gso = gso;
    outlet->destination = destination;
    if (outlet->fd < 0 ||
        (interface && address_is_multicast(&address) &&
         choose_interface(outlet->fd, &address, interface) < 0) ||
        connect(outlet->fd, &address.any, address.length) < 0) {
        error_describe(err, false, "cannot send to %s: %m", destination);
        outlet_close(outlet);
        return -1;
    }
    *out = outlet;
    return 0;
}

void outlet_close(struct outlet *outlet)
{
    if (outlet && outlet->fd >= 0)
        close(outlet->fd);
    free(outlet);
}

uint8_t *outlet_header(struct outlet *outlet)
{
    return outlet->headers + outlet->header_bytes;
}

/* Returns whether the datagram, whose vectors follow the last message's, could join that. */
static bool join_last_message(struct outlet *outlet, size_t bytes)
{
    if (!outlet->gso || !outlet->n_messages || bytes != outlet->datagram_bytes || !bytes)
        return false;
    struct msghdr *message = &outlet->messages[outlet->n_messages - 1].msg_hdr;
    size_t count = message->msg_iovlen / 2 + 1;
    if (count > GSO_DATAGRAMS || count * bytes > GSO_BYTES)
        return false;

    uint16_t size = (uint16_t)bytes;
    message->msg_iovlen += 2;
    message->msg_control = outlet->control[outlet->n_messages - 1];
    message->msg_controllen = sizeof(outlet->control[0]);
    struct cmsghdr *item = message->msg_control;
    *item = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(size)), .cmsg_level = IPPROTO_UDP, .cmsg_type = UDP_SEGMENT};
    memcpy(CMSG_DATA(item), &size, sizeof(size));
    return true;
}

int outlet_add(struct outlet *outlet, size_t header_bytes, const uint8_t *payload,
               size_t payload_bytes, struct error *err)
{
    struct iovec *vectors = outlet->vectors[outlet->n_datagrams++];
    vectors[0] = (struct iovec){outlet_header(outlet), header_bytes};
    vectors[1] = (struct iovec){(void *)payload, payload_bytes};
    outlet->header_bytes += header_bytes;
    if (!join_last_message(outlet, header_bytes + payload_bytes))
        outlet->messages[outlet->n_messages++].msg_hdr =
            (struct msghdr){.msg_iov = vectors, .msg_iovlen = 2};
    outlet->datagram_bytes = header_bytes + payload_bytes;

    bool is_full = outlet->n_datagrams == DATAGRAMS || outlet->header_bytes > MAX_DATAGRAM;
    return is_full ? outlet_flush(outlet, err) : 0;
}

int outlet_flush(struct outlet *outlet, struct error *err)
{
    for (unsigned done = 0; done < outlet->n_messages;) {
        int sent = sendmmsg(outlet->fd, outlet->messages + done, outlet->n_messages - done, 0);
        /* A digitiser sends whether or not anyone listens. */
        if (sent < 0 && errno != EINTR && errno != ECONNREFUSED)
            return error_set(err, "cannot send to %s: %m%s", outlet->destination,
                             errno == EMSGSIZE || errno == EINVAL ? "; lower --payload" : "");
        done += (unsigned)MAX(sent, 0);
    }
    outlet->n_datagrams = outlet->n_messages = 0;
    outlet->header_bytes = 0;
    return 0;
}
