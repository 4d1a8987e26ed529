#include "output/quantiser.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

/* Power is skewed upwards, so the mean maps to a low code. That leaves 6 standard deviations below
 * it and 15 above. */
static const double mean_code = 72, codes_per_deviation = 12;

void quantiser_fit(struct quantiser *quantiser, const float *rows, size_t n_rows, size_t channels,
                   double terms)
{
    *quantiser = (struct quantiser){channels, memory_new(channels, sizeof(float)),
                                    memory_new(channels, sizeof(float))};
    for (size_t channel = 0; channel < channels; channel++) {
        double count = 0, sum = 0, squares = 0;
        for (size_t row = 0; row < n_rows; row++) {
            double value = rows[row * channels + channel];
            count += isfinite(value) != 0;
            sum += isfinite(value) ? value : 0;
            squares += isfinite(value) ? value * value : 0;
        }
        double mean = sum / fmax(count, 1), variance = squares / fmax(count, 1) - mean * mean;
        float scale = (float)(sqrt(fmax(variance, mean * mean / terms)) / codes_per_deviation);
        /* A channel that begins silent gets a range that reaches full scale. */
        quantiser->scales[channel] = isnormal(scale) ? scale : 1.0F / 128;
        quantiser->offsets[channel] = (float)(mean - mean_code * quantiser->scales[channel]);
    }
}

size_t quantiser_apply(struct quantiser *quantiser, const float *row, uint8_t *bytes)
{
    size_t clipped = 0;
    for (size_t channel = 0; channel < quantiser->channels; channel++) {
        float code =
            (row[channel] - quantiser->offsets[channel]) / quantiser->scales[channel] + 0.5F;
        clipped += !(code >= 0 && code < 256);
        bytes[channel] = code >= 255 ? 255 : code >= 0 ? (uint8_t)code : 0;
    }
    quantiser->clipped_rows = clipped > quantiser->channels / 2 ? quantiser->clipped_rows + 1 : 0;
    return clipped;
}

void quantiser_describe(const struct quantiser *quantiser, json_t *sidecar)
{
    json_t *offsets = json_array(), *scales = json_array();
    for (size_t channel = 0; channel < quantiser->channels; channel++) {
        json_array_append_new(offsets, json_real(quantiser->offsets[channel]));
        json_array_append_new(scales, json_real(quantiser->scales[channel]));
    }
    json_object_update_new(
        sidecar, json_pack("{so so}", "channel_offsets", offsets, "channel_scales", scales));
}

void quantiser_free(struct quantiser *quantiser)
{
    free(quantiser->offsets);
    free(quantiser->scales);
    *quantiser = (struct quantiser){0};
}
