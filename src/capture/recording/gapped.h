/* gapped.h: lists the samples of a recording in which silence stands for lost ones. */
#pragma once

#include "capture/recording/recording.h"

/* A zeroed struct is at the recording's start. */
struct gapped {
    int64_t sample; /* the index of the next one */
    uint8_t *samples, *channel;
};

/* Reads about `bytes`, or less, and lists a packet for each substream, which is invalid in a gap.
 * Returns like recording_read. `first` is the first packet's timestamp and discontinuity. */
ssize_t gapped_list(struct gapped *gapped, struct recording *recording, struct reader *reader,
                    struct block_writer *block_writer, size_t bytes, const struct packet *first,
                    struct error *err);
void gapped_free(struct gapped *gapped);
