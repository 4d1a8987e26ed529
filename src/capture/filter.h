/* filter.h: applies input.filter to captured frames, of any link type.
 *
 * A filter judges whole datagrams, since only the first IP fragment has the UDP ports. Unless it
 * speaks of VLANs, it sees a frame as if that had no tags. */
#pragma once

#include "capture/link.h"
#include "config/config.h"

#include <pcap/pcap.h>

struct filter;

/* Checks the syntax of input.filter, if it is set. */
int filter_check(const struct config *config, struct error *err);
/* `interface` is NULL for a capture file. Fails if the filter cannot apply to that link type.
 * input.filter must be set. Call filter_close afterwards, even on failure. */
int filter_open(struct filter **out, const struct config *config, int link_type,
                const char *interface, struct error *err);
/* Accepts NULL. */
void filter_close(struct filter *filter);
/* Makes the kernel leave out most of the frames that the filter would refuse. */
int filter_install(const struct filter *filter, pcap_t *pcap, struct error *err);
/* Whether the filter has words, such as `inbound`, that rest on what only the kernel knows. The
 * kernel then judges a datagram by its first fragment. */
bool filter_needs_kernel(const struct filter *filter);
/* `datagram` is link_decode's result for the frame. */
bool filter_passes(struct filter *filter, const struct pcap_pkthdr *header, const uint8_t *frame,
                   const struct datagram *datagram);
