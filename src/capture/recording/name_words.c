/* Reads the rate and the frequency from words such as "433.92M" and "2400ksps" in a file's name. As
 * in rtl_433, a bare M means a frequency and a bare k a rate. */
#include "capture/recording/name_hints.h"

#include "base/quantity.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <strings.h>

static bool is_digits(const char *word)
{
    return *word && !word[strspn(word, "0123456789")];
}

/* Returns whether the word says that the number after it is no centre frequency. */
static bool is_other_quantity(const char *word)
{
    static const char *const words[] = {"bw",   "bandwidth",  "span", "offset", "if",
                                        "rate", "samplerate", "sr",   "fs",     "baud"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(word, words[i]) == 0)
            return true;
    return false;
}

/* Returns whether the word may be the decimals of the one before it, as in "137-9125MHz". That one
 * may instead end a date or a time, or count takes as in "007". */
static bool may_be_decimals(const char *const *word)
{
    size_t digits = strspn(*word, "0123456789"), before = strlen(word[-1]);
    const char *unit = *word + digits;
    bool is_large = strchr("MG", toupper((unsigned char)*unit)) ||
                    (digits == 3 && strcasecmp(unit, "kHz") == 0);
    return is_large && is_digits(word[-1]) && before <= 4 && (*word[-1] != '0' || before == 1) &&
           !(before == 2 && is_digits(word[-2]));
}

/* `word` points into a list, after at least two others. */
static void read_word(const char *const *word, bool wants_rate, long double rate_hz,
                      long double *hint)
{
    const char *unit = *word + strspn(*word, "0123456789.");
    bool is_rate = text_ends_with(unit, "sps") ||
                   (strcasecmp(unit, "k") == 0 && strcasecmp(word[-1], "bw") != 0);
    /* A lower-case m is a wavelength. */
    bool is_frequency =
        (strcmp(unit, "M") == 0 || text_ends_with(unit, "Hz")) && !is_other_quantity(word[-1]);
    long double value;
    struct error unused;
    if (!isdigit((unsigned char)**word) || !(wants_rate ? is_rate : is_frequency) ||
        quantity_parse(*word, DIMENSION_HZ, &value, &unused) < 0 || value < 1 || value > 1e12L ||
        (is_frequency && fabsl(value - rate_hz) < 1e-3L))
        return;
    *hint = (*hint == 0 || *hint == value) && !may_be_decimals(word) ? value : NAN;
}

struct name_hints name_read_words(const char *name, long double rate_hz)
{
    char text[NAME_MAX + 1];
    const char *words[sizeof(text) + 2] = {"", ""};
    size_t count = 2;
    snprintf(text, sizeof(text), "%s", name);
    if (strrchr(text, '.'))
        *strrchr(text, '.') = '\0';
    for (char *rest = text; rest;)
        words[count++] = strsep(&rest, "_- ()");

    struct name_hints hints = {0};
    for (size_t i = 2; i < count; i++)
        read_word(&words[i], true, 0, &hints.rate_hz);
    for (size_t i = 2; i < count; i++)
        read_word(&words[i], false, rate_hz > 0 ? rate_hz : hints.rate_hz, &hints.frequency_hz);
    return hints;
}
