/* substream_table.h: the lanes that have been heard of, which of them are wanted, and what each
 * carries. */
#pragma once

#include "base/counters.h"
#include "base/segment.h"
#include "protocol/protocol.h"

struct substream_entry {
    uint32_t id;
    struct context context;
    struct timestamp context_timestamp;
    uint64_t format_code; /* of its latest data packet that had any */
    size_t acquire_queue; /* its data packets in the opening */
    bool is_retuned;      /* a context packet that changes it waits there too */
    bool is_refused;      /* it cannot join this segment, for `refusal` */
    enum drop_cause refusal;
};

struct table {
    const struct config *config;
    struct substream_entry entries[4 * MAX_SUBSTREAMS];
    unsigned n_entries;
    uint64_t wanted[MAX_SIGNALS]; /* signal ids in output order; none means all */
    unsigned n_wanted;
    unsigned n_fixed_substreams; /* 0 where the packets decide which lanes there are */
    bool is_recording;           /* context comes from metadata */
    unsigned disagreements;      /* context fields already reported as overridden */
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

void substream_table_init(struct table *table, const struct config *config);
/* Whether the signals are known without the packets. */
static inline bool substream_table_is_fixed(const struct table *table)
{
    return table->n_wanted || table->n_fixed_substreams;
}
bool substream_table_wants(const struct table *table, uint32_t substream_id);
/* If the config gives values per signal or pairs them, wants just these from now on, so that each
 * keeps its place when another falls silent. */
void substream_table_fix_signals(struct table *table, const struct segment *segment);
/* Adds the lane if it is new, in place of one that was not heard lately. NULL if there is no room.
 */
struct substream_entry *substream_table_find(struct table *table, uint32_t substream_id);

struct description substream_table_describe(const struct table *table,
                                            const struct context *context);
/* NULL if a segment can run on from one to the other, else what changed. */
const char *description_change(const struct description *from, const struct description *to);
/* Whether two lanes can share a segment. */
bool description_matches(const struct description *a, const struct description *b);
/* Warns, once for each key, where a set key overrides the context. */
void substream_table_report_overrides(struct table *table, const struct context *context);
/* Fails, naming the keys that would describe the lane. */
int substream_table_refuse_undescribed(const struct table *table,
                                       const struct substream_entry *entry, struct error *err);
