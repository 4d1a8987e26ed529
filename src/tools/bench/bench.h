/* bench.h: `wirefft bench`. What can this host take, and with which settings? */
#pragma once

#include "config/config.h"

struct bench_request {
    const struct config_request *config;
    bool memory, udp, pcap; /* the ways to feed it */
    bool compares;          /* other compute settings too */
    bool as_json;
    double seconds;    /* of each timed run */
    double bits_per_s; /* the one rate to try on the network; 0 searches for the highest */
    double faults;     /* share of the packets to lose, and to reorder, in one more memory run */
    unsigned n_sockets;
    size_t payload_bytes;
};

/* Fails if any run's spectra are wrong. */
int bench_run(const struct bench_request *request, struct error *err);
