#include "capture/udp_url.h"

#include "protocol/origin.h"

#include <stdio.h>

int udp_url_parse(const char *text, struct udp_url *url, struct error *err)
{
    *url = (struct udp_url){0};
    const char *at = strchr(text, '@');
    if (!at || !text_starts_with(text, UDP_SCHEME))
        return address_parse_udp(text, &url->address, err);

    const char *sender = text + strlen(UDP_SCHEME);
    int length = (int)(at - sender);
    char with_port[300];
    snprintf(with_port, sizeof(with_port), "%.*s:1", length, sender);
    if (*sender != '[' ? memchr(sender, ':', (size_t)length) != NULL : at[-1] != ']')
        return error_usage(
            err, "%s: the sender is a host with no port, such as 10.0.0.2 or [fd00::2]", text);
    if (length && address_parse(with_port, "", &url->sender, err) < 0)
        return -1;
    bool is_ipv6 = url->sender.any.sa_family == AF_INET6;
    if (address_parse(at + 1, is_ipv6 ? "::" : "0.0.0.0", &url->address, err) < 0)
        return -1;
    if (length && (url->sender.any.sa_family != url->address.any.sa_family ||
                   address_is_multicast(&url->sender)))
        return error_usage(
            err, "%s: before the @ goes one host, of the same IP version as the address after it",
            text);
    return 0;
}

uint32_t udp_url_host(const struct address *address)
{
    return address->any.sa_family == AF_INET6 ? origin_host(&address->v6.sin6_addr, true)
                                              : origin_host(&address->v4.sin_addr, false);
}
