/* packet_log.h: what the packets in the sample ring said beside their samples: the time of each, if
 * records have times, and its header fields. Rows look these up by their first sample. Dispatcher
 * thread only. */
#pragma once

#include "base/ranges.h"
#include "base/segment.h"
#include "config/config.h"

struct packet_log {
    const struct input_config *input; /* NULL for a log that is never used */
    const struct segment *segment;
    unsigned n_values; /* of a packet; 0 if there is nothing to keep */
    bool time_runs_on; /* the packets of one record have had different times */
    /* For each substream, in order of position: the bits of a packet, and then its values.
     * Neighbours with equal values are one entry. */
    struct log_entries {
        int64_t *words;
        size_t first, end, capacity; /* in entries */
    } substreams[MAX_SUBSTREAMS];
};

void packet_log_open(struct packet_log *log, const struct input_config *input);
/* Empties the log. `segment` must stay valid. */
void packet_log_begin(struct packet_log *log, const struct segment *segment);
void packet_log_close(struct packet_log *log);

void packet_log_add(struct packet_log *log, unsigned substream, struct range bits,
                    const uint8_t *header, int64_t time_ns);
/* Forgets what no row from `sample` on can need. */
void packet_log_release(struct packet_log *log, int64_t sample);

/* Returns the header fields of the packet that holds this sample, or NULL if it is lost. */
const int64_t *packet_log_fields(const struct packet_log *log, const struct signal_info *signal,
                                 int64_t sample);
/* Returns a sample's time, counted from its record's if that has one. */
int64_t packet_log_time_ns(const struct packet_log *log, int64_t sample);
