#include "protocol/header_check.h"

#include "base/row.h"
#include "protocol/field.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MAX_NAME_LENGTH = 32
};

static int check_field(const struct config *config, const struct header_field *field,
                       struct error *err)
{
    if (!field->bytes)
        return config_refuse(config, &field->bytes, err, "must be set: the field's width, 1 to 8");
    if (field->offset + field->bytes > config->input.header.bytes)
        return config_refuse(config, &field->offset, err,
                             "the field ends at byte %" PRId64 ", past input.header.bytes",
                             field->offset + field->bytes);
    if (field->shift + MAX(field->bits, 1) > field->bytes * 8)
        return config_refuse(config, field->bits ? &field->bits : &field->shift, err,
                             "shift and bits reach past the field's %" PRId64 " bits",
                             field->bytes * 8);
    return 0;
}

static bool is_described(const struct header_field *field)
{
    return field->bytes || field->offset || field->bits || field->shift;
}

static int check_counter(const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    const struct header_config *header = &input->header;
    if (header->time.bytes && !config_has_group(config, "input.header.counter"))
        return 0;
    if (check_field(config, &header->counter, err) < 0)
        return -1;
    unsigned bits = field_bits(&header->counter);
    long double range =
        ((long double)low_bits(bits) + 1 - header->counter_first) * header->counter_scale;
    if (bits < 2)
        return config_refuse(config, &header->counter.bits, err, "a counter needs 2 bits or more");
    if ((uint64_t)header->counter_first > low_bits(bits) - 3)
        return config_refuse(config, &header->counter_first, err,
                             "leaves the counter's %u bits fewer than 4 values", bits);
    if (range < 4.0L * header->counter_divisor)
        return config_refuse(config, &header->counter_divisor, err,
                             "leaves the counter's %u bits fewer than 4 values", bits);
    if (header->seconds.bytes && header->counter_unit == UNIT_SAMPLES &&
        range < input->sample_rate * MAX(header->counter_divisor, 1) / 2)
        return config_refuse(
            config, &header->counter.bytes, err,
            "%u bits cannot count the samples of a second, as input.header.seconds needs", bits);
    return 0;
}

static int check_clocks(const struct config *config, struct error *err)
{
    const struct header_config *header = &config->input.header;
    bool has_time = config_has_group(config, "input.header.time");
    if ((is_described(&header->seconds) && check_field(config, &header->seconds, err) < 0) ||
        (has_time && check_field(config, &header->time, err) < 0))
        return -1;
    if (header->seconds.bytes && config->input.record_samples)
        return config_refuse(
            config, &header->seconds.bytes, err,
            "triggered records need a counter of what is sent; date them with input.header.time");
    if (has_time && !config->input.record_samples)
        return config_refuse(
            config, &header->time.bytes, err,
            "dates triggered records, so set input.record_samples; the clock of a steady "
            "sender is its counter, with a divisor");
    if (has_time && header->time_rate == 0)
        return config_refuse(config, &header->time_rate, err, "must be set: the ticks in a second");
    return 0;
}

static int check_signal(const struct config *config, struct error *err)
{
    const struct header_config *header = &config->input.header;
    if (!is_described(&header->signal))
        return 0;
    if (header->signal_is_source)
        return config_refuse(config, &header->signal_is_source, err,
                             "is either \"source\" or a field, not both");
    if (check_field(config, &header->signal, err) < 0)
        return -1;
    if (field_bits(&header->signal) > 32)
        return config_refuse(config, &header->signal.bytes, err,
                             "a signal id has at most 32 bits; pick them with shift and bits");
    return 0;
}

static int check_match(const struct config *config, const struct header_match *match,
                       struct error *err)
{
    if (check_field(config, &match->field, err) < 0)
        return -1;
    if (!config_is_set(config, &match->value))
        return config_refuse(config, &match->value, err, "must be set in each group of the list");
    if (match->value > low_bits(field_bits(&match->field)))
        return config_refuse(config, &match->value, err,
                             "0x%" PRIX64 " does not fit in the field's %u bits", match->value,
                             field_bits(&match->field));
    return 0;
}

/* The name goes into the Python literal of a .npy header, and into programs. */
static int check_named(const struct config *config, const struct named_field *named,
                       struct error *err)
{
    const char *name = named->name;
    if (!name)
        return config_refuse(config, &named->name, err, "must be set in each group of the list");
    if (name[strspn(name, LETTERS_AND_DIGITS "_")] || isdigit((unsigned char)*name) ||
        strlen(name) > MAX_NAME_LENGTH)
        return config_refuse(
            config, &named->name, err,
            "\"%s\" is not up to %d ASCII letters, digits and underscores, with no digit first",
            name, MAX_NAME_LENGTH);
    bool is_taken = row_name_is_taken(name);
    for (const struct named_field *other = config->input.header.fields; other < named; other++)
        is_taken |= strcmp(other->name, name) == 0;
    if (is_taken)
        return config_refuse(config, &named->name, err, "rows already have a field \"%s\"", name);
    return check_field(config, &named->field, err);
}

int header_check(const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    const struct header_config *header = &input->header;
    if (!header->bytes)
        return config_refuse(config, &header->bytes, err,
                             "protocol counter needs the header described, as in header = { bytes "
                             "= 8; counter = { offset = 0; bytes = 8; }; };");
    if (header->bytes + header->trailer >=
        (input->packet_bytes ? input->packet_bytes : MAX_DATAGRAM))
        return config_refuse(
            config, input->packet_bytes ? &input->packet_bytes : &header->trailer, err,
            "leaves no samples, beside a header and a trailer of %" PRId64 " bytes",
            header->bytes + header->trailer);
    if (check_clocks(config, err) < 0 || check_counter(config, err) < 0 ||
        check_signal(config, err) < 0 ||
        (input->channel_starts > 1 && check_field(config, &header->channel, err) < 0))
        return -1;
    for (unsigned i = 0; i < header->n_matches; i++)
        if (check_match(config, &header->matches[i], err) < 0)
            return -1;
    for (unsigned i = 0; i < header->n_fields; i++)
        if (check_named(config, &header->fields[i], err) < 0)
            return -1;
    return 0;
}
