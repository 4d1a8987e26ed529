#include "base/address.h"

#include "base/text.h"

#include <ctype.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int address_parse(const char *text, const char *default_host, struct address *address,
                  struct error *err)
{
    const char *colon = strrchr(text, ':');
    char *end = NULL;
    long port = colon && isdigit((unsigned char)colon[1]) ? strtol(colon + 1, &end, 10) : 0;
    if (port < 1 || port > 65535 || *end)
        return error_usage(err, "\"%s\" needs a port from 1 to 65535, as in 0.0.0.0:4991", text);

    int length = (int)(colon - text);
    bool bracketed = length > 1 && text[0] == '[' && colon[-1] == ']';
    char host[256];
    snprintf(host, sizeof(host), "%.*s", length - 2 * bracketed, text + bracketed);
    if (!bracketed && strchr(host, ':'))
        return error_usage(err, "\"%s\": an IPv6 address needs brackets, as in [::1]:4991", text);

    struct addrinfo hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV}, *found;
    int rc = getaddrinfo(*host ? host : default_host, colon + 1, &hints, &found);
    /* No usage error: at boot the resolver may not know the name yet. */
    if (rc || !found)
        return error_set(err, "cannot resolve \"%s\": %s", host, gai_strerror(rc));
    /* A name such as localhost may resolve to both families. Prefer IPv4, which most digitisers
     * use. */
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found; other; other = other->ai_next)
        if (other->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = other;
    *address = (struct address){.length = chosen->ai_addrlen};
    memcpy(&address->v6, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}

int address_parse_udp(const char *url, struct address *address, struct error *err)
{
    if (!text_starts_with(url, UDP_SCHEME))
        return error_usage(err, "%s is not udp://HOST:PORT", url);
    return address_parse(url + strlen(UDP_SCHEME), "0.0.0.0", address, err);
}

bool address_is_multicast(const struct address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_MULTICAST(&address->v6.sin6_addr);
    return IN_MULTICAST(ntohl(address->v4.sin_addr.s_addr));
}

bool address_is_loopback(const struct address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(v6) ||
               (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
    return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

int address_parse_local(const char *path, struct sockaddr_un *address, struct error *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address->sun_path))
        return error_usage(err, "a socket's path has at most %zu bytes, and %s has more",
                           sizeof(address->sun_path) - 1, path);
    memcpy(address->sun_path, path, strlen(path));
    return 0;
}
