/* radio.h: the interface of a receiver that wirefft tunes itself. radio.c makes a source of it. */
#pragma once

#include "base/error.h"
#include "base/format.h"

enum {
    /* Bump with every change to this file: the SoapySDR module is loaded at run time. */
    RADIO_VERSION = 1,
    MAX_RADIO_CHANNELS = 64,
    RADIO_READ_BYTES = 65536, /* the most of one channel in one read */
};

#define RADIO_MODULE_SYMBOL "wirefft_radio"

/* What is asked for, which the radio changes to what it has set. NaN leaves a value to it. */
struct radio_settings {
    double rate_hz;
    const char *antenna; /* or NULL */
    unsigned n_channels;
    struct radio_channel {
        unsigned id;
        double frequency_hz, gain_db;
    } channels[MAX_RADIO_CHANNELS];
};

struct radio_samples {
    size_t count;                            /* of each channel; 0 after a timeout */
    const uint8_t *data[MAX_RADIO_CHANNELS]; /* valid until the next read */
    bool follows_overflow;
    bool has_time;
    int64_t time_ns; /* of the first sample, on a clock of the radio's own */
};

struct block_writer;

struct radio_ops {
    unsigned version;
    struct format format;
    bool is_server; /* it may well be absent when a run begins */

    /* May be NULL. Sets `key` to the name of one whose value the radio cannot take. */
    int (*check)(const struct radio_settings *settings, const char **key, struct error *err);
    /* A radio that waits for longer than some milliseconds does so through `block_writer`. Call
     * `close` afterwards, even on failure. */
    int (*open)(void **device, const char *url, struct radio_settings *settings,
                struct block_writer *block_writer, struct error *err);
    /* Sets the frequencies and gains. No sample from before that is read afterwards. */
    int (*tune)(void *device, struct radio_settings *settings, struct error *err);
    int (*read)(void *device, struct radio_samples *samples, struct error *err);
    void (*close)(void *device);
};

extern const struct radio_ops radio_rtl_tcp;
