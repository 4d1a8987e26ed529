/* kinds.h: the parsers for each kind of recording. Each `open` fills in a struct recording that
 * starts with one piece covering the whole file. */
#pragma once

#include "base/clock.h"
#include "capture/recording/recording.h"

bool sigmf_recognises(struct reader *reader);
int sigmf_open(struct recording *recording, struct reader *reader, const struct config *config,
               struct error *err);

bool wav_recognises(struct reader *reader);
int wav_open(struct recording *recording, struct reader *reader, const struct config *config,
             struct error *err);

bool sdriq_recognises(struct reader *reader);
int sdriq_open(struct recording *recording, struct reader *reader, const struct config *config,
               struct error *err);

bool blue_recognises(struct reader *reader);
int blue_open(struct recording *recording, struct reader *reader, const struct config *config,
              struct error *err);

bool dada_recognises(struct reader *reader);
int dada_open(struct recording *recording, struct reader *reader, const struct config *config,
              struct error *err);

bool guppi_recognises(struct reader *reader);
int guppi_open(struct recording *recording, struct reader *reader, const struct config *config,
               struct error *err);

/* Returns what the file is, as the end of a sentence, if wirefft does not read such files. */
const char *foreign_describe(struct reader *reader);

/* Returns the sample format that a file's name implies, or a format of 0 bits if none. */
struct format name_format(const char *path);
/* Fills in the format, rate, frequency and start time that a raw file's name gives. */
int name_describe(struct recording *recording, const char *path, const struct config *config,
                  struct error *err);
/* Adds what the name gives to what the header gave. */
int name_describe_wav(struct recording *recording, const char *path, const struct config *config,
                      struct error *err);

/* Returns an unknown instant for a time that a packet's timestamp cannot hold. */
static inline struct instant recording_instant(long double posix_ns)
{
    bool fits = posix_ns >= 0 && posix_ns < 0x1p32L * NS_PER_S;
    return (struct instant){fits, fits ? (int64_t)posix_ns : 0};
}

/* Returns an unknown instant unless the text is an RFC 3339 time. */
static inline struct instant recording_parse_time(const char *text)
{
    int64_t ns;
    struct error unused;
    return recording_instant(clock_parse_utc(text, &ns, &unused) == 0 ? ns : -1);
}
