#include "capture/udp_socket.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <netinet/udp.h>
#include <unistd.h>

static int set_option(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof(value));
}

int64_t udp_socket_buffer_bytes(int fd)
{
    /* The kernel reports twice the size that was set, to allow for its own overhead. */
    int doubled = 0;
    socklen_t length = sizeof(doubled);
    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &doubled, &length);
    return doubled / 2;
}

uint32_t udp_socket_drops(int fd)
{
    uint32_t info[SK_MEMINFO_VARS] = {0};
    socklen_t length = sizeof(info);
    getsockopt(fd, SOL_SOCKET, SO_MEMINFO, info, &length);
    return info[SK_MEMINFO_DROPS];
}

static int join_group(int fd, const struct address *address, unsigned interface)
{
    if (address->any.sa_family == AF_INET6) {
        struct ipv6_mreq request = {address->v6.sin6_addr, interface};
        set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_ALL, 0);
        return setsockopt(fd, IPPROTO_IPV6, IPV6_JOIN_GROUP, &request, sizeof(request));
    }
    struct ip_mreqn request = {.imr_multiaddr = address->v4.sin_addr,
                               .imr_ifindex = (int)interface};
    set_option(fd, IPPROTO_IP, IP_MULTICAST_ALL, 0);
    return setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &request, sizeof(request));
}

static int bind_socket(int fd, const char *name, struct address address,
                       const struct input_config *input, struct error *err)
{
    bool multicast = address_is_multicast(&address);
    unsigned interface = multicast && input->interface ? if_nametoindex(input->interface) : 0;
    if (multicast && input->interface && !interface)
        return error_set(err, "input.interface: there is no %s; `ip link` lists them",
                         input->interface);
    if (multicast && address.any.sa_family == AF_INET6) {
        interface = interface ? interface : address.v6.sin6_scope_id;
        address.v6.sin6_scope_id = interface;
    }

    /* Several programs can share a multicast group. On a unicast port they would take each other's
     * packets, so allow reuse only for multicast. */
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, multicast);
    if (bind(fd, &address.any, address.length) < 0)
        return error_set(err, "cannot listen on %s: %m%s", name,
                         errno == EADDRINUSE      ? "; `ss -ulpn` shows who has the port"
                         : errno == EADDRNOTAVAIL ? "; give an address of this host, or 0.0.0.0"
                         : multicast              ? "; set input.interface"
                                                  : "");
    if (multicast && join_group(fd, &address, interface) < 0)
        return error_set(err, "cannot join %s: %m; check input.interface", name);
    return 0;
}

int udp_socket_open(const char *name, struct address address, const struct input_config *input,
                    struct error *err)
{
    int fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return error_set(err, "cannot open a socket for %s: %m", name);
    /* SO_RCVBUFFORCE needs CAP_NET_ADMIN. The fallback, SO_RCVBUF, silently clamps to rmem_max. */
    if (set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, (int)input->socket_buffer) < 0)
        set_option(fd, SOL_SOCKET, SO_RCVBUF, (int)input->socket_buffer);
    set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
    set_option(fd, SOL_SOCKET, SO_RXQ_OVFL, 1);
    set_option(fd, IPPROTO_UDP, UDP_GRO, input->gro);
    if (bind_socket(fd, name, address, input, err) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

bool udp_socket_lost_membership(int fd, const struct address *address,
                                const struct input_config *input)
{
    if (!address_is_multicast(address))
        return false;
    unsigned interface = input->interface ? if_nametoindex(input->interface) : 0;
    if (!input->interface && address->any.sa_family == AF_INET6)
        interface = address->v6.sin6_scope_id;
    /* Joining fails for a socket that is already a member, so success means that the membership was
     * lost. */
    return (interface || !input->interface) && join_group(fd, address, interface) == 0;
}
