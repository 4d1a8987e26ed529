/* pcap_reader.h: a libpcap handle read as UDP datagrams, for live and file sources alike. */
#pragma once

#include "capture/fragments.h"
#include "capture/reader.h"

#include <pcap/pcap.h>

struct pcap_reader {
    pcap_t *pcap;
    const char *name;
    int link_type;
    int64_t tick_ns; /* unit of a header's tv_usec */
    struct reader *reader;
    char *file_buffer;
    bool is_pcapng, is_big_endian;
    size_t block_left; /* bytes of the pcapng block being read */
    struct fragments *fragments;
    struct bpf_program filter; /* for what they make; zero if there is none */
    unsigned abandoned;        /* datagrams that stayed in pieces, not yet counted */
    int64_t last_arrival_ns;
    bool has_flow;
    struct flow flow; /* the first */
};

bool pcap_reader_recognises(struct reader *reader);
/* Reads a pcap or pcapng capture from `reader`, which must outlive the tap. */
int pcap_reader_open_file(struct pcap_reader *pcap_reader, struct reader *reader,
                          const struct config *config, struct error *err);
/* Completes a tap whose `pcap` is active: checks the link type and sets the filter. */
int pcap_reader_prepare(struct pcap_reader *pcap_reader, const struct config *config,
                        struct error *err);
/* Also after a failed open. */
void pcap_reader_close(struct pcap_reader *pcap_reader);
int pcap_reader_check_filter(const struct config *config, struct error *err);

/* Returns what pcap_next_ex does. The payload is valid until the next call. A fragment that
 * completes nothing has the cause DROP_FRAGMENT, and is not yet lost. */
int pcap_reader_next(struct pcap_reader *pcap_reader, struct datagram *datagram,
                     int64_t *arrival_ns);
int pcap_reader_deliver(struct pcap_reader *pcap_reader, const struct datagram *datagram,
                        int64_t arrival_ns, struct block_writer *block_writer, struct error *err);
/* At the end: counts the datagrams whose fragments are still awaited. */
void pcap_reader_expire_fragments(struct pcap_reader *pcap_reader,
                                  struct block_writer *block_writer);
