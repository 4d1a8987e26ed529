#include "output/row_levels.h"

enum product row_levels_product(const struct row_layout *layout)
{
    const enum product best_first[] = {PRODUCT_POWER,   PRODUCT_COMPLEX, PRODUCT_MAX,
                                       PRODUCT_MIN,     PRODUCT_STOKES,  PRODUCT_CROSS,
                                       PRODUCT_KURTOSIS};
    for (size_t i = 0; i < COUNT_OF(best_first); i++)
        if (layout->products & PRODUCT_BIT(best_first[i]))
            return best_first[i];
    return PRODUCT_OCCUPANCY;
}

/* Of Stokes' four planes, only I is a level. */
size_t row_levels_planes(const struct row_layout *layout)
{
    enum product product = row_levels_product(layout);
    return product == PRODUCT_STOKES ? 1 : product_planes(product, layout->n_signals);
}

uint32_t row_levels_frames(const struct row_layout *layout, const uint8_t *row, size_t plane)
{
    bool is_of_pairs = PRODUCT_BIT(row_levels_product(layout)) & PAIR_PRODUCTS;
    return ((const uint32_t *)(row +
                               (is_of_pairs ? layout->pair_frames_at : layout->frames_at)))[plane];
}

static void square_complex(const struct row_desc *row_desc, const uint8_t *row, size_t signal,
                           float *power)
{
    const struct row_layout *layout = &row_desc->layout;
    double scale = row_desc->power_scale * row_desc->complex_scale * row_desc->complex_scale *
                   pow(10, row_desc_calibration_db(row_desc, (unsigned)signal) / 10);
    for (size_t bin = 0; bin < layout->bins; bin++) {
        bool is_doubled = !row_desc->segment.format.is_complex && row_desc->first_bin + bin > 0 &&
                          row_desc->first_bin + bin < (size_t)row_desc->output->fft.size / 2;
        size_t at = 2 * (signal * layout->bins + bin);
        float re = row_complex_part(layout, row, at), im = row_complex_part(layout, row, at + 1);
        power[bin] = (float)(scale * (is_doubled ? 2 : 1)) * (re * re + im * im);
    }
}

const float *row_levels(const struct row_desc *row_desc, const uint8_t *row, size_t plane,
                        float *scratch)
{
    const struct row_layout *layout = &row_desc->layout;
    enum product product = row_levels_product(layout);
    const float *values = row_values(layout, row, product);
    if (product == PRODUCT_COMPLEX)
        square_complex(row_desc, row, plane, scratch);
    else if (product == PRODUCT_CROSS)
        for (size_t bin = 0, at = 2 * plane * layout->bins; bin < layout->bins; bin++, at += 2)
            scratch[bin] = hypotf(values[at], values[at + 1]);
    else
        return values + plane * layout->bins;
    return scratch;
}

void row_levels_add(const struct row_layout *layout, const float *levels, float frames,
                    float before, float *sums)
{
    for (size_t bin = 0; bin < layout->bins && !layout->channels; bin++)
        sums[bin] += frames * levels[bin];
    for (size_t bin = 0; bin < layout->bins && layout->channels; bin++) {
        float mean = before > 0 ? sums[bin] / before : NAN,
              level = isnan(levels[bin]) ? mean : levels[bin];
        sums[bin] = before * (isnan(mean) ? level : mean) + frames * level;
    }
}
