/* The file names that recording programs make. */
#include "capture/recording/name_hints.h"

#include "base/quantity.h"
#include "capture/recording/kinds.h"

#include <ctype.h>
#include <regex.h>

#define DATE_TIME "[0-9]{8}_[0-9]{6}"
#define DASHED_DATE "[0-9]{4}-[0-9]{2}-[0-9]{2}"
#define SATDUMP "(" DASHED_DATE "_[0-9]{2}-[0-9]{2}-[0-9]{2}[-0-9]*)_([0-9]+)SPS_([0-9]+)Hz"
#define SIGDIGGER "sigdigger_(" DATE_TIME ")Z_([0-9]+)_([0-9]+)_"
#define OSMOCOM "-f([0-9.]+e\\+[0-9]+)-s([0-9.]+e\\+[0-9]+)"
#define URH_NUMBER "[0-9]+[_.,]?[0-9]*[KMG]?"

/* The first pattern that matches counts. `groups` has a letter for each of its groups: frequency,
 * rate, time, zone (else the time is UTC), or a dash for none. A local time with no zone is left
 * out, since any guess may be hours wrong. */
static const struct recorder {
    const char *pattern, *groups, *format;
} recorders[] = {
    {"gqrx_(" DATE_TIME ")_([0-9]+)_([0-9]+)_fc.*\\.raw$", "tfr", "cf32_le"},
    {"gqrx_(" DATE_TIME ")_([0-9]+)_([0-9]+)_fc", "tfr"},
    {"gqrx_.*_fc\\.raw$", "", "cf32_le"},
    {SIGDIGGER "float32_iq", "trf", "cf32_le"},
    {SATDUMP ".*\\.s8$", "trf", "ci8"},
    {SATDUMP ".*\\.s16$", "trf", "ci16_le"},
    {SATDUMP ".*\\.f32$", "trf", "cf32_le"},
    {SATDUMP, "trf"},
    {OSMOCOM "-t([0-9]{14})([-+][0-9]{4})", "frtz"},
    {OSMOCOM, "fr"},
    /* Universal Radio Hacker, after the time or, in old versions, the device */
    {"(-[0-9]{8}[_0-9]*|SDR|TCP|RF|USRP)-(" URH_NUMBER "Hz)-(" URH_NUMBER "Sps)", "-fr"},
    /* SDR# and HDSDR, whose audio ends in _AF */
    {"(" DATE_TIME ")Z_([0-9]+k?Hz)_(IQ|RF)", "tf-"},
    {"(^|[_ (-])([0-9.]+[kMG]?Hz)_(IQ|RF)\\.wav$", "-f-"},
    {"SDRuno_(" DATE_TIME ")Z_([0-9]+kHz)", "tf"},
    {"SDRuno_" DATE_TIME "_([0-9]+kHz)", "f"},
    {"SDRconnect_IQ_" DATE_TIME "_([0-9]+)Hz", "f"},
    /* SDR++ */
    {"baseband_([0-9]+)Hz_[0-9]{2}-[0-9]{2}-[0-9]{2}_[0-9]{2}-", "f"},
    /* SDR Console */
    {"[0-9]{2}-[^ ]+-[0-9]{4} [0-9]{6}\\.[0-9]{3} ([0-9.]+MHz)", "f"},
    /* kiwirecorder */
    {"([0-9]{8}T[0-9]{6})Z_([0-9]+)_(.*_)?iq[^_]*\\.wav$", "tf-"},
    /* SDRangel */
    {"[_.](" DASHED_DATE "T[0-9]{2}_[0-9]{2}_[0-9]{2}_[0-9]{3})\\.wav$", "t"},
};

/* Returns 0 unless the text is a number. Some recorders write _ or a comma for the point. */
static long double parse_hz(struct label number)
{
    long double hz;
    struct error unused;
    char *point = strpbrk(number.text, "_,");
    if (point)
        *point = '.';
    return quantity_parse(number.text, DIMENSION_HZ, &hz, &unused) == 0 && hz <= 1e12L ? hz : 0;
}

/* The digits run from the year to the second or its fraction, with any separators. */
static struct instant parse_time(const char *time, const char *zone)
{
    char digits[24] = "", text[96];
    for (size_t count = 0; *time && count + 1 < sizeof(digits); time++)
        if (isdigit((unsigned char)*time))
            digits[count++] = *time;
    snprintf(text, sizeof(text), "%.4s-%.2s-%.2sT%.2s:%.2s:%.2s.%s0%s", digits, digits + 4,
             digits + 6, digits + 8, digits + 10, digits + 12, digits + 14, *zone ? zone : "Z");
    return recording_parse_time(text);
}

/* Returns the text of the group with this letter, which is empty if there is none. */
static struct label find_group(const struct recorder *recorder, const char *name,
                               const regmatch_t *matches, char letter)
{
    struct label label = {""};
    const char *found = strchr(recorder->groups, letter);
    if (found) {
        regmatch_t match = matches[1 + found - recorder->groups];
        text_append(label.text, sizeof(label.text), "%.*s", match.rm_eo - match.rm_so,
                    name + match.rm_so);
    }
    return label;
}

bool name_match_recorder(const char *name, struct name_hints *hints)
{
    for (const struct recorder *recorder = recorders; recorder < recorders + COUNT_OF(recorders);
         recorder++) {
        regex_t pattern;
        regmatch_t matches[8];
        if (regcomp(&pattern, recorder->pattern, REG_EXTENDED | REG_ICASE) != 0)
            continue;
        bool is_match = regexec(&pattern, name, COUNT_OF(matches), matches, 0) == 0;
        regfree(&pattern);
        if (!is_match)
            continue;
        *hints = (struct name_hints){
            .rate_hz = parse_hz(find_group(recorder, name, matches, 'r')),
            .frequency_hz = parse_hz(find_group(recorder, name, matches, 'f')),
            .start = parse_time(find_group(recorder, name, matches, 't').text,
                                find_group(recorder, name, matches, 'z').text),
            .format = recorder->format,
        };
        return true;
    }
    return false;
}
