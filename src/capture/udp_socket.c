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

static int join_group(int fd, const struct udp_url *url, unsigned interface)
{
    bool is_ipv6 = url->address.any.sa_family == AF_INET6;
    int level = is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IP;
    struct group_source_req request = {.gsr_interface = interface};
    memcpy(&request.gsr_group, &url->address.any, url->address.length);
    memcpy(&request.gsr_source, &url->sender.any, url->sender.length);
    set_option(fd, level, is_ipv6 ? IPV6_MULTICAST_ALL : IP_MULTICAST_ALL, 0);
    if (url->sender.length)
        return setsockopt(fd, level, MCAST_JOIN_SOURCE_GROUP, &request, sizeof(request));
    return setsockopt(fd, level, MCAST_JOIN_GROUP,
                      &(struct group_req){interface, request.gsr_group}, sizeof(struct group_req));
}

static bool is_wildcard(const struct address *address)
{
    return address->any.sa_family == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
                                              : address->v4.sin_addr.s_addr == INADDR_ANY;
}

static int bind_socket(int fd, const char *name, struct udp_url url,
                       const struct input_config *input, struct error *err)
{
    struct address address = url.address;
    bool multicast = address_is_multicast(&address);
    unsigned interface = multicast && input->interface ? if_nametoindex(input->interface) : 0;
    if (multicast && input->interface && !interface)
        return error_set(err, "input.interface: there is no %s; `ip link` lists them",
                         input->interface);
    if (multicast && address.any.sa_family == AF_INET6) {
        interface = interface ? interface : address.v6.sin6_scope_id;
        address.v6.sin6_scope_id = interface;
        /* IPv6 matches memberships by group alone, whichever interface a packet came in on. */
        set_option(fd, SOL_SOCKET, SO_BINDTOIFINDEX, (int)interface);
    }

    /* Several sockets can share a multicast group. On a unicast port they would take each other's
     * packets, unless each is connected to its sender. Connecting narrows a wildcard to one local
     * address, so there it is done only if it must be. */
    bool connects = !multicast && url.sender.length && (url.shares_port || !is_wildcard(&address));
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, multicast || connects || url.shares_port);
    if (bind(fd, &address.any, address.length) < 0)
        return error_set(err, "cannot listen on %s: %m%s", name,
                         errno == EADDRINUSE      ? "; `ss -ulpn` shows who has the port"
                         : errno == EADDRNOTAVAIL ? "; give an address of this host, or 0.0.0.0"
                         : multicast              ? "; set input.interface"
                                                  : "");
    /* Port 0 stands for any of the sender's ports. */
    url.sender.v4.sin_port = 0;
    if (connects && connect(fd, &url.sender.any, url.sender.length) < 0)
        return error_set(err, "cannot listen on %s: %m; check the route to the sender", name);
    if (multicast && join_group(fd, &url, interface) < 0)
        return error_set(err, "cannot join %s: %m; check input.interface", name);
    return 0;
}

int udp_socket_open(const char *name, struct udp_url url, const struct input_config *input,
                    struct error *err)
{
    int fd = socket(url.address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return error_set(err, "cannot open a socket for %s: %m", name);
    /* SO_RCVBUFFORCE needs CAP_NET_ADMIN. The fallback, SO_RCVBUF, silently clamps to rmem_max. */
    if (set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, (int)input->socket_buffer) < 0)
        set_option(fd, SOL_SOCKET, SO_RCVBUF, (int)input->socket_buffer);
    set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
    set_option(fd, SOL_SOCKET, SO_RXQ_OVFL, 1);
    set_option(fd, IPPROTO_UDP, UDP_GRO, input->gro);
    if (bind_socket(fd, name, url, input, err) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

bool udp_socket_lost_membership(int fd, const struct udp_url *url, const struct input_config *input)
{
    const struct address *address = &url->address;
    if (!address_is_multicast(address))
        return false;
    unsigned interface = input->interface ? if_nametoindex(input->interface) : 0;
    if (!input->interface && address->any.sa_family == AF_INET6)
        interface = address->v6.sin6_scope_id;
    /* Joining fails for a socket that is already a member, so success means that the membership was
     * lost. */
    return (interface || !input->interface) && join_group(fd, url, interface) == 0;
}
