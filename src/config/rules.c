#include "config/rules.h"

#include "base/address.h"
#include "config/channels.h"
#include "config/iq.h"
#include "config/key_origin.h"
#include "config/tune.h"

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

static int check_pairs(const struct config *config, const struct output_config *output,
                       size_t n_signals, struct error *err)
{
    bool is_stokes = output->products & PRODUCT_BIT(PRODUCT_STOKES);
    n_signals =
        (output->signals.count ? output->signals.count : n_signals) * config_tunings(output);
    if (is_stokes ? n_signals == 2 : !(output->products & PAIR_PRODUCTS) || n_signals >= 2)
        return 0;
    return config_refuse(
        config, &output->products, err,
        config_tunings(output) > 1 ? "%s, and its tune makes %zu"
        : output->signals.count    ? "%s, and this output's signals lists %zu"
                                   : "%s, and the input has %zu; input.signals names them",
        is_stokes ? "stokes needs exactly two signals" : "cross needs at least two signals",
        n_signals);
}

int config_check_output_signals(const struct config *config, const struct output_config *output,
                                size_t n_signals, struct error *err)
{
    const struct calibration *calibration = &output->fft.calibration;
    if (check_pairs(config, output, n_signals, err) < 0)
        return -1;
    return check_list(config, calibration, calibration->db.count, n_signals, err);
}

int config_check_signal_count(const struct config *config, size_t n_signals, struct error *err)
{
    const struct number_list *frequency = &config->input.frequency;
    const struct calibration *calibration = &config->fft.calibration;
    const struct number_list *inverted = &config->input.inverted;
    if (check_list(config, frequency, frequency->count, n_signals, err) < 0 ||
        check_list(config, inverted, inverted->count, n_signals, err) < 0 ||
        check_list(config, calibration, calibration->db.count, n_signals, err) < 0)
        return -1;
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (config_check_output_signals(config, &config->outputs[i], n_signals, err) < 0)
            return -1;
    return 0;
}

static bool has_id(const long double *ids, size_t count, long double id)
{
    while (count && ids[count - 1] != id)
        count--;
    return count;
}

/* Checks a list of signal ids, which must be among the input's if the config lists those. */
static int check_ids(const struct config *config, const struct number_list *signals,
                     struct error *err)
{
    const struct number_list *all = &config->input.signals;
    if (signals->count > MAX_SIGNALS)
        return config_refuse(config, signals, err, "more than %d signals", MAX_SIGNALS);
    for (size_t i = 0; i < signals->count; i++) {
        if (has_id(signals->items, i, signals->items[i]))
            return config_refuse(config, signals, err, "%.0Lf is listed twice", signals->items[i]);
        if (all->count && signals != all && !has_id(all->items, all->count, signals->items[i]))
            return config_refuse(config, signals, err, "%.0Lf is not among input.signals",
                                 signals->items[i]);
    }
    return 0;
}

int config_check_format(const struct config *config, struct format format, struct error *err)
{
    const struct input_config *input = &config->input;
    const int64_t *named = input->valid_bits ? &input->valid_bits : &input->valid_shift;
    if (*named && format.kind == NUMBER_FLOAT)
        return config_refuse(config, named, err, "is for integers, and %s is of floats",
                             format_label(format).text);
    if (input->valid_shift + MAX(input->valid_bits, 1) > format.bits)
        return config_refuse(config, named, err,
                             "%" PRId64 " bits from bit %" PRId64 " up do not fit in a word of %s",
                             MAX(input->valid_bits, 1), input->valid_shift,
                             format_label(format).text);
    if (input->iq_run > 1 && !format.is_complex)
        return config_refuse(config, &input->iq_run, err, "real samples have no I and Q");
    return 0;
}

static int check_radio(const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    if (input->is_radio && input->sources.count > 1)
        return config_refuse(config, &input->sources, err,
                             "a radio has a clock of its own, so it cannot share a run");
    const void *key = input->gain_db.count ? (const void *)&input->gain_db
                      : input->antenna     ? &input->antenna
                                           : NULL;
    return key && input->sources.count && !input->is_radio
               ? config_refuse(config, key, err, "is only for " RTL_TCP_SCHEME " and " SOAPY_SCHEME)
               : 0;
}

static int check_input(const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    const struct number_list *signals = &input->signals;
    if (channels_check_input(config, err) < 0 || check_radio(config, err) < 0)
        return -1;
    /* Files may be one sequence, which only their contents show. */
    if (input->sources.count > MAX_SOURCES && !config_reads_files(config))
        return config_refuse(config, &input->sources, err, "more than %d sources", MAX_SOURCES);
    if (input->cpus.count && input->sources.count && input->cpus.count != input->sources.count)
        return config_refuse(
            config, &input->cpus, err, "%zu processors for %zu source%s; give one for each",
            input->cpus.count, input->sources.count, input->sources.count == 1 ? "" : "s");
    if (check_ids(config, signals, err) < 0)
        return -1;
    if (input->swap_iq && input->format.bits && !input->format.is_complex)
        return config_refuse(config, &input->swap_iq, err, "real samples have no I and Q");
    if (input->format.bits && config_check_format(config, input->format, err) < 0)
        return -1;
    if (input->record_samples && (config->slice.count || config->snapshot.path))
        return config_refuse(config, &input->record_samples, err,
                             "%s needs samples with no time between them, which records are not",
                             config->slice.count ? "--slice" : "a snapshot");
    return signals->count ? config_check_signal_count(config, signals->count, err) : 0;
}

static int check_frame(const struct config *config, const struct fft_config *fft, struct error *err)
{
    int64_t record = fft->record_samples, frame = config_frame_samples(fft);
    if (fft->size > 1 << 24)
        return config_refuse(config, key_origin_in_fft(config, fft, &fft->size), err,
                             "must be set, since a record is longer than the longest FFT");
    if (fft->length > fft->size)
        return config_refuse(config, key_origin_in_fft(config, fft, &fft->length), err,
                             "%" PRId64 " is more than fft.size, %" PRId64
                             ", to which a frame is padded",
                             fft->length, fft->size);
    if (fft->length && fft->taps > 1)
        return config_refuse(config, key_origin_in_fft(config, fft, &fft->taps), err,
                             "a frame that is padded to fft.size, as with fft.length, needs 1");
    if (record && frame > record)
        return config_refuse(config,
                             key_origin_in_fft(config, fft,
                                               fft->length     ? &fft->length
                                               : fft->taps > 1 ? &fft->taps
                                                               : &fft->size),
                             err,
                             "a frame of %" PRId64
                             " samples is longer than input.record_samples, %" PRId64 "; %s",
                             frame, record,
                             fft->length     ? "lower it"
                             : fft->taps > 1 ? "lower fft.size"
                                             : "to pad a record with zeros, set fft.length");
    if (record && fft->offset)
        return config_refuse(
            config, key_origin_in_fft(config, fft, &fft->offset), err,
            "has no meaning with input.record_samples: frames begin with the record");
    return 0;
}

static int check_fft(const struct config *config, const struct fft_config *fft, struct error *err)
{
    if (fft != &config->fft && fft->calibration.from_context &&
        config_is_set(config, &fft->calibration))
        return config_refuse(config, &fft->calibration, err,
                             "\"context\" is for the top fft group only");
    if (fft->size % 2 && fft->size > 1)
        return config_refuse(config, &fft->size, err, "%" PRId64 " is odd; it must be even",
                             fft->size);
    if (fft->overlap >= 1)
        return config_refuse(config, &fft->overlap, err,
                             "must be below 1; 0.5 repeats half a frame");
    if (fft->offset && fft->align != ALIGN_COUNTER && config_is_set(config, &fft->offset))
        return config_refuse(config, &fft->offset, err,
                             "has a meaning only with fft.align = \"counter\"");
    return check_frame(config, fft, err);
}

static int check_format(const struct config *config, const struct output_config *output,
                        struct error *err)
{
    struct label label = format_label(output->format);
    if (output->products & PRODUCT_BIT(PRODUCT_IQ))
        return 0;
    if (output->format.bits && !(output->products & PRODUCT_BIT(PRODUCT_COMPLEX)))
        return config_refuse(config, &output->format, err,
                             "only complex and iq have a format, and %s has neither", output->path);
    if (output->format.bits && strcmp(label.text, "ci8") != 0 &&
        strcmp(label.text, "ci16_le") != 0 && strcmp(label.text, "cf32_le") != 0)
        return config_refuse(config, &output->format, err, "%s is not ci8, ci16_le or cf32_le",
                             label.text);
    if (config_is_set(config, &output->gain_db) && !config_complex_bits(output))
        return config_refuse(config, &output->gain_db, err,
                             "has a meaning only with format = \"ci8\" or \"ci16_le\"");
    return 0;
}

static int check_signals(const struct config *config, const struct output_config *output,
                         struct error *err)
{
    if (output->products & PAIR_PRODUCTS && strstr(output->path, SIGNAL_FIELD))
        return config_refuse(config, &output->products, err,
                             "cross and stokes are of pairs, so " SIGNAL_FIELD " cannot be in %s",
                             output->path);
    size_t n_signals = MAX(config_listed_signals(config), (size_t)config->input.interleave);
    n_signals = config->input.signals.count ? config->input.signals.count : n_signals;
    if (check_ids(config, &output->signals, err) < 0)
        return -1;
    return n_signals > 1 || output->signals.count ? check_pairs(config, output, n_signals, err) : 0;
}

int rules_check_output(const struct config *config, const struct output_config *output,
                       struct error *err)
{
    if (iq_check(config, output, err) < 0 || tune_check(config, output, err) < 0 ||
        check_fft(config, &output->fft, err) < 0 || check_format(config, output, err) < 0 ||
        check_signals(config, output, err) < 0)
        return -1;
    if (config->input.record_samples && config_is_set(config, &output->integration))
        return config_refuse(config, &output->integration, err,
                             "triggered records come at no fixed rate; set average, in frames");
    if (products_are_per_frame(output->products) &&
        (output->average > 1 || config_is_set(config, &output->integration)))
        return config_refuse(config, &output->products, err,
                             "%s gives a row for each frame and cannot be averaged; remove "
                             "average or integration from %s",
                             output->products & PRODUCT_BIT(PRODUCT_IQ) ? "iq" : "complex",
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
    if (!has_occupancy && output->role == ROLE_LISTED &&
        config_is_set(config, &output->threshold_db))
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
    if (strstr(snapshot->path, SIGNAL_FIELD))
        return config_refuse(config, &snapshot->path, err,
                             "a snapshot holds all signals, so " SIGNAL_FIELD
                             " cannot be in its name");
    if (snapshot->before + snapshot->after == 0)
        return config_refuse(config, &snapshot->after, err,
                             "before and after are both 0, so a snapshot would be empty");
    if (snapshot->on_detect && config_is_set(config, &snapshot->on_detect) &&
        config_find_role(config, ROLE_DETECT) < 0)
        return config_refuse(config, &snapshot->on_detect, err,
                             "nothing is detected without a detect group");
    return 0;
}

static int check_detect(const struct config *config, struct error *err)
{
    const struct detect_config *detect = &config->detect;
    if (detect->min_duration > detect->max_duration)
        return config_refuse(config, &detect->min_duration, err,
                             "is longer than detect.max_duration, so no event would be left");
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
        if (output->duration > 0 && !output->start.known)
            return config_refuse(
                config, &output->duration, err,
                "a slice cannot know the output's first frame; with --slice, set start too");
        if (strchr(output->path, '%') || strstr(output->path, SIGNAL_FIELD) ||
            config_is_set(config, &output->rotate) || config_is_set(config, &output->keep))
            return config_refuse(
                config, &output->path, err,
                "with --slice, %s needs a fixed name, with no %% field, " SIGNAL_FIELD
                ", rotate or keep",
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
    if (control->output_dir &&
        (strchr(control->output_dir, '%') || strstr(control->output_dir, SIGNAL_FIELD)))
        return config_refuse(config, &control->output_dir, err,
                             "needs a fixed name; put %% fields and " SIGNAL_FIELD
                             " into each scan's path");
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
    if (check_input(config, err) < 0 || check_fft(config, &config->fft, err) < 0 ||
        check_detect(config, err) < 0 || check_snapshot(config, err) < 0 ||
        check_slice(config, err) < 0 || check_control(config, err) < 0)
        return -1;
    for (unsigned i = 0; i < config->n_outputs; i++)
        if (rules_check_output(config, &config->outputs[i], err) < 0)
            return -1;
    return 0;
}
