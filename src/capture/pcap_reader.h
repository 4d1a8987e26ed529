/* pcap_reader.h: reads UDP datagrams from a libpcap handle, for both live and file sources. */
#pragma once

#include "capture/arrival.h"
#include "capture/filter.h"
#include "capture/fragments.h"
#include "capture/mirror.h"
#include "capture/reader.h"

/* The state of a pcapng file, as of the block that libpcap is reading. */
struct pcapng {
    bool is_active, is_big_endian;
    size_t block_left; /* unread bytes of the block */
    int *link_types;   /* of the section's interfaces */
    size_t n_interfaces;
    uint32_t first_snap_bytes;
    bool is_cut; /* the block's packet was longer than libpcap is told */
};

struct pcap_reader {
    pcap_t *pcap;
    const char *name;
    int link_type;   /* of the latest packet */
    int64_t tick_ns; /* unit of a header's tv_usec */
    struct reader *reader;
    char *file_buffer;
    struct pcapng pcapng;
    struct fragments *fragments;
    struct filter *filter; /* or NULL */
    unsigned abandoned;    /* incomplete datagrams not yet counted as drops */
    int64_t last_arrival_ns;
    struct arrival_clock *clock; /* for a live interface; else NULL */
    bool is_headerless;          /* the datagrams may have no counter */
    struct mirror mirror;
};

bool pcap_reader_recognises(struct reader *reader);
/* Opens the pcap or pcapng capture in `reader`, which must outlive `pcap_reader`. */
int pcap_reader_open_file(struct pcap_reader *pcap_reader, struct reader *reader,
                          const struct config *config, struct error *err);
/* Finishes setting up once `pcap` is active: checks the link type and sets the filter. `interface`
 * is NULL for a file. */
int pcap_reader_prepare(struct pcap_reader *pcap_reader, const struct config *config,
                        const char *interface, struct error *err);
/* Must also be called after a failed open. */
void pcap_reader_close(struct pcap_reader *pcap_reader);

/* Reads one packet, and returns what pcap_next_ex returns. The payload is valid until the next
 * call. A fragment that does not complete a datagram, or a frame that the filter refuses, gets the
 * cause DROP_FRAGMENT, and does not count as lost. */
int pcap_reader_next(struct pcap_reader *pcap_reader, struct datagram *datagram,
                     int64_t *arrival_ns);
/* Lists the last datagram from pcap_reader_next, or its drop. */
void pcap_reader_deliver(struct pcap_reader *pcap_reader, const struct datagram *datagram,
                         struct block_writer *block_writer);
/* Returns the origin of a captured datagram. */
struct origin pcap_reader_origin(const struct datagram *datagram, unsigned source);
/* Counts every datagram that still lacks fragments as dropped. Call it at the end of the input. */
void pcap_reader_expire_fragments(struct pcap_reader *pcap_reader,
                                  struct block_writer *block_writer);
