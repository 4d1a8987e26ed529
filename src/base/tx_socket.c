#include "base/tx_socket.h"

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

struct tx_socket {
    int fd;
    bool gso;
    const char *destination;
    unsigned n_datagrams, n_messages;
    size_t header_bytes;
    size_t datagram_bytes; /* size of each datagram in the last message */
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

int tx_socket_open(struct tx_socket **out, const char *destination, struct tx_options options,
                   struct error *err)
{
    struct address address;
    if (!text_starts_with(destination, UDP_SCHEME) || text_starts_with(destination, UDP_SCHEME ":"))
        return error_usage(err, "the destination %s is not udp://HOST:PORT", destination);
    if (address_parse_udp(destination, &address, err) < 0)
        return -1;

    struct tx_socket *tx_socket = memory_new(1, sizeof(*tx_socket));
    tx_socket->fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    tx_socket->gso = options.gso && !options.omits_checksum;
    int omits_checksum = options.omits_checksum;
    tx_socket->destination = destination;
    if (tx_socket->fd < 0 ||
        setsockopt(tx_socket->fd, SOL_SOCKET, SO_NO_CHECK, &omits_checksum,
                   sizeof(omits_checksum)) < 0 ||
        (options.interface && address_is_multicast(&address) &&
         choose_interface(tx_socket->fd, &address, options.interface) < 0) ||
        connect(tx_socket->fd, &address.any, address.length) < 0) {
        error_describe(err, false, "cannot send to %s: %m", destination);
        tx_socket_close(tx_socket);
        return -1;
    }
    *out = tx_socket;
    return 0;
}

struct tx_socket *tx_socket_share(const struct tx_socket *tx_socket)
{
    struct tx_socket *shared = memory_new(1, sizeof(*shared));
    shared->fd = dup(tx_socket->fd);
    shared->gso = tx_socket->gso;
    shared->destination = tx_socket->destination;
    return shared;
}

void tx_socket_close(struct tx_socket *tx_socket)
{
    if (tx_socket && tx_socket->fd >= 0)
        close(tx_socket->fd);
    free(tx_socket);
}

uint8_t *tx_socket_header(struct tx_socket *tx_socket)
{
    return tx_socket->headers + tx_socket->header_bytes;
}

/* Tries to append the newest datagram to the last message as a GSO segment, and returns whether it
 * did. The datagram's iovecs directly follow those of that message. */
static bool join_last_message(struct tx_socket *tx_socket, size_t bytes)
{
    if (!tx_socket->gso || !tx_socket->n_messages || bytes != tx_socket->datagram_bytes || !bytes)
        return false;
    struct msghdr *message = &tx_socket->messages[tx_socket->n_messages - 1].msg_hdr;
    size_t count = message->msg_iovlen / 2 + 1;
    if (count > GSO_DATAGRAMS || count * bytes > GSO_BYTES)
        return false;

    uint16_t size = (uint16_t)bytes;
    message->msg_iovlen += 2;
    message->msg_control = tx_socket->control[tx_socket->n_messages - 1];
    message->msg_controllen = sizeof(tx_socket->control[0]);
    struct cmsghdr *item = message->msg_control;
    *item = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(size)), .cmsg_level = IPPROTO_UDP, .cmsg_type = UDP_SEGMENT};
    memcpy(CMSG_DATA(item), &size, sizeof(size));
    return true;
}

int tx_socket_add(struct tx_socket *tx_socket, size_t header_bytes, const uint8_t *payload,
                  size_t payload_bytes, struct error *err)
{
    struct iovec *vectors = tx_socket->vectors[tx_socket->n_datagrams++];
    vectors[0] = (struct iovec){tx_socket_header(tx_socket), header_bytes};
    vectors[1] = (struct iovec){(void *)payload, payload_bytes};
    tx_socket->header_bytes += header_bytes;
    if (!join_last_message(tx_socket, header_bytes + payload_bytes))
        tx_socket->messages[tx_socket->n_messages++].msg_hdr =
            (struct msghdr){.msg_iov = vectors, .msg_iovlen = 2};
    tx_socket->datagram_bytes = header_bytes + payload_bytes;

    bool is_full = tx_socket->n_datagrams == DATAGRAMS || tx_socket->header_bytes > MAX_DATAGRAM;
    return is_full ? tx_socket_flush(tx_socket, err) : 0;
}

int tx_socket_flush(struct tx_socket *tx_socket, struct error *err)
{
    int rc = 0;
    for (unsigned done = 0; done < tx_socket->n_messages && rc == 0;) {
        int sent =
            sendmmsg(tx_socket->fd, tx_socket->messages + done, tx_socket->n_messages - done, 0);
        /* Ignore ECONNREFUSED: like a digitiser, keep sending even if nothing is listening. */
        if (sent < 0 && errno != EINTR && errno != ECONNREFUSED)
            rc = error_set(err, "cannot send to %s: %m%s", tx_socket->destination,
                           errno == EMSGSIZE || (errno == EINVAL && tx_socket->gso)
                               ? "; lower --payload"
                               : "");
        done += (unsigned)MAX(sent, 0);
    }
    tx_socket->n_datagrams = tx_socket->n_messages = 0;
    tx_socket->header_bytes = 0;
    return rc;
}
