/* rate_meter.h: measures a live input's sample rate against the packets' arrival, and warns if it
 * is not the rate in use. Nothing else shows a wrong rate, though it scales every frequency. */
#pragma once

#include "sequencer/sequencer.h"

/* A zeroed struct is ready for use. */
struct rate_meter {
    struct seq_progress marks[11]; /* about a second apart, the oldest first */
    unsigned n_marks;
    double nominal_hz;
    double measured_hz; /* 0 until it is known */
    double warned_hz;   /* the nominal rate that has had its warning */
};

void rate_meter_update(struct rate_meter *meter, struct seq_progress progress, double nominal_hz);
