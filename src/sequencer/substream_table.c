#include "sequencer/substream_table.h"

#include "base/log.h"
#include "base/product.h"
#include "base/quantity.h"
#include "config/channels.h"

void substream_table_init(struct substream_table *table, const struct config *config, bool is_live)
{
    table->is_live = is_live;
    const struct number_list *signals = &config->input.signals;
    table->config = config;
    table->n_wanted = (unsigned)signals->count;
    for (unsigned i = 0; i < table->n_wanted; i++)
        table->wanted[i] = (uint64_t)signals->items[i];
}

void substream_table_set_protocol(struct substream_table *table,
                                  const struct protocol_ops *protocol, unsigned n_sources)
{
    table->n_entries = 0;
    table->protocol = protocol;
    table->counting = protocol->counting(&table->config->input);
    table->n_fixed_substreams = table->counting.per_source ? n_sources : 0;
}

uint64_t substream_table_signal(const struct substream_table *table, uint32_t substream_id,
                                unsigned interleave)
{
    return (uint64_t)channels_signal_id(&table->config->input, substream_id) * interleave;
}

bool substream_table_wants(const struct substream_table *table, uint32_t substream_id)
{
    const struct context *context = NULL;
    for (unsigned i = 0; i < table->n_entries && table->n_wanted; i++)
        context = table->entries[i].id == substream_id ? &table->entries[i].context : context;
    uint64_t interleave = protocol_interleave(table->config, context);
    for (unsigned i = 0; i < table->n_wanted; i++)
        if (table->wanted[i] / interleave ==
            channels_signal_id(&table->config->input, substream_id))
            return true;
    return table->n_wanted == 0;
}

static bool has_pipe(const struct config *config)
{
    for (unsigned i = 0; i < config->n_listed; i++)
        if (strcmp(config->outputs[i].path, "-") == 0 && !config->outputs[i].signals.count)
            return true;
    return false;
}

void substream_table_fix_signals(struct substream_table *table, const struct segment *segment)
{
    const struct config *config = table->config;
    if (config_listed_signals(config) <= 1 && !config_needs_pairs(config) &&
        !(table->is_live && has_pipe(config)))
        return;
    table->n_wanted = segment->n_signals;
    for (unsigned i = 0; i < segment->n_signals; i++)
        table->wanted[i] = segment->signals[i].id;
}

/* Returns 0 for an entry that holds nothing, and more for one that is more worth keeping. */
static uint64_t worth(const struct substream_entry *entry)
{
    if (entry->n_queued || entry->has_queued_change || entry->is_member)
        return UINT64_MAX;
    if (!entry->context.known && !entry->is_refused && !entry->is_out_of_step)
        return 0;
    return entry->used + ((uint64_t)entry->has_sent << 62);
}

struct substream_entry *substream_table_find(struct substream_table *table, uint32_t substream_id)
{
    struct substream_entry *end = table->entries + table->n_entries,
                           *entry = table->entries + table->hints[substream_hash(substream_id)];
    entry = entry < end && entry->id == substream_id ? entry : table->entries;
    while (entry < end && entry->id != substream_id)
        entry++;
    if (entry == end) {
        for (struct substream_entry *other = table->entries; other < end; other++)
            entry = entry == end || worth(other) < worth(entry) ? other : entry;
        if ((entry == end || worth(entry)) && table->n_entries < COUNT_OF(table->entries))
            entry = &table->entries[table->n_entries++];
        else if (worth(entry) == UINT64_MAX)
            return NULL;
        *entry = (struct substream_entry){.id = substream_id};
    }
    entry->used = ++table->uses;
    table->hints[substream_hash(substream_id)] = (uint16_t)(entry - table->entries);
    return entry;
}

/* Returns the RF frequency of baseband 0 Hz. The IF reference says where in the sampled band the RF
 * frequency lies. Some senders use it for an analogue IF instead, so a value outside the band is
 * ignored. */
static double baseband_frequency(const struct context *context, long double rate_hz, bool inverted)
{
    if (!(context->known & CONTEXT_FREQUENCY))
        return 0;
    double if_hz = fabs(context->if_hz) <= rate_hz / 2 ? context->if_hz : 0;
    return context->frequency_hz + context->offset_hz + (inverted ? if_hz : -if_hz);
}

/* The config may still correct a recording's order or width. */
static struct channels describe_channels(const struct input_config *input,
                                         const struct context *context)
{
    struct channels channels = context->channelised;
    if (!channels.count)
        return input->channels;
    if (input->channel_keys.order.count) {
        channels.order = input->channels.order;
        channels.block = input->channels.block ? input->channels.block
                         : channels.block > 1  ? channels.block
                                               : 0;
    }
    channels.width_hz =
        input->channels.width_hz != 0 ? input->channels.width_hz : channels.width_hz;
    return channels;
}

struct description substream_table_describe(const struct substream_table *table,
                                            const struct context *context)
{
    const struct input_config *input = &table->config->input;
    unsigned known = context->known & ~(context->format.bits ? 0U : CONTEXT_FORMAT);
    struct description description = {
        .format = input->format.bits && !format_equal(input->format, context->format)
                      ? input->format
                      : context->format,
        .rate_hz =
            input->sample_rate > 0 && !input->is_radio ? input->sample_rate : context->rate_hz,
        .missing = protocol_needed_context(table->config) & ~known,
        .interleave = protocol_interleave(table->config, context),
        .interleave_run =
            context->interleave_run && !config_is_set(table->config, &input->interleave_run)
                ? context->interleave_run
                : (unsigned)input->interleave_run,
        .channels = describe_channels(input, context),
        .heap_bytes = context->heap_bytes,
        .adjustment_ns = context->adjustment_ns,
        .packet_bits = input->format.bits ? 0 : context->packet_bits,
        .inverted = context->inverted && !input->inverted.count,
    };
    if (!config_frequencies(input)->count)
        description.frequency_hz =
            baseband_frequency(context, description.rate_hz, description.inverted);
    if (table->config->fft.calibration.from_context)
        description.reference_db = context->reference_db;
    return description;
}

struct description description_of_segment(const struct segment *segment)
{
    return (struct description){.format = segment->format,
                                .rate_hz = segment->rate_hz,
                                .interleave = segment->interleave,
                                .interleave_run = segment->interleave_run,
                                .channels = segment->channels};
}

void substream_table_tune(struct substream_table *table, const struct input_config *input,
                          struct segment *segment)
{
    for (unsigned i = 0; i < segment->n_signals; i++) {
        struct signal_info *signal = &segment->signals[i];
        const struct substream_entry *entry = substream_table_find(
            table, (uint32_t)(signal->id / segment->interleave * input->channel_starts));
        struct context context = entry ? entry->context : (struct context){0};
        struct channel_tuning channel =
            context.channels && context.interleave == segment->interleave
                ? context.channels[signal->interleave_index]
                : (struct channel_tuning){0};
        signal->inverted =
            config_per_signal(&input->inverted, i, context.inverted || channel.inverted) != 0;
        signal->frequency_hz = config_per_signal(
            config_frequencies(input), i,
            baseband_frequency(&context, segment->rate_hz, signal->inverted) + channel.offset_hz);
    }
}

const char *description_change(const struct description *from, const struct description *to)
{
    if (!channels_equal(&from->channels, &to->channels))
        return "the channels changed";
    if (from->packet_bits != to->packet_bits || from->heap_bytes != to->heap_bytes)
        return "the packet size changed";
    if (!format_equal(from->format, to->format) || from->interleave_run != to->interleave_run)
        return "the format changed";
    if (from->rate_hz != to->rate_hz)
        return "the rate changed";
    if (from->interleave != to->interleave)
        return "the number of channels changed";
    if (from->inverted != to->inverted)
        return "the spectral inversion changed";
    if (from->frequency_hz != to->frequency_hz)
        return "the frequency changed";
    if (from->adjustment_ns != to->adjustment_ns)
        return "the timestamp adjustment changed";
    return from->reference_db != to->reference_db ? "the reference level changed" : NULL;
}

bool description_matches(const struct description *a, const struct description *b)
{
    return format_equal(a->format, b->format) && a->rate_hz == b->rate_hz &&
           a->interleave == b->interleave && a->interleave_run == b->interleave_run &&
           a->channels.count == b->channels.count;
}

static void warn_override(struct substream_table *table, unsigned field, const char *key,
                          struct label configured, struct label from_context)
{
    if (!(table->reported_overrides & field))
        log_warning("%s is %s and overrides the %s %s", key, configured.text,
                    table->counting.local ? "recording, which says" : "packets, which say",
                    from_context.text);
    table->reported_overrides |= field;
}

static struct label bool_label(bool value)
{
    return value ? (struct label){"true"} : (struct label){"false"};
}

void substream_table_report_overrides(struct substream_table *table, const struct context *context)
{
    const struct input_config *input = &table->config->input;
    struct description description = substream_table_describe(table, context);
    long double rate_hz = description.rate_hz;
    bool inverted = config_per_signal(&input->inverted, 0, context->inverted) != 0;
    if (context->known & CONTEXT_INVERSION && input->inverted.count == 1 &&
        inverted != context->inverted)
        warn_override(table, CONTEXT_INVERSION, "input.inverted", bool_label(inverted),
                      bool_label(context->inverted));
    unsigned taken = description.interleave * channels_per_packet(&description.channels),
             sent = context->interleave * channels_per_packet(&context->channelised);
    if (context->known & CONTEXT_INTERLEAVE && taken != sent)
        warn_override(table, CONTEXT_INTERLEAVE,
                      input->channels.count ? "input.channels.count" : "input.interleave",
                      quantity_label(taken, "channels", 9), quantity_label(sent, "channels", 9));
    if (context->known & CONTEXT_RATE && fabsl(rate_hz - context->rate_hz) > 0x1p-20L)
        warn_override(table, CONTEXT_RATE, "input.sample_rate",
                      quantity_label((double)rate_hz, "Hz", 12),
                      quantity_label((double)context->rate_hz, "Hz", 12));
    if (context->format.bits && input->format.bits && !format_equal(input->format, context->format))
        warn_override(table, CONTEXT_FORMAT, "input.format", format_label(input->format),
                      format_label(context->format));

    double from_context = baseband_frequency(context, rate_hz, inverted);
    bool agrees = !config_frequencies(input)->count || !(context->known & CONTEXT_FREQUENCY);
    for (size_t i = 0; i < input->frequency.count; i++)
        agrees |= fabsl(input->frequency.items[i] - from_context) <= 1e-3L;
    if (!agrees)
        warn_override(table, CONTEXT_FREQUENCY, "input.frequency",
                      quantity_label((double)input->frequency.items[0], "Hz", 12),
                      quantity_label(from_context, "Hz", 12));
}

int substream_table_refuse_undescribed(const struct substream_table *table,
                                       const struct substream_entry *entry, struct error *err)
{
    unsigned missing = substream_table_describe(table, &entry->context).missing;
    if (missing & CONTEXT_FORMAT && entry->context.unsupported)
        return error_set(err,
                         "signal %u is sent as %s; wirefft reads that only if you set input.format",
                         entry->id, entry->context.unsupported);
    if (missing == CONTEXT_REFERENCE)
        return error_set(err,
                         "no context packet gives the reference level of signal %u; set "
                         "fft.calibration_db to a number",
                         entry->id);
    if (!table->protocol->write_context)
        return error_usage(err,
                           "the headers of thread %u give no rate; set input.sample_rate (--rate)",
                           entry->id);
    bool rate = missing & CONTEXT_RATE, format = missing & CONTEXT_FORMAT;
    return error_set(err, "no context packet describes signal %u; set %s%s%s", entry->id,
                     rate ? "input.sample_rate (--rate)" : "", rate && format ? " and " : "",
                     format ? "input.format (--format)" : "");
}
