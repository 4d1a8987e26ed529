/* bench.h: `wirefft bench`. Measures the input rate that this host can process, and finds the
 * compute settings that are fastest. */
#pragma once

#include "config/config.h"

struct bench_request {
    const struct config_request *config;
    bool memory, udp, pcap; /* the transports to measure */
    bool compares;          /* also time other compute settings than the configured ones */
    bool as_json;
    double seconds; /* of each timed run */
    /* The only rate to try on the network. 0 searches for the highest lossless rate. */
    double bits_per_s;
    /* If above 0, one more memory run loses this share of the packets and reorders as many. */
    double faults;
    unsigned n_sockets;
    size_t payload_bytes;
};

/* Runs the benchmark and prints the results. Fails if any run's spectra are wrong. */
int bench_run(const struct bench_request *request, struct error *err);
