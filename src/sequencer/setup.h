/* setup.h: what the sequencer is told about its input. */
#pragma once

#include "protocol/probe.h"

struct sequencer_setup {
    const struct config *config;  /* must outlive the sequencer */
    struct protocol_probe *probe; /* the sequencer chooses the protocol if it is not yet known */
    unsigned n_sources;
    bool is_live;           /* the caller enforces --duration */
    bool has_arrival_times; /* the packets' arrival_ns are real times; monotonic ones if live */
    int64_t opened_ns;      /* without them: UTC at which the first sample arrived */
};
