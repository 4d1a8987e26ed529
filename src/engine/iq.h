/* iq.h: the product `iq`, which takes its samples from the sample ring and not from the spectra.
 * Compiled as C and as CUDA. */
#pragma once

#include "engine/reduction.h"

/* A batch of bare samples counts as one row here, whose samples are the batch's frames. */
BOTH_ENGINES uint32_t iq_rows(const struct reduction *work)
{
    return work->layout.packing == PACKING_ROWS ? work->n_rows : 1;
}

BOTH_ENGINES uint32_t iq_row_samples(const struct reduction *work)
{
    return work->layout.packing == PACKING_ROWS ? work->layout.iq_samples : work->n_rows;
}

/* Returns the bytes from one sample of a signal to the next. */
BOTH_ENGINES size_t iq_stride(const struct row_layout *layout)
{
    return layout->packing == PACKING_INTERLEAVED ? layout->bytes
                                                  : format_sample_bits(layout->iq_format) / 8;
}

BOTH_ENGINES uint8_t *iq_sample(const struct reduction *work, uint32_t row, uint32_t signal,
                                uint32_t n)
{
    const struct row_layout *layout = &work->layout;
    size_t before = layout->packing == PACKING_INTERLEAVED ? 1 : iq_row_samples(work);
    return (uint8_t *)reduction_field(work, row, layout->product_at[PRODUCT_IQ]) +
           signal * before * (format_sample_bits(layout->iq_format) / 8) + n * iq_stride(layout);
}

BOTH_ENGINES struct sample_flags *iq_flags(const struct reduction *work, uint32_t signal)
{
    return (struct sample_flags *)(work->rows + row_flags_at(&work->layout, work->n_rows, signal));
}

/* Returns a number's code, as a little-endian host must store it. `value` is in the format's own
 * steps. Adds 1 to `clipped` if it does not fit. */
BOTH_ENGINES uint32_t iq_encode(struct format format, float value, uint32_t *clipped)
{
    uint32_t code;
    if (format.kind == NUMBER_FLOAT) {
        memcpy(&code, &value, sizeof(code));
        return format.big_endian
                   ? code << 24 | (code & 0xFF00) << 8 | (code >> 8 & 0xFF00) | code >> 24
                   : code;
    }
    int32_t half = 1 << (format.bits - 1);
    float whole = rintf(value), above = MAX(whole, (float)-half),
          kept = MIN(above, (float)(half - 1));
    *clipped += kept != whole;
    code = (uint32_t)((int32_t)kept + (format.kind == NUMBER_UNSIGNED ? half : 0));
    return format.big_endian ? code << 8 | (code >> 8 & 0xFF) : code;
}
