/* Keeps each substream's context (rate, format, tuning) up to date from context packets, metadata
 * and headers, and starts a new segment when it changes. */
#include "sequencer/state.h"

#include "sequencer/repack.h"

/* Returns where a context packet takes effect: at its timestamp if that lies within the window
 * ahead, else at the end of the samples so far. */
static int64_t retune_position(const struct sequencer *seq, const struct substream *substream,
                               const struct packet *packet)
{
    const struct seq_state *seq_state = &substream->seq_state;
    if (!seq_state->has_precise_timestamps || packet->timestamp.kind != seq_state->timestamp.kind)
        return seq->end;
    double ahead =
        seq_state_timestamp_distance(seq_state, seq_state->timestamp, packet->timestamp) +
        (double)(seq_state->timestamp_position - seq->end);
    return seq->end + (ahead > 0 && ahead <= (double)substream->window_bits ? (int64_t)ahead : 0);
}

/* Whether this context packet was reordered behind a newer one. A packet older than the window is
 * not stale, since the sender may have restarted. */
static bool is_stale(const struct sequencer *seq, const struct substream_entry *entry,
                     const struct packet *packet)
{
    struct timestamp last = entry->context_timestamp;
    const struct substream *substream = NULL;
    for (unsigned i = 0; i < seq->segment.n_substreams; i++)
        substream = seq->substreams[i].id == entry->id ? &seq->substreams[i] : substream;
    if (!substream || !substream->seq_state.has_precise_timestamps || substream->consecutive_held ||
        packet->timestamp.kind != last.kind)
        return false;
    double behind = seq_state_timestamp_distance(&substream->seq_state, packet->timestamp, last);
    double age = seq_state_timestamp_distance(&substream->seq_state, packet->timestamp,
                                              substream->seq_state.timestamp);
    return behind > 0 && age <= (double)substream->window_bits;
}

static void apply_context(struct sequencer *seq, struct substream_entry *entry,
                          const struct packet *packet)
{
    if (!entry || is_stale(seq, entry, packet)) {
        seq->counters.context += packet->kind == PACKET_CONTEXT;
        return;
    }
    struct context context = entry->context;
    seq->protocol->read_context(packet, &context);
    struct description before = substream_table_describe(&seq->table, &entry->context);
    struct description after = substream_table_describe(&seq->table, &context);
    const char *change = description_change(&before, &after);

    /* The first context to arrive also describes the packets that are already queued. A later
     * change must not apply to them, so it is queued behind them. */
    bool is_first_description =
        packet->format_code
            ? !entry->format_code
            : before.missing || !(entry->context.known & ~(unsigned)CONTEXT_INVERSION);
    if (entry->n_queued && (entry->has_queued_change || (change && !is_first_description))) {
        held_append(&seq->acquire_queue, packet);
        entry->has_queued_change = true;
        return;
    }
    entry->context = context;
    entry->context_timestamp = packet->timestamp;
    seq->has_packing |= context.packing.field_bits != 0;
    entry->is_refused &= !change;
    seq->counters.context += packet->kind == PACKET_CONTEXT;
    substream_table_report_overrides(&seq->table, &context);

    struct substream *substream = admit_find_substream(seq, packet->substream);
    if (change && substream && substream->is_tracked && !seq->is_acquiring)
        sequencer_split(seq, retune_position(seq, substream, packet), change);
}

void describe_context(struct sequencer *seq, const struct packet *packet)
{
    bool is_wanted = packet->format_code || seq->counting.local ||
                     substream_table_wants(&seq->table, packet->substream);
    apply_context(seq, is_wanted ? substream_table_find(&seq->table, packet->substream) : NULL,
                  packet);
}

void describe_format_code(struct sequencer *seq, const struct packet *packet)
{
    struct substream_entry *entry = substream_table_find(&seq->table, packet->substream);
    if (!entry || entry->format_code == packet->format_code)
        return;
    struct packet metadata = *packet;
    metadata.kind = PACKET_METADATA;
    metadata.bits = 0;
    /* Apply it even if the substream seems unwanted: its signal ids depend on its channel count. */
    apply_context(seq, entry, &metadata);
    entry->format_code = packet->format_code;

    /* This protocol has no context packets, so what the header lacks will never be known. */
    if (!seq->protocol->write_context && !seq->has_run &&
        substream_table_wants(&seq->table, entry->id) &&
        substream_table_describe(&seq->table, &entry->context).missing) {
        substream_table_refuse_undescribed(&seq->table, entry, &seq->error);
        sequencer_fail(seq);
    }
}

void describe_repack(struct sequencer *seq, struct packet *packet, uint8_t *out)
{
    const struct substream_entry *entry =
        packet->is_repacked ? NULL : substream_table_find(&seq->table, packet->substream);
    if (entry && entry->context.packing.field_bits && !seq->input->format.bits)
        repack_packet(packet, entry->context.packing, entry->context.format.bits, out);
}
