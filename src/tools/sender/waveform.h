/* waveform.h: the payloads of a test signal: tones in Gaussian noise, or a file's samples. */
#pragma once

#include "config/config.h"

enum {
    MAX_TONES = 16
};

struct tone {
    double offset_hz; /* from baseband 0 Hz */
    double level_db;  /* the power that wirefft will read for it */
};

struct waveform_request {
    const struct input_config *input;
    bool repeats; /* send a file's samples in a loop */
    struct tone tones[MAX_TONES];
    unsigned n_tones;
    double noise_db;
    uint64_t seed;
    unsigned n_substreams;
    uint64_t packet_samples; /* samples of each signal in one packet */
    uint64_t packets;        /* packets to send in each substream */
};

/* Samples cannot be generated at line rate, so one period is generated in advance and repeated. */
struct waveform {
    uint8_t *bytes;
    size_t size, packet_bytes;
    uint64_t packets; /* packets of each substream in one period */
};

/* Generates one period. If it will be repeated, each tone in `request` is moved to the nearest
 * frequency that has a whole number of cycles in the period, so that its phase is continuous. */
int waveform_make(struct waveform *waveform, struct waveform_request *request, struct error *err);
/* Maps a file of bare samples as the waveform. A partial packet at the file's end is left out. */
int waveform_map(struct waveform *waveform, const struct waveform_request *request, int fd,
                 const char *name, struct error *err);
void waveform_to_big_endian(struct format format, const uint8_t *payload, size_t bytes,
                            uint8_t *out);
void waveform_free(struct waveform *waveform);

static inline const uint8_t *waveform_payload(const struct waveform *waveform, unsigned substream,
                                              uint64_t index)
{
    return waveform->bytes +
           (substream * waveform->packets + index % waveform->packets) * waveform->packet_bytes;
}
