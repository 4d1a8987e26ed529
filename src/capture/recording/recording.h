/* recording.h: a file of samples, and what its metadata, header or name says about them. */
#pragma once

#include "capture/reader.h"

#define TO_THE_END UINT64_MAX

/* A piece is a span of samples that are contiguous in the file, such as one SigMF capture. */
struct piece {
    uint64_t skip_bytes;    /* bytes to skip in the file before the samples */
    uint64_t bytes;         /* or TO_THE_END */
    uint64_t missing_bytes; /* size of the samples lost just before this piece */
    bool is_discontinuity;  /* not continuous with the previous piece */
    bool has_frequency;
    double frequency_hz;
    struct instant start;
};

struct recording {
    const char *kind;
    struct context context; /* without the frequency, which each piece gives */
    struct piece *pieces;   /* at least one */
    size_t n_pieces;
    char *data_path;         /* if the samples are not in the file that was named */
    struct archive *archive; /* if the samples are in an archive; positioned at their start */
};

/* Returns whether the file's name alone identifies it as a recording. */
bool recording_is_named(const char *path);
/* Reads the recording's metadata or header. May reopen `reader` on the file that holds the samples.
 * Call recording_free afterwards, even on failure. */
int recording_open(struct recording *recording, struct reader *reader, const struct config *config,
                   struct error *err);
void recording_free(struct recording *recording);
/* Returns the recording's context, with the frequency of the given piece. */
struct context recording_context(const struct recording *recording, size_t piece);
/* Behaves like read(2), but sets `err` on failure. */
ssize_t recording_read(struct recording *recording, struct reader *reader, void *buffer,
                       size_t bytes, struct error *err);
