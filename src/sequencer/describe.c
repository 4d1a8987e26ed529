#include "sequencer/describe.h"

#include "sequencer/repack.h"

int64_t describe_change_position(const struct substream *substream, const struct packet *packet,
                                 int64_t lead_end)
{
    const struct seq_state *seq_state = &substream->seq_state;
    int64_t end = MIN(seq_state->position + seq_state->bits, lead_end);
    if (!seq_state->has_precise_timestamps || packet->timestamp.kind != seq_state->timestamp.kind)
        return end;
    double ahead =
        seq_state_timestamp_distance(seq_state, seq_state->timestamp, packet->timestamp) +
        (double)(seq_state->timestamp_position - end);
    return end + (ahead > 0 && ahead <= (double)(lead_end - end + substream->window_bits)
                      ? (int64_t)ahead
                      : 0);
}

/* A packet far older than the samples or the last context is not stale, since the sender may have
 * restarted. */
bool describe_is_stale(const struct substream *substream, const struct substream_entry *entry,
                       const struct packet *packet)
{
    const struct seq_state *seq_state = &substream->seq_state;
    struct timestamp last = entry->context_timestamp;
    if (!seq_state->has_precise_timestamps || packet->timestamp.kind != last.kind)
        return false;
    double behind = seq_state_timestamp_distance(seq_state, packet->timestamp, last);
    double age = seq_state_timestamp_distance(seq_state, packet->timestamp, seq_state->timestamp);
    return behind > 0 && behind <= 2 * (double)substream->window_bits &&
           age <= (double)substream->window_bits;
}

void describe_read(const struct substream_table *table, const struct packet *packet,
                   struct context *context)
{
    if (packet->kind == PACKET_DESCRIPTION)
        memcpy(context, packet->payload, sizeof(*context));
    else
        table->protocol->read_context(packet, context);
}

struct context_effect describe_apply(struct substream_table *table, struct substream_entry *entry,
                                     const struct packet *packet)
{
    struct context context = entry->context;
    describe_read(table, packet, &context);
    struct description before = substream_table_describe(table, &entry->context);
    struct description after = substream_table_describe(table, &context);
    const char *change = description_change(&before, &after);

    /* The first context to arrive also describes the packets that are already queued. A later
     * change must not apply to them. */
    bool is_first_description =
        packet->format_code
            ? !entry->format_code
            : before.missing || !(entry->context.known & ~(unsigned)CONTEXT_INVERSION);
    if (entry->n_queued && (entry->has_queued_change || (change && !is_first_description)))
        return (struct context_effect){.must_queue = true};
    entry->context = context;
    entry->context_timestamp = packet->timestamp;
    table->must_convert |=
        context.packing.field_bits || context.packing.is_mark5b || context.is_invalid;
    /* The next data packet's format code must be applied again. */
    entry->format_code = packet->kind == PACKET_DESCRIPTION ? 0 : entry->format_code;
    entry->is_refused &= !change;
    substream_table_report_overrides(table, &context);
    return (struct context_effect){.change = change};
}

void describe_convert(struct substream_table *table, struct packet *packet, uint8_t *out)
{
    const struct substream_entry *entry =
        packet->is_repacked ? NULL : substream_table_find(table, packet->substream);
    if (!entry)
        return;
    const struct context *context = &entry->context;
    packet->is_invalid |= context->is_invalid;
    /* An input.format of another width describes the payload as it is. */
    unsigned bits = table->config->input.format.bits;
    if (bits && bits != context->format.bits)
        return;
    if (context->packing.field_bits)
        repack_fields(packet, context->packing, context->format.bits, out);
    else if (context->packing.is_mark5b && context->format.bits <= 2)
        repack_mark5b(packet, context->format.bits, out);
}
