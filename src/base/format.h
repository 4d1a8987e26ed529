/* format.h: how one sample is encoded. Format names are SigMF datatypes, extended to allow any
 * width from 1 to 16 bits. */
#pragma once

#include "base/bounds.h"
#include "base/text.h"

#include <stdbool.h>

enum number_kind {
    NUMBER_SIGNED,
    NUMBER_UNSIGNED,
    NUMBER_FLOAT,
    NUMBER_VDIF,   /* unsigned, symmetric about zero, and at 2 bits with wider outer levels */
    NUMBER_OFFSET, /* unsigned, and at every width zero is the code 2^(bits - 1) */
};

struct format {
    unsigned bits; /* of one component; 0 while the format is unknown */
    enum number_kind kind;
    bool is_complex;
    bool big_endian; /* packed from the top bit down; false for 8 bits */
    /* If `valid_bits` is not 0, an integer is only that many bits of its word, from `valid_shift`
     * up. */
    unsigned valid_bits, valid_shift;
    unsigned scale_bits; /* if not 0: whole integers have the full scale of this width */
};

/* How a substream's samples follow each other. */
struct sample_layout {
    struct format format;
    /* It interleaves `interleave` signals, `run` samples of each at a time. */
    uint32_t interleave, run;
    uint32_t iq_run; /* above 1: the I of this many samples, and then their Q */
    bool swap_iq;
    /* If `block` is not 0, the order repeats after that many samples of each signal. Within a
     * block, a signal begins at its interleave index. Its samples lie `step` apart, and its runs
     * `run_step`. */
    uint32_t block, step, run_step;
    uint32_t block_shift; /* log2 of `block` if that is whole, since a GPU divides slowly; else 0 */
};

int format_parse(const char *text, struct format *format, struct error *err);
struct label format_label(struct format format);
/* Compares only what the label shows. */
bool format_equal(struct format a, struct format b);
/* A component's value is (code - format_zero) * format_scale, except for the outer levels of 2-bit
 * VDIF. */
double format_zero(struct format format);
double format_scale(struct format format);

/* Returns the bits of a component that hold its value. */
BOTH_ENGINES unsigned format_value_bits(struct format format)
{
    return format.valid_bits ? format.valid_bits : format.bits;
}

/* Whether zero lies halfway between two codes. */
BOTH_ENGINES bool format_is_symmetric(struct format format)
{
    return format.kind == NUMBER_VDIF ||
           (format.kind == NUMBER_UNSIGNED && format_value_bits(format) < 8);
}

BOTH_ENGINES bool format_has_outer_levels(struct format format)
{
    return format.kind == NUMBER_VDIF && format_value_bits(format) == 2;
}

/* Returns the period of a layout, in samples of each signal. */
uint32_t sample_layout_period(const struct sample_layout *layout);

BOTH_ENGINES unsigned format_sample_bits(struct format format)
{
    return format.bits * (format.is_complex ? 2 : 1);
}
