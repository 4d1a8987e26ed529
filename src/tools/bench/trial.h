/* trial.h: a trial is one timed run of the real pipeline, or of a bare receiver for comparison. */
#pragma once

#include "base/counters.h"
#include "engine/engine.h"
#include "tools/bench/bench.h"
#include "tools/sender/sender.h"

enum transport {
    TRANSPORT_MEMORY,
    TRANSPORT_UDP,
    TRANSPORT_PCAP,
};

struct trial {
    /* Its sources are the benchmark's own. In a memory run they are only names, and are not opened.
     */
    const struct config *config;
    const struct schedule *schedule;
    enum transport transport;
    struct text_list destinations; /* where the sender sends to */
    struct bench_link link;
    int sender_namespace; /* with `link.is_veth` */
    char changes[64];     /* a setting that only this trial has changed, or empty */
    double seconds;
    double bits_per_s; /* the sample data rate to send at; 0 is unpaced */
    double faults;     /* memory only: see struct traffic */
    /* For comparison: run one job at a time, or do so with memory that is not pinned. */
    bool is_serial, is_pageable;
    struct copy_rates ceilings;
};

struct outcome {
    double bits_per_s;      /* rate of samples placed, measured after the warm-up */
    double sent_bits_per_s; /* over the whole run */
    uint64_t sent;          /* packets */
    struct counters counters;
    double backlog_s;      /* time that the pipeline needed to catch up after the sender stopped */
    double spectrum_error; /* largest relative error, or NaN if no row could be checked */
    const char *busiest_stage;
    double load;         /* share of the time for which that stage was busy */
    double latency_s[3]; /* the 50th, 99th and 99.9th percentile */
};

int trial_run(const struct trial *trial, struct outcome *outcome, struct error *err);
/* Measures the total rate, in bits of samples per second, at which a plain recvmmsg loop receives
 * from the same sender. */
int trial_run_bare(const struct trial *trial, double *bits_per_s, struct error *err);

/* Returns how long a trial runs before the measurement starts. */
static inline int64_t trial_warmup_ns(const struct trial *trial)
{
    return (int64_t)(MIN(trial->seconds, trial->transport == TRANSPORT_MEMORY ? 0.1 : 0.5) * 1e9);
}

/* True if every packet was placed and the backlog was small. A large backlog means that buffers
 * were filling up, so a longer run would have lost packets. */
static inline bool outcome_is_lossless(const struct outcome *outcome, double seconds)
{
    return outcome->counters.packets == outcome->sent &&
           outcome->backlog_s < 0.05 + 0.005 * seconds;
}
