/* Values derived from a loaded config. */
#include "config/config.h"

#include <string.h>

#include "base/address.h"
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

size_t config_listed_signals(const struct config *config)
{
    size_t count = MAX(MAX(config->input.frequency.count, config->input.inverted.count),
                       config->fft.calibration.db.count);
    for (unsigned i = 0; i < config->n_outputs; i++)
        count = MAX(count, config->outputs[i].fft.calibration.db.count);
    return count;
}

bool config_is_file(const char *path)
{
    static const char *const schemes[] = {"shm:", "gpu:", "http:", "null:", UDP_SCHEME};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (text_starts_with(path, schemes[i]))
            return false;
    return strcmp(path, "-") != 0;
}

bool config_reads_files(const struct config *config)
{
    return config->input.sources.count && !strstr(config->input.sources.items[0], "://");
}

bool config_needs_pairs(const struct config *config)
{
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (config->outputs[i].products & PAIR_PRODUCTS && !config->outputs[i].signals.count &&
            config_tunings(&config->outputs[i]) == 1)
            return true;
    return false;
}

bool config_times_equal(const struct output_config *a, const struct output_config *b)
{
    return a->duration > 0 && a->duration == b->duration && a->start.known == b->start.known &&
           a->start.ns == b->start.ns;
}

bool config_has_fixed_threshold(const struct config *config)
{
    return config_is_set(config, &config->detect.rows.threshold_db) || config->detect.mask.count;
}

struct sample_layout config_sample_layout(const struct input_config *input, struct format format)
{
    format.valid_shift = (unsigned)input->valid_shift;
    format.valid_bits = input->valid_bits || !input->valid_shift ? (unsigned)input->valid_bits
                                                                 : format.bits - format.valid_shift;
    return (struct sample_layout){format, (uint32_t)input->interleave,
                                  input->interleave > 1 ? (uint32_t)input->interleave_run : 1,
                                  (uint32_t)input->iq_run, input->swap_iq && format.is_complex};
}

int64_t config_frame_samples(const struct fft_config *fft)
{
    return fft->length ? fft->length : fft->taps * fft->size;
}

int64_t config_hop(const struct fft_config *fft)
{
    int64_t length = fft->length ? fft->length : fft->size;
    int64_t repeated = llrint((double)length * (double)fft->overlap);
    return fft->hop ? fft->hop : MAX(1, length - repeated);
}

static int64_t record_frames(const struct fft_config *fft)
{
    return MAX(fft->record_samples - config_frame_samples(fft), 0) / config_hop(fft) + 1;
}

struct grid config_grid(const struct fft_config *fft)
{
    int64_t hop = config_hop(fft), frames = record_frames(fft);
    if (!fft->record_samples || frames * hop == fft->record_samples)
        return (struct grid){hop};
    return frames == 1 ? (struct grid){fft->record_samples}
                       : (struct grid){hop, (uint32_t)fft->record_samples, (uint32_t)frames};
}

long double config_average(const struct output_config *output, long double rate_hz)
{
    if (output->average)
        return output->average;
    if (products_are_per_frame(output->products))
        return 1;
    if (output->fft.record_samples)
        return record_frames(&output->fft);
    double frames =
        (double)output->integration * (double)rate_hz / (double)config_hop(&output->fft);
    return fmax(1, output->spans_integration ? ceil(frames) : rint(frames));
}

double config_per_signal(const struct number_list *list, unsigned signal, double otherwise)
{
    return list->count ? (double)list->items[MIN(signal, list->count - 1)] : otherwise;
}
