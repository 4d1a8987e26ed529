#include "base/quantity.h"

#include "base/bounds.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>

struct unit {
    const char *name;
    long double times, per;
};

static const struct unit decimal_prefixes[] = {
    {"", 1, 1}, {"k", 1e3L, 1}, {"M", 1e6L, 1}, {"G", 1e9L, 1}, {"T", 1e12L, 1},
};
static const struct unit binary_prefixes[] = {
    {"Ki", 0x1p10L, 1},
    {"Mi", 0x1p20L, 1},
    {"Gi", 0x1p30L, 1},
    {"Ti", 0x1p40L, 1},
};
static const struct unit times[] = {
    {"", 1, 1},      {"s", 1, 1},     {"sec", 1, 1},   {"ms", 1, 1e3L},
    {"us", 1, 1e6L}, {"µs", 1, 1e6L}, {"μs", 1, 1e6L}, {"ns", 1, 1e9L},
    {"min", 60, 1},  {"h", 3600, 1},  {"d", 86400, 1},
};

static const struct {
    const char *symbols[5];
    const char *example;
} dimensions[] = {
    [DIMENSION_NONE] = {{""}, "a number"},
    [DIMENSION_HZ] = {{"", "Hz", "S/s", "sps"}, "a frequency or rate, like \"1.95 GHz\""},
    [DIMENSION_SECONDS] = {{""}, "a time, like \"20 ms\" (ns, us, ms, s, min, h, d)"},
    [DIMENSION_BYTES] = {{"", "B"}, "a size, like \"512 MiB\""},
    [DIMENSION_DB] = {{"", "dB"}, "a level, like \"-10 dB\""},
};

static const struct unit *match(const char *text, const struct unit *units, size_t n_units,
                                enum dimension dimension)
{
    for (size_t i = 0; i < n_units; i++) {
        size_t length = strlen(units[i].name);
        if (strncasecmp(text, units[i].name, length) != 0)
            continue;
        for (const char *const *symbol = dimensions[dimension].symbols; *symbol; symbol++)
            if (strcasecmp(text + length, *symbol) == 0)
                return &units[i];
    }
    return NULL;
}

static const struct unit *find_unit(const char *text, enum dimension dimension)
{
    if (dimension == DIMENSION_SECONDS)
        return match(text, times, COUNT_OF(times), dimension);
    if (dimension == DIMENSION_DB)
        return match(text, decimal_prefixes, 1, dimension);
    /* Units match in any case, so "mHz" would be read as MHz, 10^9 times larger. Reject it. */
    if (dimension == DIMENSION_HZ && strcmp(text, "mHz") == 0)
        return NULL;
    const struct unit *unit = match(text, decimal_prefixes, COUNT_OF(decimal_prefixes), dimension);
    if (!unit && dimension != DIMENSION_HZ)
        unit = match(text, binary_prefixes, COUNT_OF(binary_prefixes), dimension);
    return unit;
}

int quantity_parse(const char *text, enum dimension dimension, long double *value,
                   struct error *err)
{
    /* No-break spaces come along when a value is pasted. */
    static const wchar_t blanks[] = L" \t\u00A0\u2009\u202F";
    wchar_t wide[128] = L"", *start = wide, *end, *rest;
    char symbol[16] = "";
    if (mbstowcs(wide, text, COUNT_OF(wide)) >= COUNT_OF(wide))
        *wide = L'\0';
    start += wcsspn(start, blanks);
    long double number = wcstold(start, &end);
    bool has_number = end != start && isfinite((double)number);
    const wchar_t *word = wcstok(end, blanks, &rest);
    bool has_symbol = !word || (wcstombs(symbol, word, sizeof(symbol)) < sizeof(symbol) &&
                                !wcstok(NULL, blanks, &rest));
    const struct unit *unit = has_symbol ? find_unit(symbol, dimension) : NULL;
    if (!has_number || !unit)
        return error_usage(err, "\"%s\" is not %s", text, dimensions[dimension].example);

    /* 1.95 is inexact in binary, yet "1.95 GHz" must be the same number as 1950000000. */
    *value = number * unit->times / unit->per;
    if (unit->times != 1 && fabsl(*value - roundl(*value)) <= fabsl(*value) * 0x1p-61L)
        *value = roundl(*value);
    return 0;
}

struct label quantity_label(double value, const char *unit, int digits)
{
    static const char *const prefixes[] = {"n", "µ", "m", "", "k", "M", "G", "T"};
    size_t at = 3;
    for (; fabs(value) >= 999.9999999 && at + 1 < COUNT_OF(prefixes); at++)
        value /= 1000;
    for (; value != 0 && fabs(value) < 0.9999999999 && at > 0; at--)
        value *= 1000;
    struct label label;
    snprintf(label.text, sizeof(label.text), "%.*g %s%s", digits, value, prefixes[at], unit);
    return label;
}

struct label quantity_label_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t at = 0;
    for (; bytes >= 1024 && at + 1 < COUNT_OF(units); at++)
        bytes /= 1024;
    struct label label;
    snprintf(label.text, sizeof(label.text), "%.4g %s", bytes, units[at]);
    return label;
}
