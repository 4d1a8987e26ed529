/* Queues a segment's first packets, and decides when there are enough for acquire_resolve. */
#include "sequencer/state.h"

#include "base/clock.h"
#include "sequencer/acquire.h"
#include "sequencer/estimate.h"

#include <stdlib.h>

/* How long, and in how much memory, the first packets wait for a context packet. */
static const int64_t context_timeout_ns = 5 * NS_PER_S;
static const size_t context_timeout_bytes = 256 * MIB;

/* Acquisition ends when any one substream has queued this many packets. */
static size_t packets_to_collect(const struct sequencer *seq)
{
    if (seq->counting.local && seq->setup.n_sources == 1)
        return 1;
    /* A new substream brings 8 packets from probation. Wait longer, so the others collect
     * enough. */
    return (size_t)seq->input->reorder +
           (seq->has_new_substream ? 3U : 1U) * (size_t)PERSISTENT_PACKETS + 1;
}

static bool is_described(const struct sequencer *seq, const struct substream_entry *entry)
{
    return !substream_table_describe(&seq->table, &entry->context).missing;
}

static void drop_first_queued(struct sequencer *seq)
{
    struct held *held = held_remove(&seq->acquire_queue, TAILQ_FIRST(&seq->acquire_queue.list));
    struct substream_entry *entry = substream_table_find(&seq->table, held->packet.substream);
    if (held->packet.kind == PACKET_DATA) {
        seq->counters.dropped[is_described(seq, entry) ? DROP_STRAY : DROP_NO_CONTEXT]++;
        entry->n_queued--;
    } else {
        seq->protocol->read_context(&held->packet, &entry->context);
        seq->counters.context += held->packet.kind == PACKET_CONTEXT;
    }
    free(held);
}

void acquire_queue_resolve(struct sequencer *seq, bool is_final)
{
    sequencer_end_segment(seq);
    if (seq->is_done)
        return;
    struct acquire acquire = {
        .table = &seq->table,
        .queue = &seq->acquire_queue,
        .counting = seq->counting,
        .max_packets = packets_to_collect(seq),
        .min_agreeing = is_final ? 1 + seq->follows_silence : AGREEING_PACKETS,
        .is_first_segment = !seq->has_run,
        .is_live = seq->setup.is_live,
        .has_arrival_times = seq->setup.has_arrival_times,
        .has_new_substream = seq->has_new_substream,
        .new_substream = seq->new_substream,
        .segment = &seq->segment,
        .substreams = seq->substreams,
    };
    /* A short stretch between two retunes has no later packets to confirm it. */
    for (unsigned i = 0; i < seq->table.n_entries; i++)
        if (seq->table.entries[i].has_queued_change)
            acquire.min_agreeing = 1;

    HELD_FOREACH (held, &seq->acquire_queue)
        if (seq->has_packing && held->packet.kind == PACKET_DATA && !held->follows_change)
            describe_repack(seq, &held->packet, held->payload);

    int rc = acquire_resolve(&acquire, &seq->error);
    if (rc == 0 && seq->undescribed && !is_described(seq, seq->undescribed))
        rc = substream_table_refuse_undescribed(&seq->table, seq->undescribed, &seq->error);
    if (rc <= 0) {
        /* Drop only the older half of the examined packets, since the newer ones may begin a
         * segment. If no more packets will come, drop them all. */
        size_t count = is_final ? acquire.examined : MAX(1, acquire.examined / 2);
        while (count-- > 0)
            drop_first_queued(seq);
    }
    seq->undescribed = NULL;
    for (struct substream_entry *entry = seq->table.entries;
         entry < seq->table.entries + seq->table.n_entries; entry++) {
        entry->n_queued = 0;
        entry->has_queued_change = entry->is_refused = false;
    }
    held_move_all_before(&seq->acquire_queue, &seq->replay);
    if (rc < 0)
        sequencer_fail(seq);
    if (rc > 0)
        sequencer_begin_segment(seq, acquire.lag_bits);
}

bool acquire_queue_needs_context(struct sequencer *seq, int64_t now_ns)
{
    const struct substream_entry *before = seq->undescribed;
    seq->undescribed = NULL;
    for (unsigned i = 0; i < seq->table.n_entries && !seq->has_run; i++) {
        const struct substream_entry *entry = &seq->table.entries[i];
        if (entry->n_queued >= PERSISTENT_PACKETS && !is_described(seq, entry))
            seq->undescribed = entry;
    }
    if (!seq->undescribed)
        return false;
    if (!before)
        seq->undescribed_since_ns = now_ns;
    if (!seq->setup.is_live)
        return seq->acquire_queue.bytes < context_timeout_bytes;
    while (seq->acquire_queue.bytes > context_timeout_bytes)
        drop_first_queued(seq);
    return now_ns - seq->undescribed_since_ns < context_timeout_ns;
}

void acquire_queue_add(struct sequencer *seq, const struct packet *packet)
{
    bool is_wanted = substream_table_wants(&seq->table, packet->substream);
    struct substream_entry *entry =
        is_wanted ? substream_table_find(&seq->table, packet->substream) : NULL;
    if (!entry) {
        seq->counters.dropped[DROP_FOREIGN]++;
        /* If the substream is wanted, the table is full. Resolving now frees its entries, so that
         * other traffic cannot keep the real substreams out. */
        if (is_wanted && seq->acquire_queue.count)
            acquire_queue_resolve(seq, false);
        return;
    }
    held_append(&seq->acquire_queue, packet)->follows_change = entry->has_queued_change;
    seq->last_arrival_ns = MAX(seq->last_arrival_ns, packet->arrival_ns);
    if (++entry->n_queued >= packets_to_collect(seq) &&
        !acquire_queue_needs_context(seq, packet->arrival_ns))
        acquire_queue_resolve(seq, false);
}
