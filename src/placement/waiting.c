#include "placement/state.h"

#include "base/clock.h"
#include "placement/opening.h"
#include "placement/study.h"

#include <stdlib.h>

/* How long, and in how much memory, the first packets wait for a context packet. */
static const int64_t context_patience_ns = 5 * NS_PER_S;
static const size_t context_patience_bytes = 256 * MIB;

static size_t opening_length(const struct sequencer *seq)
{
    if (seq->counting.local && seq->setup.n_sources == 1)
        return 1;
    /* A newcomer enters the opening with packets to its name, and must not outrun the others. */
    return (size_t)seq->input->reorder +
           (seq->has_newcomer ? 3U : 1U) * (size_t)PERSISTENT_PACKETS + 1;
}

static bool is_described(const struct sequencer *seq, const struct roster_entry *entry)
{
    return !roster_describe(&seq->roster, &entry->context).missing;
}

static void drop_first_waiting(struct sequencer *seq)
{
    struct held *held = held_remove(&seq->waiting, TAILQ_FIRST(&seq->waiting.list));
    struct roster_entry *entry = roster_find(&seq->roster, held->packet.lane);
    if (held->packet.kind == PACKET_DATA) {
        seq->counters.dropped[is_described(seq, entry) ? DROP_STRAY : DROP_NO_CONTEXT]++;
        entry->waiting--;
    } else {
        seq->protocol->read_context(&held->packet, &entry->context);
        seq->counters.context += held->packet.kind == PACKET_CONTEXT;
    }
    free(held);
}

void waiting_resolve(struct sequencer *seq, bool is_final)
{
    sequencer_end_segment(seq);
    if (seq->is_done)
        return;
    struct opening opening = {
        .roster = &seq->roster,
        .waiting = &seq->waiting,
        .counting = seq->counting,
        .length = opening_length(seq),
        .least_agreeing = is_final ? 1 + seq->follows_silence : AGREEING_PACKETS,
        .is_first_segment = !seq->has_run,
        .is_live = seq->setup.is_live,
        .has_arrivals = seq->setup.has_arrivals,
        .has_newcomer = seq->has_newcomer,
        .newcomer = seq->newcomer,
        .segment = &seq->segment,
        .lanes = seq->lanes,
    };
    /* A short stretch between two retunes has no later packets to confirm it. */
    for (unsigned i = 0; i < seq->roster.n_entries; i++)
        if (seq->roster.entries[i].is_retuned)
            opening.least_agreeing = 1;

    HELD_FOREACH (held, &seq->waiting)
        if (seq->has_packing && held->packet.kind == PACKET_DATA && !held->is_retuned)
            describe_squeeze(seq, &held->packet, held->payload);

    int rc = opening_resolve(&opening, &seq->error);
    if (rc == 0 && seq->undescribed && !is_described(seq, seq->undescribed))
        rc = roster_refuse_undescribed(&seq->roster, seq->undescribed, &seq->error);
    if (rc <= 0) {
        /* The newest of them may be the start of something, unless nothing follows. */
        size_t count = is_final ? opening.examined : MAX(1, opening.examined / 2);
        while (count-- > 0)
            drop_first_waiting(seq);
    }
    seq->undescribed = NULL;
    for (struct roster_entry *entry = seq->roster.entries;
         entry < seq->roster.entries + seq->roster.n_entries; entry++) {
        entry->waiting = 0;
        entry->is_retuned = entry->is_refused = false;
    }
    held_move_all_before(&seq->waiting, &seq->replay);
    if (rc < 0)
        sequencer_fail(seq);
    if (rc > 0)
        sequencer_begin_segment(seq, opening.lag_bits);
}

bool waiting_needs_context(struct sequencer *seq, int64_t now_ns)
{
    const struct roster_entry *before = seq->undescribed;
    seq->undescribed = NULL;
    for (unsigned i = 0; i < seq->roster.n_entries && !seq->has_run; i++) {
        const struct roster_entry *entry = &seq->roster.entries[i];
        if (entry->waiting >= PERSISTENT_PACKETS && !is_described(seq, entry))
            seq->undescribed = entry;
    }
    if (!seq->undescribed)
        return false;
    if (!before)
        seq->undescribed_since_ns = now_ns;
    if (!seq->setup.is_live)
        return seq->waiting.bytes < context_patience_bytes;
    while (seq->waiting.bytes > context_patience_bytes)
        drop_first_waiting(seq);
    return now_ns - seq->undescribed_since_ns < context_patience_ns;
}

void waiting_add(struct sequencer *seq, const struct packet *packet)
{
    bool is_wanted = roster_wants(&seq->roster, packet->lane);
    struct roster_entry *entry = is_wanted ? roster_find(&seq->roster, packet->lane) : NULL;
    if (!entry) {
        seq->counters.dropped[DROP_FOREIGN]++;
        /* Other traffic must not fill the roster and so keep the real lanes out. */
        if (is_wanted && seq->waiting.count)
            waiting_resolve(seq, false);
        return;
    }
    held_append(&seq->waiting, packet)->is_retuned = entry->is_retuned;
    seq->last_arrival_ns = MAX(seq->last_arrival_ns, packet->arrival_ns);
    if (++entry->waiting >= opening_length(seq) && !waiting_needs_context(seq, packet->arrival_ns))
        waiting_resolve(seq, false);
}
