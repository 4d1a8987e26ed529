/* recording.h: a file of samples, and what its metadata, header or name says about them. */
#pragma once

#include "capture/reader.h"

#define TO_THE_END UINT64_MAX

/* Samples that lie back to back in the file. */
struct piece {
    uint64_t skip_bytes;    /* before them in the file */
    uint64_t bytes;         /* or TO_THE_END */
    uint64_t missing_bytes; /* of samples that were lost just before them */
    bool is_break;          /* they do not follow on from the piece before */
    bool has_frequency;
    double frequency_hz;
    struct instant start;
};

struct recording {
    const char *kind;
    struct context context; /* but for the frequency */
    struct piece *pieces;   /* at least one */
    size_t n_pieces;
    char *data_path;         /* if the samples are not in the file that was named */
    struct archive *archive; /* if they come out of one, which stands at their start */
};

/* Whether the name alone says that this is a recording. */
bool recording_is_named(const char *path);
/* May open `reader` anew, on the file that holds the samples. recording_free follows. */
int recording_open(struct recording *recording, struct reader *reader, const struct config *config,
                   struct error *err);
void recording_free(struct recording *recording);
/* What is known of one piece's samples. */
struct context recording_context(const struct recording *recording, size_t piece);
/* As read(2), but with `err` set. */
ssize_t recording_read(struct recording *recording, struct reader *reader, void *buffer,
                       size_t bytes, struct error *err);
