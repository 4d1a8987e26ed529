/* Values derived from a loaded config. */
#include "config/config.h"

#include "base/product.h"

#include <math.h>

int config_find_role(const struct config *config, enum output_role role)
{
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (config->outputs[i].role == role)
            return (int)i;
    return -1;
}

unsigned config_visible_outputs(const struct config *config)
{
    return config->n_outputs - (config_find_role(config, ROLE_VIEW) >= 0);
}

unsigned config_products(const struct config *config)
{
    unsigned set = 0;
    for (unsigned i = 0; i < config->n_outputs; i++)
        set |= config->outputs[i].products;
    return set;
}

bool config_has_fixed_threshold(const struct config *config)
{
    return config_is_set(config, &config->detect.rows.threshold_db);
}

int64_t config_frame_samples(const struct config *config)
{
    return config->fft.taps * config->fft.size;
}

int64_t config_hop(const struct config *config)
{
    const struct fft_config *fft = &config->fft;
    int64_t repeated = llrint((double)fft->size * (double)fft->overlap);
    return fft->hop ? fft->hop : MAX(1, fft->size - repeated);
}

long double config_average(const struct config *config, const struct output_config *output,
                           long double rate_hz)
{
    if (output->average)
        return output->average;
    if (products_are_per_frame(output->products))
        return 1;
    double frames = (double)output->integration * (double)rate_hz / (double)config_hop(config);
    return fmax(1, output->spans_integration ? ceil(frames) : rint(frames));
}

double config_per_signal(const struct number_list *list, unsigned signal, double otherwise)
{
    return list->count ? (double)list->items[MIN(signal, list->count - 1)] : otherwise;
}
