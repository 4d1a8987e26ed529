/* The radio for soapy://, a module of its own so that the program does not need SoapySDR. */
#include "base/memory.h"
#include "capture/radio.h"

#include <SoapySDR/Converters.h>
#include <SoapySDR/Device.h>
#include <SoapySDR/Errors.h>
#include <SoapySDR/Formats.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    READ_SAMPLES = RADIO_READ_BYTES / (2 * sizeof(float)),
    READ_TIMEOUT_US = 20000,
    /* A device that was unplugged may only time out, so after 5 s it is opened again. */
    MAX_TIMEOUTS = 250,
    START_DELAY_NS = 100000000,
};

struct soapy {
    const char *url;
    SoapySDRDevice *device;
    SoapySDRStream *stream;
    unsigned n_channels;
    SoapySDRConverterFunction convert; /* to floats, times `scale` */
    double scale;
    bool is_active, has_overflowed;
    unsigned timeouts;
    /* For each channel: as the driver gives them, and as floats. */
    uint8_t buffers[][2][RADIO_READ_BYTES];
};

static int fail(const struct soapy *soapy, const char *action, struct error *err)
{
    return error_set(err, "cannot %s %s: %s", action, soapy->url, SoapySDRDevice_lastError());
}

/* Frees the list. */
static bool is_listed(const char *name, char **names, size_t count, char *all, size_t size)
{
    bool is_found = false;
    for (size_t i = 0; i < count; i++) {
        is_found |= strcmp(names[i], name) == 0;
        text_append(all, size, "%s%s", i ? ", " : "", names[i]);
    }
    SoapySDRStrings_clear(&names, count);
    return is_found;
}

static int set_channel(struct soapy *soapy, size_t channel, const struct radio_settings *settings,
                       struct error *err)
{
    size_t count = SoapySDRDevice_getNumChannels(soapy->device, SOAPY_SDR_RX);
    if (channel >= count)
        return error_usage(err, "input.signals has %zu, and %s has %zu channels, counted from 0",
                           channel, soapy->url, count);
    if (!isnan(settings->rate_hz) &&
        SoapySDRDevice_setSampleRate(soapy->device, SOAPY_SDR_RX, channel, settings->rate_hz) != 0)
        return fail(soapy, "set input.sample_rate on", err);
    if (!settings->antenna)
        return 0;
    /* Many drivers ignore a name that they do not know. */
    char all[256] = "",
         **names = SoapySDRDevice_listAntennas(soapy->device, SOAPY_SDR_RX, channel, &count);
    if (!is_listed(settings->antenna, names, count, all, sizeof(all)))
        return error_usage(err, "input.antenna is \"%s\", and %s has: %s", settings->antenna,
                           soapy->url, all);
    return SoapySDRDevice_setAntenna(soapy->device, SOAPY_SDR_RX, channel, settings->antenna) == 0
               ? 0
               : fail(soapy, "set input.antenna on", err);
}

/* Drivers' floats have a full scale of 1, unless they are the native format, which states one. */
static int set_up_stream(struct soapy *soapy, const size_t *channels, struct error *err)
{
    size_t count;
    double full_scale = 0;
    char all[256] = "",
         **formats =
             SoapySDRDevice_getStreamFormats(soapy->device, SOAPY_SDR_RX, *channels, &count),
         *native = SoapySDRDevice_getNativeStreamFormat(soapy->device, SOAPY_SDR_RX, *channels,
                                                        &full_scale);
    const char *format = is_listed(SOAPY_SDR_CF32, formats, count, all, sizeof(all)) || !native
                             ? SOAPY_SDR_CF32
                             : native;
    size_t bytes = SoapySDR_formatToSize(format);
    double range = strchr(format, 'F') ? 1 : ldexp(1, 4 * (int)bytes - 1);
    soapy->scale = native && strcmp(format, native) == 0 && full_scale > 0 ? range / full_scale : 1;
    soapy->convert = SoapySDRConverter_getFunction(format, SOAPY_SDR_CF32);
    bool is_usable = soapy->convert && *format == 'C' && bytes <= 2 * sizeof(float);
    if (is_usable)
        soapy->stream = SoapySDRDevice_setupStream(soapy->device, SOAPY_SDR_RX, format, channels,
                                                   soapy->n_channels, &(SoapySDRKwargs){0});
    SoapySDR_free(native);
    if (!is_usable)
        return error_usage(err, "%s has no format that SoapySDR converts to CF32, only: %s",
                           soapy->url, all);
    return soapy->stream ? 0 : fail(soapy, "set up a stream from", err);
}

static int tune_channel(struct soapy *soapy, struct radio_channel *channel, struct error *err)
{
    SoapySDRDevice *device = soapy->device;
    bool is_manual = !isnan(channel->gain_db);
    if (!isnan(channel->frequency_hz) &&
        SoapySDRDevice_setFrequency(device, SOAPY_SDR_RX, channel->id, channel->frequency_hz,
                                    &(SoapySDRKwargs){0}) != 0)
        return fail(soapy, "set input.frequency on", err);
    if (is_manual &&
        ((SoapySDRDevice_hasGainMode(device, SOAPY_SDR_RX, channel->id) &&
          SoapySDRDevice_setGainMode(device, SOAPY_SDR_RX, channel->id, false) != 0) ||
         SoapySDRDevice_setGain(device, SOAPY_SDR_RX, channel->id, channel->gain_db) != 0))
        return fail(soapy, "set input.gain_db on", err);
    return 0;
}

/* A stream that is started anew holds no samples of the old settings. */
static int soapy_tune(void *device, struct radio_settings *settings, struct error *err)
{
    struct soapy *soapy = device;
    if (soapy->is_active)
        SoapySDRDevice_deactivateStream(soapy->device, soapy->stream, 0, 0);
    struct radio_channel *end = settings->channels + settings->n_channels;
    for (struct radio_channel *channel = settings->channels; channel < end; channel++)
        if (tune_channel(soapy, channel, err) < 0)
            return -1;
    /* Channels may share an oscillator, so nothing is read back before all is set. */
    settings->rate_hz =
        SoapySDRDevice_getSampleRate(soapy->device, SOAPY_SDR_RX, settings->channels->id);
    for (struct radio_channel *channel = settings->channels; channel < end; channel++) {
        channel->frequency_hz =
            SoapySDRDevice_getFrequency(soapy->device, SOAPY_SDR_RX, channel->id);
        channel->gain_db = SoapySDRDevice_getGain(soapy->device, SOAPY_SDR_RX, channel->id);
    }
    if (!(settings->rate_hz >= 1e-3 && settings->rate_hz <= 1e12))
        return error_usage(err, "%s gives no sample rate; set input.sample_rate", soapy->url);

    /* Several channels of a USRP start together only at a given time. */
    bool is_timed = soapy->n_channels > 1 && SoapySDRDevice_hasHardwareTime(soapy->device, "");
    soapy->is_active =
        (is_timed &&
         SoapySDRDevice_activateStream(
             soapy->device, soapy->stream, SOAPY_SDR_HAS_TIME,
             SoapySDRDevice_getHardwareTime(soapy->device, "") + START_DELAY_NS, 0) == 0) ||
        SoapySDRDevice_activateStream(soapy->device, soapy->stream, 0, 0, 0) == 0;
    return soapy->is_active ? 0 : fail(soapy, "start", err);
}

static int soapy_open(void **device, const char *url, struct radio_settings *settings,
                      struct block_writer *block_writer, struct error *err)
{
    struct soapy *soapy = *device =
        memory_new(1, sizeof(*soapy) + settings->n_channels * sizeof(*soapy->buffers));
    soapy->url = url;
    soapy->n_channels = settings->n_channels;
    soapy->device = SoapySDRDevice_makeStrArgs(strstr(url, "://") + strlen("://"));
    if (!soapy->device)
        return error_set(err,
                         "cannot open %s: %s; is it plugged in, and its driver "
                         "(soapysdr-module-NAME) installed?",
                         url, SoapySDRDevice_lastError());
    size_t channels[MAX_RADIO_CHANNELS] = {0};
    for (unsigned i = 0; i < settings->n_channels; i++)
        if (set_channel(soapy, channels[i] = settings->channels[i].id, settings, err) < 0)
            return -1;
    return set_up_stream(soapy, channels, err) < 0 ? -1 : soapy_tune(soapy, settings, err);
}

static int soapy_read(void *device, struct radio_samples *samples, struct error *err)
{
    struct soapy *soapy = device;
    void *buffers[MAX_RADIO_CHANNELS];
    for (unsigned i = 0; i < soapy->n_channels; i++)
        buffers[i] = soapy->buffers[i][0];
    int flags = 0;
    long long time_ns = 0;
    int got = SoapySDRDevice_readStream(soapy->device, soapy->stream, buffers, READ_SAMPLES, &flags,
                                        &time_ns, READ_TIMEOUT_US);
    soapy->timeouts = got == SOAPY_SDR_TIMEOUT ? soapy->timeouts + 1 : 0;
    bool is_loss = got == SOAPY_SDR_OVERFLOW || got == SOAPY_SDR_CORRUPTION;
    soapy->has_overflowed |= is_loss;
    if (got < 0 && !is_loss && (got != SOAPY_SDR_TIMEOUT || soapy->timeouts > MAX_TIMEOUTS))
        return error_set(err, "cannot read %s: %s", soapy->url, SoapySDR_errToStr(got));
    if (got <= 0)
        return 0;
    *samples = (struct radio_samples){(size_t)got, .follows_overflow = soapy->has_overflowed,
                                      .has_time = flags & SOAPY_SDR_HAS_TIME, .time_ns = time_ns};
    soapy->has_overflowed = flags & SOAPY_SDR_END_ABRUPT;
    for (unsigned i = 0; i < soapy->n_channels; i++) {
        soapy->convert(buffers[i], soapy->buffers[i][1], (size_t)got, soapy->scale);
        samples->data[i] = soapy->buffers[i][1];
    }
    return 0;
}

static void soapy_close(void *device)
{
    struct soapy *soapy = device;
    if (soapy->is_active)
        SoapySDRDevice_deactivateStream(soapy->device, soapy->stream, 0, 0);
    if (soapy->stream)
        SoapySDRDevice_closeStream(soapy->device, soapy->stream);
    if (soapy->device)
        SoapySDRDevice_unmake(soapy->device);
    free(soapy);
}

__attribute__((visibility("default"))) const struct radio_ops wirefft_radio = {
    .version = RADIO_VERSION,
    .format = {32, NUMBER_FLOAT, true, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__},
    .open = soapy_open,
    .tune = soapy_tune,
    .read = soapy_read,
    .close = soapy_close,
};
