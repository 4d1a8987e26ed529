/* arguments.h: parses a command's options, using a table from which its help is also printed. */
#pragma once

#include "base/quantity.h"
#include "config/config.h"

#include <stdio.h>

struct flag {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* its placeholder in the help; NULL if it takes none */
    const char *help;
    const char *key; /* if set, the flag is short for -s KEY=VALUE */
};

struct arguments {
    struct text_list operands;
    struct config_request request; /* from the flags that every configurable command shares */
    struct given_flag {
        const struct flag *flag;
        char *value;
    } * given;
    size_t n_given;
};

struct command {
    const char *name;
    const char *synopsis;
    const char *summary;
    const struct flag *flags; /* ends with a NULL name */
    int (*run)(struct arguments *arguments, struct error *err);
};

extern const struct command command_run, command_check, command_send, command_keys, command_presets,
    command_bench, command_inspect, command_status, command_metrics, command_reload,
    command_snapshot, command_join, command_top, command_start, command_stop;

// clang-format off
#define CONFIG_FLAGS \
    {"config", 'c', "FILE", "read settings from this libconfig file"}, \
    {"set", 's', "KEY=VALUE", "set any key, over the file; `wirefft keys` lists them"}
#define SAMPLE_FLAGS \
    {"format", 0, "FORMAT", "sample format, such as ci16_be or cu8", "input.format"}, \
    {"rate", 0, "RATE", "samples per second, such as 2.4M", "input.sample_rate"}, \
    {"frequency", 0, "HZ", "true frequency of baseband 0 Hz", "input.frequency"}, \
    {"protocol", 0, "NAME", "vita49, vdif, spead, gnuradio, counter or raw", "input.protocol"}
#define TUNE_FLAGS(frequency, decimate, bandwidth) \
    {"tune", 0, "HZ,...", "tune to these true frequencies, for zoom spectra or I/Q", frequency}, \
    {"decimate", 0, "N", "input samples to each tuned one", decimate}, \
    {"bandwidth", 0, "HZ", "width that must be flat, in place of --decimate", bandwidth}
#define SPECTRUM_FLAGS \
    {"output", 'o', "PATH", "add an output, such as NAME.npy, .fil, .sigmf-data, shm:NAME or -"}, \
    {"products", 0, "A,B", "what the -o outputs hold, such as power,max or complex"}, \
    {"average", 0, "N", "frames in a row of the -o outputs"}, \
    {"integration", 0, "TIME", "time in a row of the -o outputs, in place of --average"}, \
    TUNE_FLAGS(NULL, NULL, NULL), \
    {"force", 0, NULL, "let -o overwrite files"}, \
    {"fft", 0, "SIZE", "length of the FFT", "fft.size"}, \
    {"backend", 0, "NAME", "auto, cuda or cpu", "compute.backend"}
// clang-format on

/* `argv` starts at the command's name. Returns 0, -1 on error, or 1 if help was requested. Call
 * arguments_free() in every case. */
int arguments_parse(struct arguments *arguments, const struct command *command, int argc,
                    char **argv, struct error *err);
void arguments_free(struct arguments *arguments);
void arguments_print_help(const struct command *command, FILE *out);

/* Returns the last value given for a flag, "" if the flag takes no value, or NULL if it was not
 * given. */
const char *arguments_value(const struct arguments *arguments, const char *name);
/* Inserts a -s setting before the user's, so that the rest of the command line overrides it. */
void arguments_add_default(struct arguments *arguments, const char *key, const char *value);

struct number_flag {
    const char *name, *default_text;
    enum dimension dimension;
    double min, max, *value;
};

int arguments_read_numbers(const struct arguments *arguments, const struct number_flag *flags,
                           size_t count, struct error *err);
/* `name` is the flag's name, for the error message. */
int arguments_parse_number(const char *name, const char *text, enum dimension dimension, double min,
                           double max, double *value, struct error *err);
