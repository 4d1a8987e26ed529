/* wav_chunks.h: the chunks that radio recorders add to a WAV file. */
#pragma once

#include "capture/recording/recording.h"

enum {
    CHUNK_HEADER_BYTES = 8,
    KIWI_STAMP_BYTES = 10,
};

/* Sets the piece's frequency and start time if the chunk, which must be whole, gives them. */
void wav_read_chunk(const uint8_t *chunk, struct piece *piece);

/* A KiwiSDR puts its GPS time before each data chunk. */
struct kiwi_clock {
    unsigned n_stamps;
    int64_t week_ns;      /* the time of the week in the last stamp, or 0 if that is not valid */
    struct instant start; /* of the recording */
};

/* Replaces the piece's start time, which must be nearly right, with that of the stamps in these
 * chunks, which follow the first data chunk. Each data chunk lasts `chunk_s`. */
void kiwi_refine_start(struct piece *piece, const uint8_t *chunks, size_t bytes, double chunk_s);
/* Marks the piece as following a gap or a break, if the chunk before it is a stamp that shows one.
 * `piece` has the length of the data chunk before that stamp. */
void kiwi_check_stamp(struct kiwi_clock *clock, const uint8_t *chunk, double bytes_per_s,
                      const struct input_config *input, struct piece *piece);
