/* Checks the network interfaces (state and MTU) and the limit on socket buffers. */
#include "tools/check/findings.h"

#include "base/address.h"
#include "base/quantity.h"
#include "capture/udp_url.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    JUMBO_MTU = 9000,
    MAX_REPORTED = 64,
};

/* The interfaces that have been reported, since many sources may share one. */
struct reported {
    char names[MAX_REPORTED][IFNAMSIZ];
    unsigned count;
};

/* Above this rate, an MTU of 1500 costs most of a core for each socket. */
static const double jumbo_bits_per_s = 2e9;

static bool is_first_report(struct reported *reported, const char *name)
{
    for (unsigned i = 0; i < reported->count; i++)
        if (strcmp(reported->names[i], name) == 0)
            return false;
    if (reported->count < MAX_REPORTED)
        snprintf(reported->names[reported->count++], IFNAMSIZ, "%s", name);
    return true;
}

static void check_interface(struct findings *findings, const struct config *config,
                            struct reported *reported, const char *name)
{
    if (!is_first_report(reported, name))
        return;
    struct ifreq request = {0}, state;
    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
    state = request;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool exists = ioctl(fd, SIOCGIFMTU, &request) == 0 && ioctl(fd, SIOCGIFFLAGS, &state) == 0;
    close(fd);
    if (!exists)
        findings_add(findings, SEVERITY_FAILURE, "ip link", "there is no interface %s", name);
    else if (!(state.ifr_flags & IFF_UP))
        findings_add(findings, SEVERITY_ADVICE,
                     findings_quote("sudo ip link set", name, " up").text, "%s is down", name);
    else if (request.ifr_mtu < JUMBO_MTU && !(findings_input_bits_per_s(config) < jumbo_bits_per_s))
        findings_add(
            findings, SEVERITY_ADVICE, findings_quote("sudo ip link set", name, " mtu 9000").text,
            "%s has an MTU of %d: larger frames are dropped uncounted, and high rates need them",
            name, request.ifr_mtu);
    else
        findings_add(findings, SEVERITY_OK, NULL, "%s has an MTU of %d", name, request.ifr_mtu);
}

static bool same_host(const struct address *address, const struct sockaddr *other)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_ARE_ADDR_EQUAL(&address->v6.sin6_addr,
                                  &((const struct sockaddr_in6 *)other)->sin6_addr);
    return address->v4.sin_addr.s_addr == ((const struct sockaddr_in *)other)->sin_addr.s_addr;
}

/* Checks the interface that has this address. For a wildcard or multicast address, checks every
 * interface of that address family except loopback. */
static void check_address(struct findings *findings, const struct config *config,
                          struct reported *reported, const struct address *address)
{
    const struct address wildcard = {.any.sa_family = address->any.sa_family};
    bool is_any = address_is_multicast(address) || same_host(address, &wildcard.any);
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        if (!entry->ifa_addr || entry->ifa_addr->sa_family != address->any.sa_family ||
            (is_any ? entry->ifa_flags & IFF_LOOPBACK : !same_host(address, entry->ifa_addr)))
            continue;
        check_interface(findings, config, reported, entry->ifa_name);
    }
    freeifaddrs(all);
}

void check_network(struct findings *findings, const struct config *config)
{
    const struct input_config *input = &config->input;
    struct reported reported = {0};
    bool has_socket = false;
    for (size_t i = 0; i < input->sources.count; i++) {
        const char *name = input->sources.items[i];
        struct udp_url url;
        struct error unused;
        if (text_starts_with(name, source_pcap_live.scheme) && !text_ends_with(name, "/any"))
            check_interface(findings, config, &reported, name + strlen(source_pcap_live.scheme));
        if (udp_url_parse(name, &url, &unused) < 0)
            continue;
        has_socket = true;
        if (input->interface && address_is_multicast(&url.address))
            check_interface(findings, config, &reported, input->interface);
        else
            check_address(findings, config, &reported, &url.address);
    }
    if (!has_socket)
        return;
    char command[96];
    double limit = findings_read_number("/proc/sys/net/core", "rmem_max");
    snprintf(command, sizeof(command), "sudo sysctl -w net.core.rmem_max=%jd",
             (intmax_t)input->socket_buffer);
    if (!isnan(limit))
        findings_add(findings, limit < (double)input->socket_buffer ? SEVERITY_ADVICE : SEVERITY_OK,
                     command,
                     "socket buffers are limited to %s, and input.socket_buffer asks for %s",
                     quantity_label_bytes(limit).text,
                     quantity_label_bytes((double)input->socket_buffer).text);
}
