/* The sources rtl_tcp:// and soapy://. Each channel of the radio is a substream of bare samples,
 * described by what the radio says that it has set. */
#include "capture/radio.h"

#include "base/address.h"
#include "base/clock.h"
#include "base/installed.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/thread.h"
#include "build_config.h"
#include "capture/connection.h"
#include "config/keys.h"

#include <math.h>
#include <stdlib.h>

/* How long a reload waits for its turn at the device, and the device then for the reload. */
static const int64_t trial_timeout_ns = NS_PER_S;

/* A reload's settings, which the capture thread tries on the device before they are accepted. */
struct trial {
    struct monitor monitor;
    bool is_due;
    struct radio_settings settings;
    int rc;
    struct error error;
};

struct radio {
    const struct radio_ops *ops;
    struct trial trial;
    void *device; /* NULL between a failure and the next try */
    struct radio_settings asked, set;
    bool is_described;
    /* The last samples that were read. */
    bool had_time;
    int64_t last_ns;
    size_t last_count;
    bool has_loose_times; /* they do not keep to the count, so they measure no gap */
};

static const struct radio_ops *load_soapy(struct error *err)
{
    char path[PATH_MAX];
    if (!installed_find(MODULE_FOLDER_FROM_PROGRAM, "wirefft-soapy.so", path)) {
        error_describe(err, true,
                       "soapy:// needs a module that is not installed; install wirefft-soapy, or "
                       "build with libsoapysdr-dev");
        return NULL;
    }
    const struct radio_ops *ops = installed_load(path, RADIO_MODULE_SYMBOL, RADIO_VERSION, err);
    if (!ops) {
        err->usage = true;
        text_append(err->text, sizeof(err->text), "; install wirefft-soapy anew");
    }
    return ops;
}

static struct radio_settings read_settings(const struct input_config *input)
{
    struct radio_settings settings = {input->sample_rate > 0 ? (double)input->sample_rate : NAN,
                                      input->antenna, (unsigned)MAX(input->signals.count, 1)};
    for (unsigned i = 0; i < settings.n_channels; i++)
        settings.channels[i] =
            (struct radio_channel){input->signals.count ? (unsigned)input->signals.items[i] : 0,
                                   config_per_signal(&input->frequency, i, NAN),
                                   config_per_signal(&input->gain_db, i, NAN)};
    return settings;
}

static int radio_check_config(const struct source *source, const struct config *config,
                              struct error *err)
{
    const struct radio *radio = source->state;
    const struct input_config *input = &config->input;
    if (input->signals.count > MAX_RADIO_CHANNELS)
        return config_refuse(config, &input->signals, err, "a radio has at most %d",
                             MAX_RADIO_CHANNELS);
    if (input->format.bits && !format_equal(input->format, radio->ops->format))
        return config_refuse(config, &input->format, err, "%s gives %s", source->name,
                             format_label(radio->ops->format).text);
    const struct radio_settings settings = read_settings(input);
    if (input->gain_db.count > 1 && input->gain_db.count != settings.n_channels)
        return config_refuse(config, &input->gain_db, err,
                             "needs one value, or one for each of input.signals");
    const char *key;
    if (radio->ops->check && radio->ops->check(&settings, &key, err) < 0)
        return config_prefix_error(config, key_field(key_find(key), config, 0), err);
    return config_check_signal_count(config, settings.n_channels, err);
}

/* Only a device can tell what it cannot set. A server never answers. */
static int radio_check_reload(const struct source *source, const struct config *config,
                              struct error *err)
{
    struct radio *radio = source->state;
    struct trial *trial = &radio->trial;
    int rc = radio_check_config(source, config, err);
    if (rc < 0 || radio->ops->is_server)
        return rc;
    monitor_enter(&trial->monitor);
    trial->settings = read_settings(&config->input);
    trial->rc = 0;
    trial->is_due = true;
    for (int64_t until_ns = clock_monotonic_ns() + trial_timeout_ns;
         trial->is_due && clock_monotonic_ns() < until_ns;)
        monitor_wait_for(&trial->monitor, trial_timeout_ns);
    trial->is_due = false;
    rc = trial->rc < 0 ? error_usage(err, "%s", trial->error.text) : 0;
    monitor_leave(&trial->monitor);
    return rc;
}

static int radio_check(struct source *source, struct error *err)
{
    struct radio *radio = source->state = memory_new(1, sizeof(*radio));
    monitor_init(&radio->trial.monitor);
    radio->ops = source->ops == &source_soapy ? load_soapy(err) : &radio_rtl_tcp;
    if (!radio->ops || (radio->ops->is_server && connection_check_url(source, err) < 0) ||
        radio_check_config(source, source->config, err) < 0)
        return -1;
    radio->asked = read_settings(&source->config->input);
    source->n_substreams = radio->asked.n_channels;
    source->caps.described = CONTEXT_RATE | CONTEXT_FORMAT;
    return 0;
}

static void close_device(struct radio *radio)
{
    if (radio->device)
        radio->ops->close(radio->device);
    radio->device = NULL;
}

static void report_rounding(const char *key, double asked, double set, const char *unit)
{
    if (fabs(set - asked) > 1e-9 * fabs(asked) + 0.05)
        log_repeating(LEVEL_WARNING, "%s is %s, and the radio has set %s", key,
                      quantity_label(asked, unit, 12).text, quantity_label(set, unit, 12).text);
}

/* Opens the device, or else tunes it. */
static int apply_settings(struct source *source, struct block_writer *block_writer,
                          struct error *err)
{
    struct radio *radio = source->state;
    radio->set = radio->asked;
    radio->is_described = radio->had_time = false;
    if ((radio->device
             ? radio->ops->tune(radio->device, &radio->set, err)
             : radio->ops->open(&radio->device, source->name, &radio->set, block_writer, err)) < 0)
        return -1;
    report_rounding("input.sample_rate", radio->asked.rate_hz, radio->set.rate_hz, "Hz");
    for (unsigned i = 0; i < radio->set.n_channels; i++) {
        const struct radio_channel *asked = &radio->asked.channels[i],
                                   *set = &radio->set.channels[i];
        report_rounding("input.frequency", asked->frequency_hz, set->frequency_hz, "Hz");
        report_rounding("input.gain_db", asked->gain_db, set->gain_db, "dB");
    }
    return 0;
}

static int radio_open(struct source *source, struct error *err)
{
    const struct radio *radio = source->state;
    return radio->ops->is_server ? 0 : apply_settings(source, NULL, err);
}

/* Returns whether there was a trial, after which the device must be tuned again. */
static bool serve_trial(struct source *source, struct block_writer *block_writer)
{
    struct radio *radio = source->state;
    struct trial *trial = &radio->trial;
    monitor_enter(&trial->monitor);
    bool is_tried = trial->is_due && radio->device;
    /* What the config leaves to the driver must be put back too, which a gain mode cannot be. */
    for (unsigned i = 0; i < radio->set.n_channels && is_tried; i++) {
        trial->settings.channels[i].gain_db = NAN;
        if (isnan(radio->asked.channels[i].frequency_hz))
            radio->asked.channels[i].frequency_hz = radio->set.channels[i].frequency_hz;
    }
    if (is_tried)
        trial->rc = radio->ops->tune(radio->device, &trial->settings, &trial->error);
    bool has_passed = is_tried && trial->rc == 0;
    trial->is_due = false;
    monitor_leave_changed(&trial->monitor);
    /* The old settings are not worth setting again for the moment until the reload is applied. */
    for (int64_t until_ns = clock_monotonic_ns() + trial_timeout_ns;
         has_passed && !atomic_load(&source->reloaded) && clock_monotonic_ns() < until_ns;)
        block_writer_poll(block_writer, -1);
    return is_tried;
}

static bool take_reload(struct source *source)
{
    struct radio *radio = source->state;
    const struct config *config = atomic_exchange(&source->reloaded, NULL);
    if (!config)
        return false;
    radio->asked = read_settings(&config->input);
    radio->asked.antenna = source->config->input.antenna;
    config_unref(config);
    return true;
}

/* Returns the samples that were lost before these, or -1 if nothing tells how many or they last
 * longer than `max_gap_s`. */
static int64_t measure_gap(struct radio *radio, const struct radio_samples *samples,
                           long double max_gap_s)
{
    if (!radio->had_time || !samples->has_time || radio->has_loose_times)
        return samples->follows_overflow ? -1 : 0;
    long double gap =
        roundl(((long double)samples->time_ns - radio->last_ns) * 1e-9L * radio->set.rate_hz) -
        radio->last_count;
    radio->has_loose_times = gap < 0 && -gap < radio->last_count && !samples->follows_overflow;
    return gap < (samples->follows_overflow ? 1 : 0) ||
                   gap > fminl(max_gap_s * radio->set.rate_hz, 0x1p40L)
               ? -1
               : (int64_t)gap;
}

static void describe(struct radio *radio, struct block_writer *block_writer)
{
    for (unsigned i = 0; i < radio->set.n_channels; i++) {
        const struct context context = {CONTEXT_RATE | CONTEXT_FORMAT | CONTEXT_FREQUENCY,
                                        radio->set.rate_hz, radio->ops->format,
                                        .frequency_hz = radio->set.channels[i].frequency_hz};
        block_writer_add_metadata(block_writer, PACKET_DESCRIPTION, radio->set.channels[i].id,
                                  &context, sizeof(context), 0);
    }
    radio->is_described = true;
}

static void list_samples(struct radio *radio, const struct radio_samples *samples,
                         struct block_writer *block_writer)
{
    size_t sample_bytes = format_sample_bits(radio->ops->format) / 8;
    int64_t gap =
        radio->is_described ? measure_gap(radio, samples, block_writer->parser.input->max_gap) : -1;
    uint64_t offset = block_writer->parser.bytes_seen + (uint64_t)MAX(gap, 0) * sample_bytes;
    block_writer_publish_if_due(block_writer);
    if (!radio->is_described)
        describe(radio, block_writer);
    for (unsigned i = 0; i < radio->set.n_channels; i++) {
        block_writer->parser.bytes_seen = offset;
        block_writer->has_broken_off = gap < 0;
        struct packet *packet =
            block_writer_add(block_writer, samples->data[i], samples->count * sample_bytes, 0);
        if (packet)
            packet->substream = radio->set.channels[i].id;
    }
    radio->had_time = samples->has_time;
    radio->last_ns = samples->time_ns;
    radio->last_count = samples->count;
}

static int radio_receive(struct source *source, struct block_writer *block_writer,
                         struct error *err)
{
    struct radio *radio = source->state;
    struct radio_samples samples = {0};
    if (atomic_load(&block_writer->stop_ns))
        return 0;
    bool was_tried = serve_trial(source, block_writer);
    if (((take_reload(source) || was_tried || !radio->device) &&
         apply_settings(source, block_writer, err) < 0) ||
        radio->ops->read(radio->device, &samples, err) < 0) {
        close_device(radio);
        return connection_pause(block_writer, err);
    }
    if (samples.count)
        list_samples(radio, &samples, block_writer);
    return 1;
}

static void radio_close(struct source *source)
{
    struct radio *radio = source->state;
    close_device(radio);
    monitor_destroy(&radio->trial.monitor);
    free(radio);
}

#define RADIO_SOURCE(url_scheme)                                                                   \
    {                                                                                              \
        .scheme = (url_scheme), .has_arrival_times = true, .is_stream = true,                      \
        .check = radio_check, .check_reload = radio_check_reload, .open = radio_open,              \
        .receive = radio_receive, .close = radio_close,                                            \
    }

const struct source_ops source_rtl_tcp = RADIO_SOURCE(RTL_TCP_SCHEME),
                        source_soapy = RADIO_SOURCE(SOAPY_SCHEME);
