/* tap.h: a libpcap handle read as UDP datagrams, for live and file sources alike. */
#pragma once

#include "capture/link.h"
#include "capture/reader.h"

#include <pcap/pcap.h>

struct tap {
    pcap_t *pcap;
    const char *name;
    int link_type;
    int64_t tick_ns; /* unit of a header's tv_usec */
    char *file_buffer;
    bool has_flow;
    struct datagram flow; /* the first datagram, for its destination */
};

/* Reads a pcap or pcapng capture from `reader`, which must outlive the tap. */
int tap_open_file(struct tap *tap, struct reader *reader, const struct config *config,
                  struct error *err);
/* Completes a tap whose `pcap` is active: checks the link type and sets the filter. */
int tap_prepare(struct tap *tap, const struct config *config, struct error *err);
/* Also after a failed open. */
void tap_close(struct tap *tap);
int tap_check_filter(const struct config *config, struct error *err);

/* Returns what pcap_next_ex does. The payload is valid until the next call. */
int tap_next(struct tap *tap, struct datagram *datagram, int64_t *arrival_ns);
int tap_deliver(struct tap *tap, const struct datagram *datagram, int64_t arrival_ns,
                struct intake *intake, struct error *err);
