#include "config/rules.h"

#include "base/address.h"
#include "base/product.h"

#include <inttypes.h>
#include <string.h>

static int check_list(const struct config *config, const void *field, size_t count,
                      size_t n_signals, struct error *err)
{
    if (count > 1 && count != n_signals)
        return config_refuse(
            config, field, err,
            "%zu values for %zu signal%s; give one, or one for each of input.signals", count,
            n_signals, n_signals == 1 ? "" : "s");
    return 0;
}

int config_check_signal_count(const struct config *config, size_t n_signals, struct error *err)
{
    const struct number_list *frequency = &config->input.frequency;
    const struct calibration *calibration = &config->fft.calibration;
    if (check_list(config, frequency, frequency->count, n_signals, err) < 0)
        return -1;
    return check_list(config, calibration, calibration->db.count, n_signals, err);
}

static int check_input(const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    const struct number_list *signals = &input->signals;
    if (input->sources.count > MAX_SOURCES)
        return config_refuse(config, &input->sources, err, "more than %d sources", MAX_SOURCES);
    if (input->cpus.count && input->sources.count && input->cpus.count != input->sources.count)
        return config_refuse(
            config, &input->cpus, err, "%zu processors for %zu source%s; give one for each",
            input->cpus.count, input->sources.count, input->sources.count == 1 ? "" : "s");
    if (signals->count > MAX_SIGNALS)
        return config_refuse(config, signals, err, "more than %d signals", MAX_SIGNALS);
    for (size_t i = 0; i < signals->count; i++)
        for (size_t j = 0; j < i; j++)
            if (signals->items[i] == signals->items[j])
                return config_refuse(config, signals, err, "%.0Lf is listed twice",
                                     signals->items[i]);
    if (input->swap_iq && input->format.bits && !input->format.is_complex)
        return config_refuse(config, &input->swap_iq, err, "real samples have no I and Q");
    return signals->count ? config_check_signal_count(config, signals->count, err) : 0;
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
    return 0;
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
        if (strcmp(other->path, output->path) == 0)
            return config_refuse(config, &output->path, err, "%s is named twice", output->path);
    return 0;
}

static int check_control(const struct config *config, struct error *err)
{
    const struct control_config *control = &config->control;
    struct sockaddr_un local;
    struct address address;
    struct error reason;
    if (control->socket && address_parse_local(control->socket, &local, &reason) < 0)
        return config_refuse(config, &control->socket, err, "%s", reason.text);
    if (control->http && address_parse(control->http, &address, &reason) < 0)
        return config_refuse(config, &control->http, err, "%s", reason.text);
    return 0;
}

int rules_check(const struct config *config, struct error *err)
{
    if (check_input(config, err) < 0 || check_fft(config, err) < 0 ||
        check_control(config, err) < 0)
        return -1;
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (check_output(config, &config->outputs[i], err) < 0)
            return -1;
    return 0;
}
