#include "sequencer/substream_table.h"

#include "base/log.h"
#include "base/product.h"
#include "base/quantity.h"

void substream_table_init(struct substream_table *table, const struct config *config)
{
    const struct number_list *signals = &config->input.signals;
    table->config = config;
    table->n_wanted = (unsigned)signals->count;
    for (unsigned i = 0; i < table->n_wanted; i++)
        table->wanted[i] = (uint64_t)signals->items[i];
}

void substream_table_set_protocol(struct substream_table *table,
                                  const struct protocol_ops *protocol, unsigned n_sources)
{
    table->protocol = protocol;
    table->counting = protocol->counting(&table->config->input);
    table->n_fixed_substreams = table->counting.per_source ? n_sources : 0;
}

bool substream_table_wants(const struct substream_table *table, uint32_t substream_id)
{
    const struct context *context = NULL;
    for (unsigned i = 0; i < table->n_entries && table->n_wanted; i++)
        context = table->entries[i].id == substream_id ? &table->entries[i].context : context;
    uint64_t interleave = protocol_interleave(table->config, context);
    for (unsigned i = 0; i < table->n_wanted; i++)
        if (table->wanted[i] / interleave == substream_id)
            return true;
    return table->n_wanted == 0;
}

void substream_table_fix_signals(struct substream_table *table, const struct segment *segment)
{
    if (table->config->input.frequency.count <= 1 && table->config->fft.calibration.db.count <= 1 &&
        !(config_products(table->config) & PAIR_PRODUCTS))
        return;
    table->n_wanted = segment->n_signals;
    for (unsigned i = 0; i < segment->n_signals; i++)
        table->wanted[i] = segment->signals[i].id;
}

struct substream_entry *substream_table_find(struct substream_table *table, uint32_t substream_id)
{
    struct substream_entry *unused = NULL;
    for (struct substream_entry *entry = table->entries; entry < table->entries + table->n_entries;
         entry++) {
        if (entry->id == substream_id)
            return entry;
        if (!entry->n_queued && !entry->context.known && !entry->is_refused)
            unused = entry;
    }
    if (!unused && table->n_entries < COUNT_OF(table->entries))
        unused = &table->entries[table->n_entries++];
    if (unused)
        *unused = (struct substream_entry){.id = substream_id};
    return unused;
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

struct description substream_table_describe(const struct substream_table *table,
                                            const struct context *context)
{
    const struct input_config *input = &table->config->input;
    unsigned known = context->known & ~(context->format.bits ? 0U : CONTEXT_FORMAT);
    struct description description = {
        .format = input->format.bits ? input->format : context->format,
        .rate_hz = input->sample_rate > 0 ? input->sample_rate : context->rate_hz,
        .missing = protocol_needed_context(table->config) & ~known,
        .interleave = protocol_interleave(table->config, context),
        .inverted =
            config_is_set(table->config, &input->inverted) ? input->inverted : context->inverted,
    };
    if (!input->frequency.count)
        description.frequency_hz =
            baseband_frequency(context, description.rate_hz, description.inverted);
    if (table->config->fft.calibration.from_context)
        description.reference_db = context->reference_db;
    return description;
}

const char *description_change(const struct description *from, const struct description *to)
{
    if (!format_equal(from->format, to->format))
        return "the format changed";
    if (from->rate_hz != to->rate_hz)
        return "the rate changed";
    if (from->interleave != to->interleave)
        return "the number of channels changed";
    if (from->inverted != to->inverted)
        return "the spectral inversion changed";
    if (from->frequency_hz != to->frequency_hz)
        return "the frequency changed";
    return from->reference_db != to->reference_db ? "the reference level changed" : NULL;
}

bool description_matches(const struct description *a, const struct description *b)
{
    return format_equal(a->format, b->format) && a->rate_hz == b->rate_hz &&
           a->interleave == b->interleave && a->inverted == b->inverted;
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
    if (context->known & CONTEXT_INVERSION && description.inverted != context->inverted)
        warn_override(table, CONTEXT_INVERSION, "input.inverted", bool_label(description.inverted),
                      bool_label(context->inverted));
    if (context->known & CONTEXT_INTERLEAVE && description.interleave != context->interleave)
        warn_override(table, CONTEXT_INTERLEAVE, "input.interleave",
                      quantity_label(description.interleave, "channels", 9),
                      quantity_label(context->interleave, "channels", 9));
    if (context->known & CONTEXT_RATE && fabsl(rate_hz - context->rate_hz) > 0x1p-20L)
        warn_override(table, CONTEXT_RATE, "input.sample_rate",
                      quantity_label((double)rate_hz, "Hz", 12),
                      quantity_label((double)context->rate_hz, "Hz", 12));
    if (context->format.bits && input->format.bits && !format_equal(input->format, context->format))
        warn_override(table, CONTEXT_FORMAT, "input.format", format_label(input->format),
                      format_label(context->format));

    double from_context = baseband_frequency(context, rate_hz, description.inverted);
    bool agrees = !input->frequency.count || !(context->known & CONTEXT_FREQUENCY);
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
                         "signal %u is sent as %s, which wirefft cannot read; if you know "
                         "better, set input.format",
                         entry->id, entry->context.unsupported);
    if (missing == CONTEXT_REFERENCE)
        return error_set(err,
                         "no context packet gives the reference level of signal %u; set "
                         "fft.calibration_db to a number",
                         entry->id);
    if (entry->context.known & CONTEXT_INTERLEAVE)
        return error_usage(err,
                           "the headers of thread %u give no rate; set input.sample_rate (--rate)",
                           entry->id);
    bool rate = missing & CONTEXT_RATE, format = missing & CONTEXT_FORMAT;
    return error_set(err, "no context packet describes signal %u; set %s%s%s", entry->id,
                     rate ? "input.sample_rate (--rate)" : "", rate && format ? " and " : "",
                     format ? "input.format (--format)" : "");
}
