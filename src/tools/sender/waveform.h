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
    bool repeats; /* a file's samples, again and again */
    struct tone tones[MAX_TONES];
    unsigned n_tones;
    double noise_db;
    uint64_t seed;
    unsigned n_substreams;
    uint64_t packet_samples; /* of one signal */
    uint64_t packets;        /* of one lane that will be sent */
};

/* At line rate samples cannot be made as they are sent, so a stretch is made once and repeated. */
struct waveform {
    uint8_t *bytes;
    size_t size, packet_bytes;
    uint64_t packets; /* of one lane, before they repeat */
};

/* Moves each tone to the nearest frequency that runs on smoothly where the stretch repeats. */
int waveform_make(struct waveform *waveform, struct waveform_request *request, struct error *err);
/* The whole packets in a file of bare samples. */
int waveform_map(struct waveform *waveform, const struct waveform_request *request, int fd,
                 const char *name, struct error *err);
void waveform_free(struct waveform *waveform);

static inline const uint8_t *waveform_payload(const struct waveform *waveform, unsigned substream,
                                              uint64_t index)
{
    return waveform->bytes +
           (substream * waveform->packets + index % waveform->packets) * waveform->packet_bytes;
}
