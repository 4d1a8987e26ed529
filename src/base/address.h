/* address.h: "HOST:PORT" and "[IPV6]:PORT". */
#pragma once

#include "base/error.h"

#include <netinet/in.h>
#include <sys/un.h>

#define UDP_SCHEME "udp://"
#define RTL_TCP_SCHEME "rtl_tcp://"
#define SOAPY_SCHEME "soapy://"
#define ADDRESS_LOOPBACK "127.0.0.1"

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t length;
};

/* Parses and resolves "HOST:PORT". `default_host` stands for an empty host. */
int address_parse(const char *text, const char *default_host, struct address *address,
                  struct error *err);
/* Like address_parse, for "udp://HOST:PORT". An empty host is the IPv4 wildcard. */
int address_parse_udp(const char *url, struct address *address, struct error *err);
bool address_is_multicast(const struct address *address);
bool address_is_loopback(const struct address *address);
/* Builds the address of the UNIX socket at `path`. */
int address_parse_local(const char *path, struct sockaddr_un *address, struct error *err);
