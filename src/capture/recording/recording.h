/* recording.h: a file of samples, and what its metadata, header or name says about them. */
#pragma once

#include "base/ranges.h"
#include "capture/reader.h"

#define TO_THE_END UINT64_MAX

/* A piece is a span of samples that are contiguous in the file, such as one SigMF capture or one
 * WAV data chunk. */
struct piece {
    uint64_t skip_bytes;    /* bytes to skip in the file before the samples */
    uint64_t bytes;         /* or TO_THE_END */
    bool may_end_early;     /* `bytes` is only an upper limit */
    uint64_t missing_bytes; /* size of the samples lost just before this piece */
    bool is_discontinuity;  /* not continuous with the previous piece */
    bool has_frequency;
    double frequency_hz;
    double rate_hz; /* if it is not 0, it replaces the recording's */
    struct instant start;
    /* In a sequence, where it lies in its observation; see sequence.h. */
    bool has_offset;
    uint64_t offset;
};

struct recording {
    const char *kind;
    struct context context; /* without the frequency, which each piece gives */
    struct piece *pieces;   /* those that are known from the start; at least one */
    size_t n_pieces;
    /* Finds the piece that follows `piece`, from the bytes at the reader's position, and replaces
     * `piece` with it. Returns false if there is none. NULL if all are known from the start. */
    bool (*find_next_piece)(struct recording *recording, struct reader *reader,
                            const struct config *config, struct piece *piece);
    void *state; /* of find_next_piece */
    /* For the kinds whose files follow each other: */
    bool is_sequence;
    struct instant epoch;  /* at offset 0 */
    bool has_whole_blocks; /* each offset is the start of a block, whatever its value */

    /* The samples that only stand for lost ones, for each substream; or NULL. If there are several
     * substreams, each holds one of the file's channels. */
    struct ranges *gaps;
    unsigned n_substreams;
    struct channel_tuning *channels; /* or NULL */

    char *data_path;           /* if the samples are not in the file that was named */
    struct archive *archive;   /* if the samples are in an archive; positioned at their start */
    struct checksum *checksum; /* if the samples have one that is still to be verified */
};

/* Returns whether the file's name or first bytes show that it holds no bare packets. */
bool recording_is_recognised(struct reader *reader);
/* Fails if the first bytes are those of a kind of file that wirefft does not read. */
int recording_refuse_foreign(struct reader *reader, struct error *err);
/* Fails if the file holds anything beside samples. */
int recording_require_bare(struct reader *reader, struct error *err);

/* Reads the recording's metadata or header. May reopen `reader` on the file that holds the samples.
 * Call recording_free afterwards, even on failure. */
int recording_open(struct recording *recording, struct reader *reader, const struct config *config,
                   struct error *err);
void recording_free(struct recording *recording);
/* Returns the context of a piece, with all channels interleaved as they are in the file. */
struct context recording_context(const struct recording *recording, const struct piece *piece);
/* Behaves like read(2), but sets `err` on failure. */
ssize_t recording_read(struct recording *recording, struct reader *reader, void *buffer,
                       size_t bytes, struct error *err);
/* Skips forward in a regular file that is no archive. The checksum is then not verified. */
void recording_seek(struct recording *recording, struct reader *reader, uint64_t bytes);
/* Call this after the last sample. Fails if a checksum shows that the samples were damaged. */
int recording_verify(struct recording *recording, struct reader *reader, struct error *err);
/* Returns the bytes after which the order of its samples repeats. */
uint64_t recording_block_bytes(const struct recording *recording);
