/* kinds.h: the parsers for each kind of recording: SigMF, WAV, and raw samples described by the
 * file's name. Each fills in a struct recording that starts with one piece covering the whole
 * file. */
#pragma once

#include "capture/recording/recording.h"

bool sigmf_is_named(const char *path);
int sigmf_open(struct recording *recording, struct reader *reader, const struct config *config,
               struct error *err);

enum {
    SIGMF_MAX_BYTES = 64 << 20
};

/* The SigMF metadata that has no place in struct recording. */
struct sigmf_extras {
    char dataset[256]; /* a file name, or empty */
    uint64_t trailing_bytes;
};

/* Parses SigMF metadata into `recording` and `extras`. May modify `text`. */
int sigmf_parse(struct recording *recording, struct sigmf_extras *extras, char *text, size_t bytes,
                const struct config *config, struct error *err);

bool wav_recognises(struct reader *reader);
int wav_open(struct recording *recording, struct reader *reader, const struct config *config,
             struct error *err);

/* Returns the sample format that a file's extension implies, or a format of 0 bits if none. */
struct format name_format(const char *path);
/* Fills in the format, rate, frequency and start time that a raw file's name gives. */
int name_describe(struct recording *recording, const char *path, const struct config *config,
                  struct error *err);
void name_describe_wav(struct recording *recording, const char *path, const struct config *config);
