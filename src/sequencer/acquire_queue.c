#include "sequencer/acquire_queue.h"

#include "base/clock.h"
#include "sequencer/describe.h"
#include "sequencer/estimate.h"

/* How long, and in how much memory, the first packets wait for a context packet. */
static const int64_t context_timeout_ns = 5 * NS_PER_S;
static const size_t context_timeout_bytes = 256 * MIB;

/* Acquisition ends when any one substream has queued this many packets. */
static size_t packets_to_collect(const struct acquire_queue *acquiring)
{
    if (acquiring->table->counting.local && acquiring->setup->n_sources == 1)
        return 1;
    /* A new substream brings 8 packets from probation. Wait longer, so the others collect
     * enough. */
    return (size_t)acquiring->setup->config->input.reorder +
           (acquiring->split.has_new_substream ? 3U : 1U) * (size_t)PERSISTENT_PACKETS + 1;
}

static bool is_described(const struct acquire_queue *acquiring, const struct substream_entry *entry)
{
    return !substream_table_describe(acquiring->table, &entry->context).missing;
}

static void drop_first_queued(struct acquire_queue *acquiring)
{
    struct held *held = held_first(&acquiring->queue);
    struct substream_entry *entry = substream_table_find(acquiring->table, held->packet.substream);
    if (held->packet.kind == PACKET_DATA) {
        acquiring->counters
            ->dropped[is_described(acquiring, entry) ? DROP_STRAY : DROP_NO_CONTEXT]++;
        entry->n_queued--;
    } else {
        acquiring->table->protocol->read_context(&held->packet, &entry->context);
        acquiring->counters->context += held->packet.kind == PACKET_CONTEXT;
    }
    held_delete(&acquiring->queue, held);
}

int acquire_queue_resolve(struct acquire_queue *acquiring, struct placer *placer, bool is_final,
                          struct error *err)
{
    struct substream_table *table = acquiring->table;
    struct acquire acquire = {
        .table = table,
        .queue = &acquiring->queue,
        .counting = table->counting,
        .max_packets = packets_to_collect(acquiring),
        .min_agreeing = is_final ? 1 + acquiring->follows_silence : AGREEING_PACKETS,
        .is_first_segment = !acquiring->has_run,
        .is_live = acquiring->setup->is_live,
        .has_arrival_times = acquiring->setup->has_arrival_times,
        .has_new_substream = acquiring->split.has_new_substream,
        .new_substream = acquiring->split.new_substream,
        .segment = &placer->segment,
        .substreams = placer->substreams,
    };
    /* A short stretch between two retunes has no later packets to confirm it. */
    for (unsigned i = 0; i < table->n_entries; i++)
        if (table->entries[i].has_queued_change)
            acquire.min_agreeing = 1;

    HELD_FOREACH (held, &acquiring->queue)
        if (table->has_packing && held->packet.kind == PACKET_DATA && !held->follows_change)
            describe_repack(table, &held->packet, held->payload);

    int rc = acquire_resolve(&acquire, err);
    if (rc == 0 && acquiring->undescribed && !is_described(acquiring, acquiring->undescribed))
        rc = substream_table_refuse_undescribed(table, acquiring->undescribed, err);
    if (rc <= 0) {
        /* Drop only the older half of the examined packets, since the newer ones may begin a
         * segment. If no more packets will come, drop them all. */
        size_t count = is_final ? acquire.examined : MAX(1, acquire.examined / 2);
        while (count-- > 0)
            drop_first_queued(acquiring);
    }
    acquiring->undescribed = NULL;
    for (struct substream_entry *entry = table->entries; entry < table->entries + table->n_entries;
         entry++) {
        entry->n_queued = 0;
        entry->has_queued_change = entry->is_refused = false;
    }
    held_move_all_before(&acquiring->queue, acquiring->replay);
    if (rc > 0) {
        placer_begin(placer, acquire.lag_bits, acquiring->split.reason);
        acquiring->has_run = true;
        acquiring->split.has_new_substream = acquiring->follows_silence = false;
    }
    return rc;
}

bool acquire_queue_needs_context(struct acquire_queue *acquiring, int64_t now_ns)
{
    const struct substream_entry *before = acquiring->undescribed;
    acquiring->undescribed = NULL;
    for (unsigned i = 0; i < acquiring->table->n_entries && !acquiring->has_run; i++) {
        const struct substream_entry *entry = &acquiring->table->entries[i];
        if (entry->n_queued >= PERSISTENT_PACKETS && !is_described(acquiring, entry))
            acquiring->undescribed = entry;
    }
    if (!acquiring->undescribed)
        return false;
    if (!before)
        acquiring->undescribed_since_ns = now_ns;
    if (!acquiring->setup->is_live)
        return acquiring->queue.bytes < context_timeout_bytes;
    while (acquiring->queue.bytes > context_timeout_bytes)
        drop_first_queued(acquiring);
    return now_ns - acquiring->undescribed_since_ns < context_timeout_ns;
}

bool acquire_queue_add(struct acquire_queue *acquiring, const struct packet *packet)
{
    bool is_wanted = substream_table_wants(acquiring->table, packet->substream);
    struct substream_entry *entry =
        is_wanted ? substream_table_find(acquiring->table, packet->substream) : NULL;
    if (!entry) {
        acquiring->counters->dropped[DROP_FOREIGN]++;
        /* If the substream is wanted, the table is full. Resolving now frees its entries, so that
         * other traffic cannot keep the real substreams out. */
        return is_wanted && acquiring->queue.count;
    }
    held_append(&acquiring->queue, packet)->follows_change = entry->has_queued_change;
    acquiring->last_arrival_ns = MAX(acquiring->last_arrival_ns, packet->arrival_ns);
    return ++entry->n_queued >= packets_to_collect(acquiring) &&
           !acquire_queue_needs_context(acquiring, packet->arrival_ns);
}

void acquire_queue_add_change(struct acquire_queue *acquiring, const struct packet *packet)
{
    held_append(&acquiring->queue, packet);
    substream_table_find(acquiring->table, packet->substream)->has_queued_change = true;
}
