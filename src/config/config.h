/* config.h: every setting of a run. Once loaded a config never changes, so threads may share it. */
#pragma once

#include "base/channels.h"
#include "base/error.h"
#include "base/product.h"
#include "config/fft.h"

#include <stdatomic.h>
#include <stdio.h>

struct text_list {
    char **items;
    size_t count;
};

struct instant {
    bool known;
    int64_t ns;
    bool is_now; /* the value is "now", and so not known yet */
};

enum byte_order {
    ORDER_BIG,
    ORDER_LITTLE,
};

enum counter_unit {
    UNIT_PACKETS,
    UNIT_SAMPLES,
    UNIT_BYTES,
    UNIT_BITS, /* no header counts them, but a count that is made of two fields does */
};

/* An unsigned integer in a fixed header. `bytes` is 0 where the header has none. */
struct header_field {
    int64_t offset, bytes, shift, bits;
    int order;
};

struct header_match {
    struct header_field field;
    uint64_t value;
};

struct named_field {
    char *name;
    struct header_field field;
};

struct header_config {
    int64_t bytes, trailer;
    struct header_field counter, signal, seconds, time, channel;
    int64_t channel_first, channel_scale;
    int counter_unit;
    int64_t counter_scale, counter_divisor, counter_first;
    long double time_rate;
    bool signal_is_source;
    unsigned n_matches, n_fields;
    struct header_match matches[MAX_MATCHES];
    struct named_field fields[MAX_HEADER_FIELDS];
    const char *field_names[MAX_HEADER_FIELDS]; /* borrowed from `fields` */
};

struct channels_config {
    int64_t count, per_packet;
    long double width;
    struct text_list order;
};

/* A property of the signal that is zero or empty here is taken from the packets. */
struct input_config {
    struct text_list sources;
    bool sources_are_operands; /* they were named on the command line, not by input.source */
    char *preset, *interface, *filter, *protocol;
    int64_t socket_buffer, readers;
    bool gro;
    struct number_list cpus;
    struct format format;
    long double sample_rate;
    struct number_list frequency, inverted, gain_db;
    char *antenna;
    bool is_radio; /* the rate and frequency are requests, and the source says what has been set */
    bool swap_iq, leap_seconds, seek, verify;
    int64_t interleave, interleave_run, iq_run, valid_bits, valid_shift;
    int64_t record_samples; /* 0 unless the sender is triggered */
    int64_t packet_bytes;
    struct number_list signals;
    int64_t reorder;
    long double max_gap, max_clock_error;
    struct instant epoch, start_time;
    struct header_config header;
    struct channels_config channel_keys;
    struct channels channels; /* from those */
    /* The substream ids that one signal id has: one for each channel at which a packet may begin.
     */
    uint32_t channel_starts;
    bool is_channelised; /* by those keys, or by a recording */
};

/* Returns the frequencies that override those of the source. */
static inline const struct number_list *config_frequencies(const struct input_config *input)
{
    static const struct number_list none;
    return input->is_radio ? &none : &input->frequency;
}

enum backend {
    BACKEND_AUTO,
    BACKEND_CUDA,
    BACKEND_CPU,
};

enum transfer {
    TRANSFER_AUTO,
    TRANSFER_COPY,
    TRANSFER_MAPPED,
};

struct compute_config {
    int backend, transfer;
    int64_t device, streams;
    int64_t threads, block_size, ring_size; /* 0: chosen at start */
    long double latency, timeout;
    struct number_list cpus;
    int64_t numa_node; /* valid only if config_is_set() */
    char *trace;
};

/* A time or a size; both are 0 where there is no limit. */
struct limit {
    long double seconds;
    int64_t bytes;
    bool is_bare; /* it was given as a number without a unit */
};

/* True frequencies, not baseband offsets. Both are 0 to keep all bins. */
struct band {
    long double low_hz, high_hz;
};

struct fil_config {
    char *source_name, *ra, *dec;
    int64_t telescope_id, machine_id, bits;
};

/* With frequencies, one of the other three is set. */
struct tune_config {
    struct number_list frequency;
    int64_t decimate;
    long double rate, bandwidth;
};

enum output_role {
    ROLE_LISTED, /* one of `outputs` */
    ROLE_DETECT, /* the rows that the detector reads */
    ROLE_VIEW,   /* the rows of the live page, which only its writer's waterfall keeps */
};

struct output_config {
    enum output_role role;
    char *path;
    const char *name;      /* the end of `path` that the user gave, without control.output_dir */
    struct fft_config fft; /* with the keys that it inherits from the top group */
    struct number_list signals; /* empty: all */
    struct tune_config tune;
    struct instant start;
    long double duration; /* 0: no limit */
    struct format format; /* of `complex` or `iq`; zero for floats */
    long double gain_db;
    unsigned products;
    long double integration;
    int64_t average; /* 0: from integration */
    long double threshold_db;
    struct band band;
    struct limit rotate, keep;
    int64_t ring_size; /* 0: chosen at start */
    struct fil_config fil;
    bool spans_integration; /* round the frames in a row up */
    bool from_command_line;
    bool is_started; /* by a request over the socket */
};

struct detect_config {
    struct output_config rows;        /* the detector's rows; `path` is the event file, or NULL */
    long double above_noise_db, hang; /* each valid only if config_is_set() */
    long double noise_time, min_duration, max_duration;
    int is_of_max;             /* detect.product is "max" */
    struct number_list ignore; /* the two ends of each band */
    struct number_list mask;   /* the frequency and the level of each point, ascending */
};

struct snapshot_config {
    char *path; /* NULL: no snapshots */
    long double before, after, holdoff;
    bool on_detect;
    struct limit keep;
};

struct control_config {
    char *socket, *http, *output_dir;
    struct text_list hosts;
    int64_t history;
};

/* --slice K/N; `count` is 0 without it. */
struct slice {
    unsigned index, count;
};

struct config {
    struct input_config input;
    struct fft_config fft;
    struct compute_config compute;
    /* First the `n_listed` outputs that the user listed (at least one), then the detection output
     * and the live view's output, if they are enabled. */
    struct output_config outputs[MAX_OUTPUTS];
    unsigned n_listed, n_outputs;
    struct detect_config detect;
    struct snapshot_config snapshot;
    struct control_config control;
    bool force;
    bool is_benchmark;    /* its samples come at any speed */
    long double duration; /* 0: no limit */
    struct slice slice;

    struct key_origin *origins;
    atomic_int references;
};

/* A flag that sets a key of every -o output. */
struct output_flag {
    const char *name, *key;
};

enum {
    OUTPUT_FLAGS = 6
};

extern const struct output_flag output_flags[OUTPUT_FLAGS];

/* What the command line asks for, in the order in which it applies. The strings are borrowed. */
struct config_request {
    const char *file;
    struct text_list outputs;
    const char *output_values[OUTPUT_FLAGS]; /* of output_flags, or NULL */
    struct text_list settings;               /* KEY=VALUE */
    struct text_list sources;
    const char *duration, *slice;
    bool is_channelised; /* as a recording has shown */
    bool force;
    bool omits_extras; /* leave out detection, snapshots and the control socket */
};

/* Builds a config with one reference. Checks each value, and the rules between keys that do not
 * depend on the kind of source or output. */
int config_load(const struct config **out, const struct config_request *request, struct error *err);
/* Returns the name of one of the request's output_flags, or NULL if it has none. */
const char *config_output_flag(const struct config_request *request);
struct json_t;
/* Builds a config like `base`, but whose one listed output has the keys of the JSON object
 * `request` and lies at `path`, which ends with the requested one. */
int config_load_started(const struct config **out, const struct config *base,
                        struct json_t *request, const char *path, struct error *err);
const struct config *config_ref(const struct config *config);
/* Accepts NULL. */
void config_unref(const struct config *config);

/* Whether the user set this field explicitly. `field` points into the config. */
bool config_is_set(const struct config *config, const void *field);
/* Whether the user set any key in this group, such as "detect". */
bool config_has_group(const struct config *config, const char *group);
/* Sets a usage error, prefixed with the field's key and the file and line that set it.
 * config_refuse() does the same and evaluates to -1. */
void config_error_at(const struct config *config, const void *field, struct error *err,
                     const char *format, ...) PRINTF_LIKE(4, 5);
#define config_refuse(...) (config_error_at(__VA_ARGS__), -1)
/* Puts the same prefix before an error that is already set, and keeps its exit status. Returns -1.
 */
int config_prefix_error(const struct config *config, const void *field, struct error *err);

/* Returns the index of `text` in the NULL-terminated `choices`, ignoring case. Otherwise returns
 * -1, with an error that suggests the closest choice. */
int config_parse_choice(const char *text, const char *const *choices, struct error *err);

/* Fails unless each per-signal list, and each product, suits this many signals. */
int config_check_signal_count(const struct config *config, size_t n_signals, struct error *err);

/* Fails unless the keys that describe the samples suit this format. */
int config_check_format(const struct config *config, struct format format, struct error *err);
/* Returns the layout that the keys give to samples of this format. */
struct sample_layout config_sample_layout(const struct input_config *input, struct format format);

/* Like config_check_signal_count, for one output. */
int config_check_output_signals(const struct config *config, const struct output_config *output,
                                size_t n_signals, struct error *err);
/* The length of the longest list that has a value for each signal. */
size_t config_listed_signals(const struct config *config);
/* Whether an output that takes all signals has a product of pairs. */
bool config_needs_pairs(const struct config *config);

/* The index of the output with this role, or -1. */
int config_find_role(const struct config *config, enum output_role role);
/* The number of outputs without the live view's, which users neither configure nor monitor. */
unsigned config_visible_outputs(const struct config *config);
/* In a path, this stands for a signal's id. */
#define SIGNAL_FIELD "{signal}"
bool config_reads_files(const struct config *config);
/* Returns the bits in one sample of all that shares a payload, as far as the config says. */
static inline unsigned config_stride_bits(const struct input_config *input)
{
    return format_sample_bits(input->format) * (unsigned)input->interleave *
           channels_per_packet(&input->channels);
}
/* The bits of each integer of `complex`, or 0 if it is not written as integers. */
static inline unsigned config_complex_bits(const struct output_config *output)
{
    return output->format.kind == NUMBER_FLOAT || !(output->products & PRODUCT_BIT(PRODUCT_COMPLEX))
               ? 0
               : output->format.bits;
}
/* Returns how many signals the output makes of each that it takes. */
static inline unsigned config_tunings(const struct output_config *output)
{
    return (unsigned)MAX(output->tune.frequency.count, 1);
}
static inline bool config_has_band(const struct output_config *output)
{
    return output->band.low_hz < output->band.high_hz;
}
/* Whether both have a `duration`, and the same `start` and `duration`. */
bool config_times_equal(const struct output_config *a, const struct output_config *b);
/* Whether detection uses a fixed threshold or a mask, rather than one relative to the noise floor.
 */
bool config_has_fixed_threshold(const struct config *config);
/* Frames in one row of this output. */
long double config_average(const struct output_config *output, long double rate_hz);
/* Returns this signal's value from a list that holds one value for all signals, or one for each.
 * Returns `otherwise` if the list is empty. */
double config_per_signal(const struct number_list *list, unsigned signal, double otherwise);

/* Returns the effective settings, defaults included, as a new JSON object. */
struct json_t *config_to_json(const struct config *config);

/* Returns 1 if the effective settings differ, and 0 if not. Returns -1, with an error that names
 * the keys, if a change needs a restart. */
int config_compare(const struct config *old, const struct config *next, struct error *err);
/* Whether input.frequency or input.inverted differs. A radio says itself when it has retuned. */
bool config_is_retuned(const struct config *old, const struct config *next);
/* Whether a radio's input.frequency or input.gain_db differs. */
bool config_sets_radio(const struct config *old, const struct config *next);
/* Prints the keys of `group` that were set, in config file syntax. A key that is a member of the
 * JSON object `guesses` gets the comment "a guess". */
void config_print_group(const struct config *config, const char *group, struct json_t *guesses,
                        FILE *out);
/* Whether an output's path names files. */
bool config_is_file(const char *path);
