/* Parses a recording's file name: the extension gives the format, and rtl_433, gqrx, SDR# and HDSDR
 * put numbers such as the rate and frequency in the name. */
#include "capture/recording/kinds.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* The rate and the frequency are each 0 if the name gives none, and NaN if it gives two different
 * values. */
struct hints {
    long double rate_hz, frequency_hz;
    struct instant start;
};

static bool is_gqrx(const char *path)
{
    return text_starts_with(basename(path), "gqrx_") && text_ends_with(path, "_fc.raw");
}

struct format name_format(const char *path)
{
    static const char *const endings[][2] = {
        {".cu8", "cu8"},      {".cs8", "ci8"},       {".cs16", "ci16_le"},
        {".cf32", "cf32_le"}, {".cfile", "cf32_le"},
    };
    struct format format = {0};
    struct error unused;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(path, endings[i][0]))
            format_parse(endings[i][1], &format, &unused);
    if (is_gqrx(path))
        format_parse("cf32_le", &format, &unused);
    return format;
}

/* Parses a word such as "433.92M" or "2400ksps". As in rtl_433, a bare M means a frequency and a
 * bare k a rate. */
static void read_word(const char *word, struct hints *hints)
{
    const char *unit = word + strspn(word, "0123456789.");
    bool is_rate = strcasecmp(unit, "k") == 0 || text_ends_with(unit, "sps");
    bool is_frequency = strcasecmp(unit, "M") == 0 || text_ends_with(unit, "Hz");
    long double value, *hint = is_rate ? &hints->rate_hz : &hints->frequency_hz;
    struct error unused;
    if (isdigit((unsigned char)*word) && (is_rate || is_frequency) &&
        quantity_parse(word, DIMENSION_HZ, &value, &unused) == 0 && value >= 1 && value <= 1e12L)
        *hint = *hint == 0 || *hint == value ? value : NAN;
}

static struct hints read_words(const char *path)
{
    struct hints hints = {0};
    char name[256], *rest = name;
    snprintf(name, sizeof(name), "%s", basename(path));
    if (strrchr(name, '.'))
        *strrchr(name, '.') = '\0';
    while (rest)
        read_word(strsep(&rest, "_- ()"), &hints);
    return hints;
}

/* Parses gqrx_DATE_TIME_FREQUENCY_RATE_fc.raw, whose time is UTC. */
static struct hints read_gqrx(const char *path)
{
    char date[9], time[7], frequency[14], rate[13], text[32];
    struct hints hints = {0};
    struct error unused;
    if (sscanf(basename(path), "gqrx_%8[0-9]_%6[0-9]_%13[0-9]_%12[0-9]_fc", date, time, frequency,
               rate) != 4 ||
        strlen(date) != 8 || strlen(time) != 6)
        return hints;
    snprintf(text, sizeof(text), "%.4s-%.2s-%.2sT%.2s:%.2s:%.2sZ", date, date + 4, date + 6, time,
             time + 2, time + 4);
    hints = (struct hints){strtold(rate, NULL), strtold(frequency, NULL)};
    hints.start.known = clock_parse_utc(text, &hints.start.ns, &unused) == 0 &&
                        hints.start.ns >= 0 && hints.start.ns / NS_PER_S <= UINT32_MAX;
    return hints;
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
    if (!context->format.bits)
        return 0;
    context->known = CONTEXT_FORMAT;

    struct hints hints = is_gqrx(path) ? read_gqrx(path) : read_words(path);
    if (isnan(hints.frequency_hz) && !config->input.frequency.count)
        return error_usage(
            err, "the name of %s holds two frequencies; set input.frequency (--frequency)", path);
    if (isnan(hints.rate_hz) && config->input.sample_rate == 0)
        return error_usage(err, "the name of %s holds two rates; set input.sample_rate (--rate)",
                           path);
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

/* Only SDR# and HDSDR names (*Hz_IQ.wav, *Hz_RF.wav) are sure to hold a frequency. In other names
 * the number may be the true sample rate, with a wrong one in a header that an audio tool wrote, so
 * only warn. */
void name_describe_wav(struct recording *recording, const char *path, const struct config *config)
{
    struct hints hints = read_words(path);
    long double number = hints.rate_hz > 0 ? hints.rate_hz : hints.frequency_hz;
    bool is_tuned = text_ends_with(path, "Hz_IQ.wav") || text_ends_with(path, "Hz_RF.wav");
    if (is_tuned && hints.frequency_hz > 0)
        set_frequency(recording, path, config, hints.frequency_hz);
    else if (number > 0 && number != recording->context.rate_hz && config->input.sample_rate == 0 &&
             !config->input.frequency.count)
        log_warning("the name of %s says %s, but its header's rate is %s, which is used; if the "
                    "name gives the rate or the frequency, set --rate or --frequency",
                    path, quantity_label((double)number, "Hz", 12).text,
                    quantity_label((double)recording->context.rate_hz, "S/s", 12).text);
}
