#include "service/host_check.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

struct host {
    char text[256];
};

/* Takes off the port, an IPv6 address's brackets and a name's final dot. */
static struct host bare_host(const char *text)
{
    bool is_bracketed = *text == '[';
    text += is_bracketed;
    size_t length = strcspn(text, is_bracketed ? "]" : ":");
    length -= length && text[length - 1] == '.';
    struct host host;
    snprintf(host.text, sizeof(host.text), "%.*s", (int)length, text);
    return host;
}

bool host_is_allowed(const char *header, const struct text_list *names)
{
    struct host host = bare_host(header);
    struct in6_addr address;
    bool is_allowed = inet_pton(*header == '[' ? AF_INET6 : AF_INET, host.text, &address) == 1 ||
                      strcasecmp(host.text, "localhost") == 0;
    for (size_t i = 0; i < names->count; i++)
        is_allowed |= strcasecmp(host.text, bare_host(names->items[i]).text) == 0;
    return is_allowed;
}
