/* bench.h: `wirefft bench`. Measures the input rate that this host can process, and finds the
 * compute settings that are fastest. */
#pragma once

#include "config/config.h"

/* How the packets of a network run travel. */
struct bench_link {
    bool is_veth, is_multicast, omits_checksum;
    unsigned n_sockets;
    unsigned senders; /* threads for each socket */
};

/* `n_sockets` and `senders` may be 0, for their defaults. */
struct bench_request {
    const struct config_request *config;
    const char *ring;       /* the first output's path, or NULL to discard its rows */
    bool memory, udp, pcap; /* the transports to measure */
    bool compares;          /* also time other compute settings than the configured ones */
    bool as_json;
    double seconds;   /* of each timed run */
    unsigned repeats; /* of the memory run with the configured settings */
    /* The only rate to try on the network, where 0 searches for the highest lossless one. With no
     * network run, it is the pace of the memory runs. */
    double bits_per_s;
    /* If above 0, one more memory run loses this share of the packets and reorders as many. */
    double faults;
    struct bench_link link;
    size_t payload_bytes;
};

/* Runs the benchmark and prints the results. Fails if any run's spectra are wrong. */
int bench_run(const struct bench_request *request, struct error *err);
