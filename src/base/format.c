#include "base/format.h"

#include "base/bounds.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char kind_letters[] = "iufvo";

static const char *resolve_alias(const char *text)
{
    static const char *const aliases[][2] = {
        {"cs8", "ci8"},      {"sc8", "ci8"},      {"cs16", "ci16_le"}, {"sc16", "ci16_le"},
        {"fc32", "cf32_le"}, {"cf32", "cf32_le"}, {"fc64", "cf64_le"},
    };
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strcasecmp(text, aliases[i][0]) == 0)
            return aliases[i][1];
    return text;
}

int format_parse(const char *text, struct format *format, struct error *err)
{
    const char *name = resolve_alias(text);
    int domain = tolower((unsigned char)name[0]);
    const char *kind =
        domain && name[1] ? strchr(kind_letters, tolower((unsigned char)name[1])) : 0;
    if ((domain != 'r' && domain != 'c') || !kind || !isdigit((unsigned char)name[2]))
        return error_usage(
            err, "\"%s\" is not a sample format, like ci16_be, cu8, ri10_be or cf32_le", text);

    char *order;
    unsigned long bits = strtoul(name + 2, &order, 10);
    if (*kind == 'f' ? bits != 16 && bits != 32 && bits != 64
                     : bits == 0 || (bits > 16 && bits != 24 && bits != 32))
        return error_usage(err, "\"%s\": integers have 1 to 16, 24 or 32 bits, floats 16, 32 or 64",
                           text);

    bool big = strcasecmp(order, "_be") == 0;
    if (!big && strcasecmp(order, "_le") != 0 && (*order || bits != 8))
        return error_usage(err, "\"%s\" needs a byte order: %.*s_le or %.*s_be", text,
                           (int)(order - name), name, (int)(order - name), name);

    *format = (struct format){
        .bits = (unsigned)bits,
        .kind = (enum number_kind)(kind - kind_letters),
        .is_complex = domain == 'c',
        .big_endian = big && bits != 8,
    };
    return 0;
}

struct label format_label(struct format format)
{
    struct label label;
    const char *order = format.big_endian ? "_be" : "_le";
    snprintf(label.text, sizeof(label.text), "%c%c%u%s", format.is_complex ? 'c' : 'r',
             kind_letters[format.kind], format.bits, format.bits == 8 ? "" : order);
    return label;
}

bool format_equal(struct format a, struct format b)
{
    return a.bits == b.bits && a.kind == b.kind && a.is_complex == b.is_complex &&
           a.big_endian == b.big_endian;
}

double format_zero(struct format format)
{
    if (format.kind == NUMBER_SIGNED || format.kind == NUMBER_FLOAT)
        return 0;
    return ldexp(1, (int)format_value_bits(format) - 1) - (format_is_symmetric(format) ? 0.5 : 0);
}

double format_scale(struct format format)
{
    unsigned bits =
        format.scale_bits && !format.valid_bits ? format.scale_bits : format_value_bits(format);
    return format.kind == NUMBER_FLOAT ? 1 : ldexp(1, 1 - (int)bits);
}

uint32_t sample_layout_period(const struct sample_layout *layout)
{
    if (layout->block)
        return layout->block;
    uint64_t divisor = (uint64_t)layout->interleave * layout->run, rest = MAX(layout->iq_run, 1);
    while (rest) {
        uint64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return layout->run * (uint32_t)(MAX(layout->iq_run, 1) / divisor);
}
