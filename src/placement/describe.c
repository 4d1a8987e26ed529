#include "placement/state.h"

#include "placement/squeeze.h"

/* A context packet takes effect at its timestamp if that lies just ahead, else where it arrives. */
static int64_t retune_position(const struct sequencer *seq, const struct lane *lane,
                               const struct packet *packet)
{
    const struct track *track = &lane->track;
    if (!track->is_timed || packet->stamp.kind != track->stamp.kind)
        return seq->end;
    double ahead = track_stamp_distance(track, track->stamp, packet->stamp) +
                   (double)(track->stamp_position - seq->end);
    return seq->end + (ahead > 0 && ahead <= (double)lane->window_bits ? (int64_t)ahead : 0);
}

/* Whether a newer context packet has overtaken this one. */
static bool is_stale(const struct sequencer *seq, const struct roster_entry *entry,
                     const struct packet *packet)
{
    struct stamp last = entry->context_stamp;
    const struct lane *lane = NULL;
    for (unsigned i = 0; i < seq->segment.n_lanes; i++)
        lane = seq->lanes[i].id == entry->id ? &seq->lanes[i] : lane;
    if (!lane || !lane->track.is_timed || lane->doubts_in_a_row || packet->stamp.kind != last.kind)
        return false;
    double behind = track_stamp_distance(&lane->track, packet->stamp, last);
    double age = track_stamp_distance(&lane->track, packet->stamp, lane->track.stamp);
    return behind > 0 && age <= (double)lane->window_bits;
}

static void follow(struct sequencer *seq, struct roster_entry *entry, const struct packet *packet)
{
    if (!entry || is_stale(seq, entry, packet)) {
        seq->counters.context += packet->kind == PACKET_CONTEXT;
        return;
    }
    struct context context = entry->context;
    seq->protocol->read_context(packet, &context);
    struct description before = roster_describe(&seq->roster, &entry->context);
    struct description after = roster_describe(&seq->roster, &context);
    const char *change = description_change(&before, &after);

    /* Packets that wait are described by the first context to come, but not by a later change. */
    bool is_first_word =
        packet->traits ? !entry->traits
                       : before.missing || !(entry->context.known & ~(unsigned)CONTEXT_INVERSION);
    if (entry->waiting && (entry->is_retuned || (change && !is_first_word))) {
        held_append(&seq->waiting, packet);
        entry->is_retuned = true;
        return;
    }
    entry->context = context;
    entry->context_stamp = packet->stamp;
    seq->has_packing |= context.packing.field_bits != 0;
    entry->is_refused &= !change;
    seq->counters.context += packet->kind == PACKET_CONTEXT;
    roster_report_overrides(&seq->roster, &context);

    struct lane *lane = admit_find_lane(seq, packet->lane);
    if (change && lane && lane->is_tracked && !seq->is_opening)
        sequencer_cut(seq, retune_position(seq, lane, packet), change);
}

void describe_context(struct sequencer *seq, const struct packet *packet)
{
    bool is_wanted =
        packet->traits || seq->counting.local || roster_wants(&seq->roster, packet->lane);
    follow(seq, is_wanted ? roster_find(&seq->roster, packet->lane) : NULL, packet);
}

void describe_traits(struct sequencer *seq, const struct packet *packet)
{
    struct roster_entry *entry = roster_find(&seq->roster, packet->lane);
    if (!entry || entry->traits == packet->traits)
        return;
    struct packet note = *packet;
    note.kind = PACKET_NOTE;
    note.bits = 0;
    /* Even of a lane that seems unwanted: its channels decide which signal ids it has. */
    follow(seq, entry, &note);
    entry->traits = packet->traits;

    /* No context packet will come to add what the header lacks. */
    if (!seq->protocol->write_context && !seq->has_run && roster_wants(&seq->roster, entry->id) &&
        roster_describe(&seq->roster, &entry->context).missing) {
        roster_refuse_undescribed(&seq->roster, entry, &seq->error);
        sequencer_fail(seq);
    }
}

void describe_squeeze(struct sequencer *seq, struct packet *packet, uint8_t *out)
{
    const struct roster_entry *entry =
        packet->is_squeezed ? NULL : roster_find(&seq->roster, packet->lane);
    if (entry && entry->context.packing.field_bits && !seq->input->format.bits)
        squeeze_packet(packet, entry->context.packing, entry->context.format.bits, out);
}
