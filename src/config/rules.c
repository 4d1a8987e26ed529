#include "config/rules.h"

#include "base/product.h"

#include <inttypes.h>
#include <string.h>

static int check_signal_count(const struct config *config, const void *field, size_t count,
                              struct error *err)
{
    size_t signals = config->input.signals.count;
    if (count > 1 && signals && count != signals)
        return config_refuse(config, field, err, "%zu values for the %zu signals of input.signals",
                             count, signals);
    return 0;
}

static int check_input(const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    const struct number_list *signals = &input->signals;
    if (input->sources.count > MAX_SOURCES)
        return config_refuse(config, &input->sources, err, "more than %d sources", MAX_SOURCES);
    if (signals->count > MAX_SIGNALS)
        return config_refuse(config, signals, err, "more than %d signals", MAX_SIGNALS);
    for (size_t i = 0; i < signals->count; i++)
        for (size_t j = 0; j < i; j++)
            if (signals->items[i] == signals->items[j])
                return config_refuse(config, signals, err, "%.0Lf is listed twice",
                                     signals->items[i]);
    if (input->swap_iq && input->format.bits && !input->format.is_complex)
        return config_refuse(config, &input->swap_iq, err, "real samples have no I and Q");
    return check_signal_count(config, &input->frequency, input->frequency.count, err);
}

static int check_fft(const struct config *config, struct error *err)
{
    const struct fft_config *fft = &config->fft;
    if (fft->size % 2)
        return config_refuse(config, &fft->size, err, "%" PRId64 " is odd; it must be even",
                             fft->size);
    if (fft->overlap >= 1)
        return config_refuse(config, &fft->overlap, err,
                             "must be below 1; 0.5 repeats half a frame");
    return check_signal_count(config, &fft->calibration, fft->calibration.db.count, err);
}

static int check_output(const struct config *config, const struct output_config *output,
                        struct error *err)
{
    if (products_are_per_frame(output->products) &&
        (output->average > 1 || config_is_set(config, &output->integration)))
        return config_refuse(config, &output->products, err,
                             "complex gives a row for each frame and cannot be averaged; remove "
                             "average or integration from %s",
                             output->path);
    for (const struct output_config *other = config->outputs; other < output; other++)
        if (strcmp(other->path, output->path) == 0 && strcmp(output->path, "null:") != 0)
            return config_refuse(config, &output->path, err, "%s is named twice", output->path);
    return 0;
}

int rules_check(const struct config *config, struct error *err)
{
    if (check_input(config, err) < 0 || check_fft(config, err) < 0)
        return -1;
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (check_output(config, &config->outputs[i], err) < 0)
            return -1;
    return 0;
}
