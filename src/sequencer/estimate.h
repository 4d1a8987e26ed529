/* estimate.h: estimates a substream's packet size, timestamp quality and starting point from its
 * first packets, some of which may be strays. Packets agree if their counts and timestamps put them
 * close together in one sequence. */
#pragma once

#include "sequencer/seq_state.h"
#include "sequencer/substream_table.h"

enum {
    /* Packets that must agree before a jump, or the start of a substream, is accepted. */
    AGREEING_PACKETS = 3,
    /* The higher threshold used where a burst of old or foreign packets could be mistaken for a new
     * segment. */
    PERSISTENT_PACKETS = 8,
};

/* The position of a packet that does not agree. */
#define NO_POSITION INT64_MIN

struct estimate {
    /* Inputs. */
    uint32_t id;
    struct description description;
    const struct packet **packets; /* in order of arrival */
    size_t count;
    int64_t *positions; /* receives each packet's, or NO_POSITION */

    struct seq_state seq_state;  /* its head is the first accepted packet, at position 0 */
    size_t agreeing;             /* packets that agree with the head, including the head */
    const struct packet *lowest; /* the agreeing packet with the lowest position */
    int64_t lowest_position;
    /* The sum, over the agreeing packets, of position by timestamp minus position by count. */
    double timestamp_error_bits;
    int64_t arrival_ns; /* of the first agreeing packet to arrive */
    bool has_several_flows;
    bool is_spread; /* each flow has only every so many of the packets */
    /* Whether the counter steps by less than a payload, or always by more. */
    bool overlaps, skips;
};

void estimate_substream(struct estimate *estimate, const struct substream_table *table,
                        const struct context *context);

/* Returns the bits from one substream's lowest packet to another's, measured by their timestamps
 * with the jitter averaged out. */
double estimate_timestamp_distance(const struct estimate *from, const struct estimate *to);

/* A place by the sender's own count. */
struct sender_position {
    __int128 bits;        /* from count 0, in whole units */
    long double fraction; /* further bits, for ticks that make no whole unit */
};

/* Returns the place of the lowest packet, if its count has wrapped this often. */
struct sender_position estimate_sender_position(const struct estimate *estimate, uint64_t wraps);
