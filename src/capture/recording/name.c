/* Describes a recording by its file name. */
#include "capture/recording/kinds.h"

#include "base/log.h"
#include "base/quantity.h"
#include "capture/recording/name_hints.h"

#include <math.h>

/* Universal Radio Hacker's ".complex" endings count the bits of a pair. */
static const char *const endings[][2] = {
    {".cu8", "cu8"},
    {".complex16u", "cu8"},
    {".cs8", "ci8"},
    {".sc8", "ci8"},
    {".ci8", "ci8"},
    {".c8", "ci8"},
    {".complex16s", "ci8"},
    {".cu16", "cu16_le"},
    {".complex32u", "cu16_le"},
    {".cs16", "ci16_le"},
    {".sc16", "ci16_le"},
    {".ci16", "ci16_le"},
    {".c16", "ci16_le"},
    {".complex32s", "ci16_le"},
    {".cs32", "ci32_le"},
    {".sc32", "ci32_le"},
    {".cf16", "cf16_le"},
    {".cf32", "cf32_le"},
    {".fc32", "cf32_le"},
    {".cfile", "cf32_le"},
    {".complex", "cf32_le"},
    {".cf64", "cf64_le"},
    {".fc64", "cf64_le"},
};

/* A header's rate is a whole number, and a name's may be rounded. */
static const long double rate_tolerance = 1e-3L;

struct format name_format(const char *path)
{
    struct name_hints hints = {0};
    name_match_recorder(basename(path), &hints);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(path, endings[i][0]))
            hints.format = endings[i][1];
    struct format format = {0};
    struct error unused;
    if (hints.format)
        format_parse(hints.format, &format, &unused);
    return format;
}

static void set_frequency(struct recording *recording, const char *path,
                          const struct config *config, long double hz)
{
    recording->pieces->has_frequency = true;
    recording->pieces->frequency_hz = (double)hz;
    if (!config->input.frequency.count)
        log_info("the name of %s gives the frequency, %s", path,
                 quantity_label((double)hz, "Hz", 12).text);
}

int name_describe(struct recording *recording, const char *path, const struct config *config,
                  struct error *err)
{
    struct context *context = &recording->context;
    context->format = name_format(path);
    context->known = context->format.bits ? CONTEXT_FORMAT : 0;

    struct name_hints hints = {0};
    if (!name_match_recorder(basename(path), &hints) && context->format.bits)
        hints = name_read_words(basename(path), config->input.sample_rate);
    if (isnan(hints.frequency_hz) && !config->input.frequency.count)
        return error_usage(err,
                           "the name of %s can be read as two frequencies; set input.frequency "
                           "(--frequency)",
                           path);
    if (isnan(hints.rate_hz) && config->input.sample_rate == 0)
        return error_usage(
            err, "the name of %s can be read as two rates; set input.sample_rate (--rate)", path);
    if (hints.frequency_hz > 0)
        set_frequency(recording, path, config, hints.frequency_hz);
    if (hints.rate_hz > 0) {
        context->known |= CONTEXT_RATE;
        context->rate_hz = hints.rate_hz;
    }
    if (hints.rate_hz > 0 && config->input.sample_rate == 0)
        log_info("the name of %s gives the rate, %s", path,
                 quantity_label((double)hints.rate_hz, "S/s", 12).text);
    recording->pieces->start = hints.start;
    return 0;
}

/* A header's frequency has only 32 bits, but more digits than a name's. */
static void merge_frequency(struct recording *recording, const char *path,
                            const struct config *config, long double name_hz)
{
    struct piece *piece = recording->pieces;
    double wraps = rint((double)(name_hz - piece->frequency_hz) / 0x1p32);
    if (!piece->has_frequency)
        set_frequency(recording, path, config, name_hz);
    else if (wraps > 0)
        piece->frequency_hz += wraps * 0x1p32;
}

/* Some recorders put local time in the header, but only the header may have a fraction. */
static void merge_start(struct instant *header, struct instant name)
{
    if (!header->known || header->ns < name.ns || header->ns >= name.ns + NS_PER_S)
        *header = name;
}

int name_describe_wav(struct recording *recording, const char *path, const struct config *config,
                      struct error *err)
{
    long double header_hz = recording->context.rate_hz;
    struct name_hints hints = {0};
    bool is_recorders = name_match_recorder(basename(path), &hints);
    if (!is_recorders)
        hints = name_read_words(basename(path), header_hz);
    if (is_recorders && hints.frequency_hz > 0)
        merge_frequency(recording, path, config, hints.frequency_hz);
    if (hints.start.known)
        merge_start(&recording->pieces->start, hints.start);
    if (config->input.sample_rate > 0)
        return 0;

    /* Audio tools wrap samples in a header with a rate of their own. A bare "1k" below the header's
     * rate is more likely a tone. */
    bool gives_rate = hints.rate_hz > header_hz || strcasestr(basename(path), "sps");
    if (gives_rate && hints.rate_hz > 0 && fabsl(hints.rate_hz / header_hz - 1) > rate_tolerance)
        return error_usage(err,
                           "the name of %s gives the rate as %s, but its header as %s; set "
                           "input.sample_rate (--rate)",
                           path, quantity_label((double)hints.rate_hz, "S/s", 12).text,
                           quantity_label((double)header_hz, "S/s", 12).text);
    if (hints.frequency_hz > 0 && !recording->pieces->has_frequency &&
        !config->input.frequency.count)
        log_warning("the name of %s says %s, but its header's rate is %s, which is used; if the "
                    "name gives the rate or the frequency, set --rate or --frequency",
                    path, quantity_label((double)hints.frequency_hz, "Hz", 12).text,
                    quantity_label((double)header_hz, "S/s", 12).text);
    return 0;
}
