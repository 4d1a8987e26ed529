/* substream_table.h: the substreams that have been seen, which of them are wanted, and the rate,
 * format and tuning of each. The table outlives segments. */
#pragma once

#include "base/counters.h"
#include "base/segment.h"
#include "protocol/protocol.h"

struct substream_entry {
    uint32_t id;
    struct context context;
    struct timestamp context_timestamp;
    uint64_t format_code;   /* of its latest data packet that had one */
    size_t n_queued;        /* its data packets in the acquire queue */
    bool has_queued_change; /* a change to its context is in that queue too */
    bool is_refused;        /* it cannot join this segment; its packets are dropped as `refusal` */
    enum drop_cause refusal;
    bool is_out_of_step; /* its clock is too far from the running segment's */
    bool has_sent;       /* samples, not only context */
    uint64_t used;       /* the table's `uses` at the last lookup */
    uint32_t flow_mask;  /* a bit for each flow in the acquire queue, by hash */

    /* Its part in the last segment. */
    bool is_member;
    bool was_sending; /* to the end */
    bool was_steady;  /* that, and its sequence did not break */
    bool is_awaited;  /* it was sending, and has too few packets in the acquire queue so far */
    double usual_lag_bits;
};

struct substream_table {
    const struct config *config;
    struct substream_entry entries[4 * MAX_SUBSTREAMS];
    unsigned n_entries;
    uint16_t hints[SUBSTREAM_HASHES]; /* by substream_hash: the entry that was last found */
    uint64_t uses;
    bool is_live;
    uint64_t wanted[MAX_SIGNALS]; /* signal ids in output order; none means all */
    unsigned n_wanted;
    const struct protocol_ops *protocol; /* NULL until it is known */
    struct counting counting;
    /* One for each source, or 0 if the packets give the substream ids. */
    unsigned n_fixed_substreams;
    bool must_convert;           /* some substream's context calls for describe_convert */
    unsigned reported_overrides; /* context fields already reported as overridden */
};

/* A substream's context, with the config's overrides applied. */
struct description {
    struct format format;
    long double rate_hz;
    double frequency_hz, reference_db;
    double adjustment_ns;
    unsigned interleave, interleave_run;
    struct channels channels;
    uint32_t heap_bytes, packet_bits;
    bool inverted;
    unsigned missing; /* needed context fields that neither the context nor the config gives */
};

static inline unsigned description_stride_bits(const struct description *description)
{
    return format_sample_bits(description->format) * description->interleave *
           channels_per_packet(&description->channels);
}

void substream_table_init(struct substream_table *table, const struct config *config, bool is_live);
/* Forgets every substream. */
void substream_table_set_protocol(struct substream_table *table,
                                  const struct protocol_ops *protocol, unsigned n_sources);
/* Whether the signals are known without the packets. */
static inline bool substream_table_is_fixed(const struct substream_table *table)
{
    return table->n_wanted || table->n_fixed_substreams;
}
/* Returns the id of a substream's first signal. */
uint64_t substream_table_signal(const struct substream_table *table, uint32_t substream_id,
                                unsigned interleave);
bool substream_table_wants(const struct substream_table *table, uint32_t substream_id);
/* If the config has per-signal values, products of signal pairs or a live pipe, restricts the
 * wanted signals to this segment's, so that each keeps its index when another falls silent. */
void substream_table_fix_signals(struct substream_table *table, const struct segment *segment);
/* Returns the substream's entry, adding one if it is new. In a full table, the entry that is least
 * likely to be needed gives way. Returns NULL if all are in use. */
struct substream_entry *substream_table_find(struct substream_table *table, uint32_t substream_id);

struct description substream_table_describe(const struct substream_table *table,
                                            const struct context *context);
/* Sets the frequency and the inversion of each signal, by `input` and the contexts. */
void substream_table_tune(struct substream_table *table, const struct input_config *input,
                          struct segment *segment);
/* Returns what description_matches compares, for a segment. */
struct description description_of_segment(const struct segment *segment);
/* Returns what changed, as the reason for a new segment, or NULL if the segment can continue. */
const char *description_change(const struct description *from, const struct description *to);
/* Whether two substreams can share a segment. */
bool description_matches(const struct description *a, const struct description *b);
/* Warns, once for each key, if the config overrides the context with a different value. */
void substream_table_report_overrides(struct substream_table *table, const struct context *context);
/* Sets an error that names the keys that would describe the substream, and returns -1. */
int substream_table_refuse_undescribed(const struct substream_table *table,
                                       const struct substream_entry *entry, struct error *err);
