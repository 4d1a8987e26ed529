/* roster.h: the lanes that have been heard of, which of them are wanted, and what each carries. */
#pragma once

#include "base/counters.h"
#include "base/segment.h"
#include "protocol/protocol.h"

struct roster_entry {
    uint32_t id;
    struct context context;
    struct stamp context_stamp;
    uint64_t traits; /* of its latest data packet that had any */
    size_t waiting;  /* its data packets in the opening */
    bool is_retuned; /* a context packet that changes it waits there too */
    bool is_refused; /* it cannot join this segment, for `refusal` */
    enum drop_cause refusal;
};

struct roster {
    const struct config *config;
    struct roster_entry entries[4 * MAX_LANES];
    unsigned n_entries;
    uint64_t wanted[MAX_SIGNALS]; /* signal ids in output order; none means all */
    unsigned n_wanted;
    unsigned n_fixed_lanes; /* 0 where the packets decide which lanes there are */
    bool is_recording;      /* context comes from metadata */
    unsigned disagreements; /* context fields already reported as overridden */
};

/* What a lane carries, once set keys have overridden its context. */
struct description {
    struct format format;
    long double rate_hz;
    double frequency_hz, reference_db;
    unsigned interleave;
    bool inverted;
    unsigned missing; /* needed context fields that nothing gives */
};

void roster_init(struct roster *roster, const struct config *config);
/* Whether the signals are known without the packets. */
static inline bool roster_is_fixed(const struct roster *roster)
{
    return roster->n_wanted || roster->n_fixed_lanes;
}
bool roster_wants(const struct roster *roster, uint32_t lane_id);
/* If the config gives values per signal or pairs them, wants just these from now on, so that each
 * keeps its place when another falls silent. */
void roster_hold_signals(struct roster *roster, const struct segment *segment);
/* Adds the lane if it is new, in place of one that was not heard lately. NULL if there is no room.
 */
struct roster_entry *roster_find(struct roster *roster, uint32_t lane_id);

struct description roster_describe(const struct roster *roster, const struct context *context);
/* NULL if a segment can run on from one to the other, else what changed. */
const char *description_change(const struct description *from, const struct description *to);
/* Whether two lanes can share a segment. */
bool description_matches(const struct description *a, const struct description *b);
/* Warns, once for each key, where a set key overrides the context. */
void roster_report_overrides(struct roster *roster, const struct context *context);
/* Fails, naming the keys that would describe the lane. */
int roster_refuse_undescribed(const struct roster *roster, const struct roster_entry *entry,
                              struct error *err);
