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

static int check_pairs(const struct config *config, size_t n_signals, struct error *err)
{
    for (const struct output_config *output = config->outputs;
         output < config->outputs + config->n_listed; output++) {
        bool is_stokes = output->products & PRODUCT_BIT(PRODUCT_STOKES);
        if (is_stokes ? n_signals != 2 : output->products & PAIR_PRODUCTS && n_signals < 2)
            return config_refuse(config, &output->products, err,
                                 "%s, and the input has %zu; input.signals names them",
                                 is_stokes ? "stokes needs exactly two signals"
                                           : "cross needs at least two signals",
                                 n_signals);
    }
    return 0;
}

int config_check_signal_count(const struct config *config, size_t n_signals, struct error *err)
{
    const struct number_list *frequency = &config->input.frequency;
    const struct calibration *calibration = &config->fft.calibration;
    if (check_list(config, frequency, frequency->count, n_signals, err) < 0 ||
        check_pairs(config, n_signals, err) < 0)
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
    size_t n_signals = signals->count
                           ? signals->count
                           : MAX(input->frequency.count, config->fft.calibration.db.count);
    if (signals->count)
        return config_check_signal_count(config, n_signals, err);
    n_signals = MAX(n_signals, (size_t)input->interleave);
    return n_signals > 1 ? check_pairs(config, n_signals, err) : 0;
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
    if (fft->offset && fft->align != ALIGN_COUNTER)
        return config_refuse(config, &fft->offset, err,
                             "has a meaning only with fft.align = \"counter\"");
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
    if (output->products & PRODUCT_BIT(PRODUCT_KURTOSIS) &&
        (output->average == 1 || products_are_per_frame(output->products)))
        return config_refuse(config, &output->products, err,
                             "kurtosis needs at least two frames in a row, and %s has one",
                             output->path);
    bool has_occupancy = output->products & PRODUCT_BIT(PRODUCT_OCCUPANCY);
    if (has_occupancy && !config_is_set(config, &output->threshold_db))
        return config_refuse(config, &output->products, err, "occupancy needs a threshold_db in %s",
                             output->path);
    if (!has_occupancy && config_is_set(config, &output->threshold_db))
        return config_refuse(config, &output->threshold_db, err,
                             "only occupancy has a threshold, and %s lacks that product",
                             output->path);
    for (const struct output_config *other = config->outputs; other < output; other++)
        if (strcmp(other->path, output->path) == 0)
            return config_refuse(config, &output->path, err, "%s is named twice", output->path);
    return 0;
}

static int check_snapshot(const struct config *config, struct error *err)
{
    const struct snapshot_config *snapshot = &config->snapshot;
    if (!snapshot->path)
        return config_has_group(config, "snapshot")
                   ? config_refuse(config, &snapshot->path, err,
                                   "must be set, since other snapshot keys are")
                   : 0;
    if (snapshot->before + snapshot->after == 0)
        return config_refuse(config, &snapshot->after, err,
                             "before and after are both 0, so a snapshot would be empty");
    if (snapshot->on_detect && config_is_set(config, &snapshot->on_detect) &&
        config_find_role(config, ROLE_DETECT) < 0)
        return config_refuse(config, &snapshot->on_detect, err,
                             "nothing is detected without a detect group");
    return 0;
}

/* Rejects features that depend on earlier rows. With them, the joined slices would differ from an
 * unsliced run. */
static int check_slice(const struct config *config, struct error *err)
{
    if (!config->slice.count)
        return 0;
    if (config->duration > 0 || config_find_role(config, ROLE_DETECT) >= 0 || config->snapshot.path)
        return error_usage(err, "--slice cannot go with --duration, detect or snapshot, which need "
                                "a recording's whole past");
    for (const struct output_config *output = config->outputs;
         output < config->outputs + config->n_listed; output++) {
        if (output->fil.bits == 8)
            return config_refuse(
                config, &output->fil.bits, err,
                "each slice would scale its bytes in its own way; with --slice, use 32");
        if (strchr(output->path, '%') || config_is_set(config, &output->rotate) ||
            config_is_set(config, &output->keep))
            return config_refuse(
                config, &output->path, err,
                "with --slice, %s needs a fixed name, with no %% field, rotate or keep",
                output->path);
    }
    return 0;
}

static int check_control(const struct config *config, struct error *err)
{
    const struct control_config *control = &config->control;
    struct sockaddr_un local;
    struct address address;
    if (control->socket && address_parse_local(control->socket, &local, err) < 0)
        return config_prefix_error(config, &control->socket, err);
    if (control->http && address_parse(control->http, ADDRESS_LOOPBACK, &address, err) < 0)
        return config_prefix_error(config, &control->http, err);
    for (size_t i = 0; i < control->hosts.count; i++)
        if (strpbrk(control->hosts.items[i], "/*, "))
            return config_refuse(config, &control->hosts, err,
                                 "\"%s\" is no host name; list each one, as in [\"a.example\", "
                                 "\"b.example\"]",
                                 control->hosts.items[i]);
    return 0;
}

int rules_check(const struct config *config, struct error *err)
{
    if (check_input(config, err) < 0 || check_fft(config, err) < 0 ||
        check_snapshot(config, err) < 0 || check_slice(config, err) < 0 ||
        check_control(config, err) < 0)
        return -1;
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (check_output(config, &config->outputs[i], err) < 0)
            return -1;
    return 0;
}
