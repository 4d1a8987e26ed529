/* udp_url.h: parses udp://[SENDER@]ADDRESS:PORT. */
#pragma once

#include "base/address.h"

struct udp_url {
    struct address address;
    struct address sender; /* has length 0 if every sender is taken */
    bool shares_port;      /* another source has this port, and they differ in their senders */
};

/* Leaves `shares_port` false. */
int udp_url_parse(const char *text, struct udp_url *url, struct error *err);
/* Returns the address as in struct origin. */
uint32_t udp_url_host(const struct address *address);
