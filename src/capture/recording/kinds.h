/* kinds.h: each kind of recording fills in a struct recording that has one piece, to the end. */
#pragma once

#include "capture/recording/recording.h"

bool sigmf_is_named(const char *path);
int sigmf_open(struct recording *recording, struct reader *reader, const struct config *config,
               struct error *err);

enum {
    SIGMF_MAX_BYTES = 64 << 20
};

/* What SigMF metadata says beside the recording's own fields. */
struct sigmf_extras {
    char dataset[256]; /* a file name, or empty */
    uint64_t trailing_bytes;
};

/* `text` may be changed. */
int sigmf_parse(struct recording *recording, struct sigmf_extras *extras, char *text, size_t bytes,
                const struct config *config, struct error *err);

bool wav_recognises(struct reader *reader);
int wav_open(struct recording *recording, struct reader *reader, const struct config *config,
             struct error *err);

/* The format that a file's ending stands for; 0 bits if none. */
struct format name_format(const char *path);
int name_describe(struct recording *recording, const char *path, const struct config *config,
                  struct error *err);
void name_describe_wav(struct recording *recording, const char *path, const struct config *config);
