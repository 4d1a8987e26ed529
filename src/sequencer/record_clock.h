/* record_clock.h: dates the packets of a triggered sender, by input.header.time or else by their
 * arrival. It outlives segments. */
#pragma once

#include "sequencer/setup.h"

struct record_clock {
    const struct sequencer_setup *setup;
    const char *source; /* the time source, or NULL before the first packet */
    /* With header.time, the time of tick 0. Otherwise what is added to the time of arrival. */
    int64_t start_ns;
    /* Of the furthest packet: its field, its ticks since `start_ns`, and its arrival. */
    uint64_t field;
    __int128 ticks;
    int64_t arrival_ns;
    bool follows_break; /* of the count, so the sender may have restarted its time too */
};

/* Whether there is anything to date records by. If not, time is counted in samples. */
static inline bool record_clock_is_used(const struct sequencer_setup *setup)
{
    const struct input_config *input = &setup->config->input;
    return input->record_samples && (input->header.time.bytes || setup->has_arrival_times);
}

/* Says that the next packet does not continue the count. */
void record_clock_note_break(struct record_clock *clock);
/* Returns a packet's time. `is_furthest` is false if a packet of later samples came before it.
 * `utc_offset_ns` makes UTC of an arrival time. */
int64_t record_clock_date(struct record_clock *clock, const struct packet *packet, bool is_furthest,
                          int64_t utc_offset_ns);
