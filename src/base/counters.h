/* counters.h: packet counters and drop causes. Sidecar files, log messages and the final summary
 * all use the one table of causes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum drop_cause {
    DROP_KERNEL,
    DROP_RING,
    DROP_LATE,
    DROP_DUPLICATE,
    DROP_STRAY,
    DROP_MALFORMED,
    DROP_FOREIGN,
    DROP_NO_CONTEXT,
    DROP_TRUNCATED,
    DROP_FRAGMENT,
    DROP_INVALID,
    DROP_CHECKSUM,
    DROP_CAUSES
};

struct drop_info {
    const char *name;
    const char *advice; /* what happened, and what to change */
};

extern const struct drop_info drop_causes[DROP_CAUSES];

/* received = packets + context + held + the sum of dropped. */
struct counters {
    uint64_t received; /* reached this host, or were read from a file */
    uint64_t packets;  /* placed: given a position in the sample ring */
    uint64_t context;  /* context packets, which describe samples but carry none */
    uint64_t held;     /* buffered until the sequencer decides; the only count that can fall */
    uint64_t bytes;    /* of placed samples */
    uint64_t samples;  /* placed, over all signals */
    uint64_t samples_missing;
    uint64_t non_finite; /* samples that count both as placed and as missing */
    uint64_t dropped[DROP_CAUSES];
};

struct counters counters_since(const struct counters *now, const struct counters *before);
uint64_t counters_dropped(const struct counters *counters);
/* Appends "3 late, 1 stray", or "none". */
void counters_list_drops(const struct counters *counters, char *text, size_t size);
/* Counts placed samples as missing too, because they are not finite. */
void counters_add_non_finite(struct counters *counters, uint64_t samples);
double counters_missing_share(const struct counters *counters);
