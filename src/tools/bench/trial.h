/* trial.h: one timed run of the real pipeline, or of a bare receiver to compare it with. */
#pragma once

#include "base/counters.h"
#include "engine/engine.h"
#include "tools/sender/sender.h"

enum transport {
    TRANSPORT_MEMORY,
    TRANSPORT_UDP,
    TRANSPORT_PCAP,
};

struct trial {
    const struct config *config; /* its sources are loopback ports, or mere names for memory */
    const struct schedule *schedule;
    enum transport transport;
    struct text_list destinations; /* of the sender */
    double seconds;
    double bits_per_s; /* of samples that the sender is to send; 0: as many as it can */
    double faults;     /* memory only: see struct traffic */
    bool is_serial, is_pageable;
    struct copy_rates ceilings;
};

struct outcome {
    double bits_per_s;      /* of samples placed, once the run had settled */
    double sent_bits_per_s; /* over the whole run */
    uint64_t sent;          /* packets */
    struct counters counters;
    double backlog_s; /* how long it took to catch up once the sender had ended */
    double spectrum_error;
    const char *limit;   /* the busiest stage */
    double load;         /* its share of the time */
    double latency_s[3]; /* the 50th, 99th and 99.9th percentile */
};

int trial_run(const struct trial *trial, struct outcome *outcome, struct error *err);
/* Bits of samples per second that recvmmsg alone takes from the same sender, in all. */
int trial_run_bare(const struct trial *trial, double *bits_per_s, struct error *err);

/* How long a run goes on before its rate is taken. */
static inline int64_t trial_settling_ns(const struct trial *trial)
{
    return (int64_t)(MIN(trial->seconds, 0.5) * 1e9);
}

/* Nothing was lost, and no buffer was hiding a loss to come. */
static inline bool outcome_is_lossless(const struct outcome *outcome, double seconds)
{
    return outcome->counters.packets == outcome->sent &&
           outcome->backlog_s < 0.05 + 0.005 * seconds;
}
