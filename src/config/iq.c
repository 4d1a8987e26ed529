#include "config/iq.h"

#include "base/address.h"

#include <string.h>

struct sample_path {
    const char *suffix;
    struct format format;
};

static const struct sample_path files[] = {
    {".sigmf-data"},
    {".cf32", {32, NUMBER_FLOAT, true}},
    {".cs16", {16, NUMBER_SIGNED, true}},
    {".cs8", {8, NUMBER_SIGNED, true}},
    {".cu8", {8, NUMBER_UNSIGNED, true}},
};
static const struct sample_path packets = {"", {16, NUMBER_SIGNED, true, true}};

static bool is_null(const char *path)
{
    return text_starts_with(path, "null:");
}

/* Returns NULL unless the path can hold nothing but samples. */
static const struct sample_path *find_sample_path(const char *path)
{
    if (text_starts_with(path, UDP_SCHEME))
        return &packets;
    for (size_t i = 0; i < COUNT_OF(files) && config_is_file(path); i++)
        if (text_ends_with(path, files[i].suffix))
            return &files[i];
    return NULL;
}

void iq_apply_defaults(const struct config *config, struct output_config *output)
{
    const struct sample_path *kind = find_sample_path(output->path);
    if (kind && !config_is_set(config, &output->products))
        output->products = PRODUCT_BIT(PRODUCT_IQ);
    if (kind && !config_is_set(config, &output->format))
        output->format = kind->format;
    if (output->products != PRODUCT_BIT(PRODUCT_IQ))
        return;
    struct fft_config *fft = &output->fft;
    fft->skips_fft = true;
    fft->taps = 1;
    fft->max_missing = 0;
    fft->is_bare =
        kind || strcmp(output->path, "-") == 0 || (is_null(output->path) && !fft->record_samples);
    if (fft->is_bare) {
        fft->size = fft->hop = 1;
        fft->length = 0;
        fft->window.kind = WINDOW_RECT;
    }
}

struct format iq_format(const struct output_config *output, bool is_complex)
{
    if (!(output->products & PRODUCT_BIT(PRODUCT_IQ)))
        return (struct format){0};
    struct format format = output->format.bits ? output->format : (struct format){32, NUMBER_FLOAT};
    format.is_complex = is_complex;
    return format;
}

int iq_check_kind(const struct config *config, const struct output_config *output, bool is_complex,
                  struct error *err)
{
    if (!(output->products & PRODUCT_BIT(PRODUCT_IQ)) || !output->format.bits ||
        output->format.is_complex == is_complex)
        return 0;
    return config_refuse(
        config,
        config_is_set(config, &output->format) ? (const void *)&output->format : &output->path, err,
        is_complex
            ? "%s would hold %s, which is real, and its samples are complex"
            : "%s would hold %s, and the input is real; tune it, or write a .sigmf-data in a "
              "format such as ri16_le",
        output->name, format_label(output->format).text);
}

static int check_format(const struct config *config, const struct output_config *output,
                        struct error *err)
{
    struct format format = output->format;
    struct label label = format_label(format);
    bool is_integer = format.kind == NUMBER_SIGNED || format.kind == NUMBER_UNSIGNED;
    if (is_integer ? format.bits != 8 && format.bits != 16
                   : format.kind != NUMBER_FLOAT || format.bits != 32)
        return config_refuse(config, &output->format, err,
                             "iq is written as float32 or as integers of 8 or 16 bits, such as "
                             "cf32_le, ci16_le or cu8, and not as %s",
                             label.text);
    if (format.big_endian && !output->fft.is_bare)
        return config_refuse(config, &output->format, err, "the rows of %s are little-endian",
                             output->name);
    if (find_sample_path(output->path) == &packets && strcmp(label.text, "ci16_be") != 0 &&
        strcmp(label.text, "ci8") != 0)
        return config_refuse(config, &output->format, err,
                             "DIFI carries ci16_be or ci8, and not %s", label.text);
    const struct format *sent = &config->input.format;
    if (!sent->bits && !output->tune.frequency.count)
        return 0;
    return iq_check_kind(config, output, sent->is_complex || output->tune.frequency.count, err);
}

int iq_check(const struct config *config, const struct output_config *output, struct error *err)
{
    if (output->role == ROLE_LISTED && find_sample_path(output->path) && !output->fft.is_bare)
        return config_refuse(config, &output->products, err,
                             "%s holds only the samples, iq; use .npy for the rest", output->name);
    if (!(output->products & PRODUCT_BIT(PRODUCT_IQ)))
        return 0;
    if (output->products & PRODUCT_BIT(PRODUCT_COMPLEX))
        return config_refuse(config, &output->products, err,
                             "complex and iq each need a format, so give each an output");
    if (output->fft.skips_fft && config_has_band(output))
        return config_refuse(config, &output->band, err,
                             "chooses bins, which iq lacks; for the samples of a band, set tune");
    if (output->fft.is_bare && config->input.record_samples)
        return config_refuse(config, &config->input.record_samples, err,
                             "%s holds samples with no time between them; for records, write iq "
                             "to .npy or shm:",
                             output->name);
    if (output->fft.is_bare && config->slice.count)
        return config_refuse(config, &output->path, err,
                             "--slice cannot write bare samples, as %s holds; write iq to .npy",
                             output->name);
    return output->format.bits ? check_format(config, output, err) : 0;
}
