#include "placement/roster.h"

#include "base/log.h"
#include "base/product.h"
#include "base/quantity.h"

void roster_init(struct roster *roster, const struct config *config)
{
    const struct number_list *signals = &config->input.signals;
    roster->config = config;
    roster->n_wanted = (unsigned)signals->count;
    for (unsigned i = 0; i < roster->n_wanted; i++)
        roster->wanted[i] = (uint64_t)signals->items[i];
}

bool roster_wants(const struct roster *roster, uint32_t lane_id)
{
    const struct context *context = NULL;
    for (unsigned i = 0; i < roster->n_entries && roster->n_wanted; i++)
        context = roster->entries[i].id == lane_id ? &roster->entries[i].context : context;
    uint64_t interleave = protocol_interleave(roster->config, context);
    for (unsigned i = 0; i < roster->n_wanted; i++)
        if (roster->wanted[i] / interleave == lane_id)
            return true;
    return roster->n_wanted == 0;
}

void roster_hold_signals(struct roster *roster, const struct segment *segment)
{
    if (roster->config->input.frequency.count <= 1 &&
        roster->config->fft.calibration.db.count <= 1 &&
        !(config_products(roster->config) & PAIR_PRODUCTS))
        return;
    roster->n_wanted = segment->n_signals;
    for (unsigned i = 0; i < segment->n_signals; i++)
        roster->wanted[i] = segment->signals[i].id;
}

struct roster_entry *roster_find(struct roster *roster, uint32_t lane_id)
{
    struct roster_entry *vacant = NULL;
    for (struct roster_entry *entry = roster->entries; entry < roster->entries + roster->n_entries;
         entry++) {
        if (entry->id == lane_id)
            return entry;
        if (!entry->waiting && !entry->context.known && !entry->is_refused)
            vacant = entry;
    }
    if (!vacant && roster->n_entries < COUNT_OF(roster->entries))
        vacant = &roster->entries[roster->n_entries++];
    if (vacant)
        *vacant = (struct roster_entry){.id = lane_id};
    return vacant;
}

/* The IF reference says where in the samples the RF frequency lies. Senders also use it for an
 * analogue IF that the samples never had, which shows by lying outside their band. */
static double baseband_frequency(const struct context *context, long double rate_hz, bool inverted)
{
    if (!(context->known & CONTEXT_FREQUENCY))
        return 0;
    double if_hz = fabs(context->if_hz) <= rate_hz / 2 ? context->if_hz : 0;
    return context->frequency_hz + context->offset_hz + (inverted ? if_hz : -if_hz);
}

struct description roster_describe(const struct roster *roster, const struct context *context)
{
    const struct input_config *input = &roster->config->input;
    unsigned known = context->known & ~(context->format.bits ? 0U : CONTEXT_FORMAT);
    struct description description = {
        .format = input->format.bits ? input->format : context->format,
        .rate_hz = input->sample_rate > 0 ? input->sample_rate : context->rate_hz,
        .missing = protocol_needed_context(roster->config) & ~known,
        .interleave = protocol_interleave(roster->config, context),
        .inverted =
            config_is_set(roster->config, &input->inverted) ? input->inverted : context->inverted,
    };
    if (!input->frequency.count)
        description.frequency_hz =
            baseband_frequency(context, description.rate_hz, description.inverted);
    if (roster->config->fft.calibration.from_context)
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

static void report(struct roster *roster, unsigned field, const char *key, struct label ours,
                   struct label theirs)
{
    if (!(roster->disagreements & field))
        log_warning("%s is %s and overrides the %s %s", key, ours.text,
                    roster->is_recording ? "recording, which says" : "packets, which say",
                    theirs.text);
    roster->disagreements |= field;
}

static struct label truth(bool value)
{
    return value ? (struct label){"true"} : (struct label){"false"};
}

void roster_report_overrides(struct roster *roster, const struct context *context)
{
    const struct input_config *input = &roster->config->input;
    struct description description = roster_describe(roster, context);
    long double rate_hz = description.rate_hz;
    if (context->known & CONTEXT_INVERSION && description.inverted != context->inverted)
        report(roster, CONTEXT_INVERSION, "input.inverted", truth(description.inverted),
               truth(context->inverted));
    if (context->known & CONTEXT_INTERLEAVE && description.interleave != context->interleave)
        report(roster, CONTEXT_INTERLEAVE, "input.interleave",
               quantity_label(description.interleave, "channels", 9),
               quantity_label(context->interleave, "channels", 9));
    if (context->known & CONTEXT_RATE && fabsl(rate_hz - context->rate_hz) > 0x1p-20L)
        report(roster, CONTEXT_RATE, "input.sample_rate", quantity_label((double)rate_hz, "Hz", 12),
               quantity_label((double)context->rate_hz, "Hz", 12));
    if (context->format.bits && input->format.bits && !format_equal(input->format, context->format))
        report(roster, CONTEXT_FORMAT, "input.format", format_label(input->format),
               format_label(context->format));

    double theirs = baseband_frequency(context, rate_hz, description.inverted);
    bool agrees = !input->frequency.count || !(context->known & CONTEXT_FREQUENCY);
    for (size_t i = 0; i < input->frequency.count; i++)
        agrees |= fabsl(input->frequency.items[i] - theirs) <= 1e-3L;
    if (!agrees)
        report(roster, CONTEXT_FREQUENCY, "input.frequency",
               quantity_label((double)input->frequency.items[0], "Hz", 12),
               quantity_label(theirs, "Hz", 12));
}

int roster_refuse_undescribed(const struct roster *roster, const struct roster_entry *entry,
                              struct error *err)
{
    unsigned missing = roster_describe(roster, &entry->context).missing;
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
