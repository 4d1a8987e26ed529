/* format.h: how one sample is encoded. Format names are SigMF datatypes, extended to allow any
 * width from 1 to 16 bits. */
#pragma once

#include "base/text.h"

#include <stdbool.h>

enum number_kind {
    NUMBER_SIGNED,
    NUMBER_UNSIGNED,
    NUMBER_FLOAT,
    NUMBER_VDIF, /* unsigned, symmetric about zero, and at 2 bits with wider outer levels */
};

struct format {
    unsigned bits; /* of one component; 0 while the format is unknown */
    enum number_kind kind;
    bool is_complex;
    bool big_endian;     /* packed from the top bit down; false for 8 bits */
    unsigned valid_bits; /* if not 0: integers have the full scale of this width */
};

int format_parse(const char *text, struct format *format, struct error *err);
struct label format_label(struct format format);
/* Ignores `valid_bits`. */
bool format_equal(struct format a, struct format b);
/* A component's value is (code - format_zero) * format_scale, except for the outer levels of 2-bit
 * VDIF. */
double format_zero(struct format format);
double format_scale(struct format format);

static inline unsigned format_sample_bits(struct format format)
{
    return format.bits * (format.is_complex ? 2 : 1);
}
