#include "capture/recording/telescope.h"

#include "base/json.h"
#include "base/log.h"
#include "base/quantity.h"
#include "capture/recording/kinds.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char *trim(const char *text, size_t *bytes)
{
    static const char unwanted[] = " \t\r'\"";
    for (; *bytes && strchr(unwanted, *text); --*bytes)
        text++;
    while (*bytes && strchr(unwanted, text[*bytes - 1]))
        --*bytes;
    return text;
}

void telescope_add(struct telescope_header *header, const char *key, size_t key_bytes,
                   const char *value, size_t value_bytes)
{
    key = trim(key, &key_bytes);
    value = trim(value, &value_bytes);
    if (value_bytes && !json_object_getn(header->values, key, key_bytes))
        json_object_setn_new_nocheck(header->values, key, key_bytes,
                                     json_stringn_nocheck(value, value_bytes));
}

const char *telescope_text(const struct telescope_header *header, const char *key)
{
    const char *text = json_string_value(json_object_get(header->values, key));
    /* The templates of PSRDADA have this for what a writer does not know. */
    return text && strcmp(text, "unset") != 0 ? text : "";
}

int telescope_fail(struct telescope_header *header, const char *format, ...)
{
    char text[sizeof(header->err->text)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (!header->has_failed)
        error_describe(header->err, true, "the header of %s %s", header->name, text);
    header->has_failed = true;
    return -1;
}

long double telescope_number(struct telescope_header *header, const char *key,
                             long double otherwise)
{
    const char *text = telescope_text(header, key);
    char *end;
    long double value = *text ? strtold(text, &end) : otherwise;
    if (fabsl(value) < 0x1p63L && !(*text && *end))
        return value;
    if (*text)
        telescope_fail(header, "has %s %.40s, which is no usable number", key, text);
    else
        telescope_fail(header, "lacks %s", key);
    return 0;
}

int64_t telescope_count(struct telescope_header *header, const char *key, int64_t otherwise,
                        int64_t least, int64_t most)
{
    long double value = telescope_number(header, key, otherwise < 0 ? NAN : (long double)otherwise);
    if (value == floorl(value) && value >= least && value <= most)
        return (int64_t)value;
    telescope_fail(header, "has %s %.15Lg, which is no whole number from %jd to %jd", key, value,
                   (intmax_t)least, (intmax_t)most);
    return least;
}

void telescope_describe(struct telescope_band band, struct context *context, struct piece *piece)
{
    long double step_hz = band.width_hz / band.n_channels,
                rate_hz = band.sample_s > 0 ? 1 / band.sample_s : 0,
                critical_hz = fabsl(step_hz) * (context->format.is_complex ? 1 : 2);
    /* A header rounds the time of a sample. */
    rate_hz = fabsl(rate_hz - critical_hz) <= 1e-9L * rate_hz ? critical_hz : rate_hz;
    context->rate_hz =
        fabsl(rate_hz - roundl(rate_hz)) <= 1e-12L * rate_hz ? roundl(rate_hz) : rate_hz;
    if (!(context->rate_hz >= 1e-3L && context->rate_hz <= 1e12L))
        context->rate_hz = 0;
    if (context->rate_hz > 0 && context->rate_hz < 0.999L * critical_hz)
        log_repeating(LEVEL_WARNING,
                      "the recording's header gives a time per sample that means %s, but a "
                      "bandwidth that needs %s; if the time is wrong, set input.sample_rate",
                      quantity_label((double)context->rate_hz, "S/s", 6).text,
                      quantity_label((double)critical_hz, "S/s", 6).text);
    if (step_hz == 0)
        step_hz = context->rate_hz / (context->format.is_complex ? 1 : 2);
    context->known = CONTEXT_FORMAT | CONTEXT_INTERLEAVE | CONTEXT_INVERSION |
                     (context->rate_hz > 0 ? CONTEXT_RATE : 0);
    context->inverted = step_hz < 0;
    piece->has_frequency = band.centre_hz != 0;
    piece->frequency_hz =
        (double)(band.centre_hz - step_hz * (band.n_channels - context->format.is_complex) / 2);
    struct channels *channels = &context->channelised;
    if (band.n_channels > 1)
        *channels = (struct channels){band.n_channels, band.n_channels, channels->block,
                                      channels->order, (double)step_hz};
    else
        *channels = (struct channels){0};
}

struct instant telescope_instant(long double days, long double seconds)
{
    const long double posix_epoch_mjd = 40587;
    return recording_instant(
        roundl((days - posix_epoch_mjd) * 86400 * NS_PER_S + seconds * NS_PER_S));
}
