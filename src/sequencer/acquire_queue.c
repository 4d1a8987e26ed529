#include "sequencer/acquire_queue.h"

#include "base/clock.h"
#include "base/log.h"
#include "sequencer/describe.h"
#include "sequencer/estimate.h"

/* How long, and in how much memory, the first packets wait for a context packet. */
static const int64_t context_timeout_ns = 5 * NS_PER_S;
static const size_t context_timeout_bytes = 256 * MIB;

enum {
    /* Each further flow of a substream may bring a burst of this many packets before the first
     * flow has its turn again. */
    BURST_PACKETS = 64,
    MAX_FLOWS = 8,
    /* Channel groups may take turns by whole heaps, so acquisition waits for two, up to this. */
    MAX_HEAP_PACKETS = 4096,
};

/* Acquisition ends when a substream has queued this many packets. */
static size_t packets_to_collect(const struct acquire_queue *acquiring, unsigned n_flows)
{
    if (acquiring->table->counting.local && acquiring->setup->n_sources == 1)
        return 1;
    /* A new substream brings 8 packets from probation. Wait longer, so the others collect
     * enough. */
    size_t reorder = (size_t)acquiring->setup->config->input.reorder;
    return reorder + (MIN(MAX(n_flows, 1), MAX_FLOWS) - 1) * MIN(reorder, BURST_PACKETS) +
           (acquiring->split.has_new_substream ? 3U : 1U) * (size_t)PERSISTENT_PACKETS + 1 +
           MIN(2 * acquiring->heap_packets, MAX_HEAP_PACKETS);
}

/* One whole triggered record is enough, since the next may be far off. */
static size_t packets_to_agree(const struct acquire_queue *acquiring)
{
    long double packets =
        acquiring->setup->config->input.record_samples / acquiring->packet_samples;
    return packets > 0 && packets < AGREEING_PACKETS ? (size_t)ceill(packets) : AGREEING_PACKETS;
}

void acquire_queue_begin(struct acquire_queue *acquiring, const struct placer *placer,
                         struct split split)
{
    acquiring->split = split;
    acquiring->lag_bits = placer->lag.sending;
    for (const struct substream *substream = placer->substreams;
         substream < placer->substreams + placer->segment.n_substreams; substream++) {
        struct substream_entry *entry = substream_table_find(acquiring->table, substream->id);
        if (!entry || !placer_is_sending(placer, substream))
            continue;
        entry->is_awaited = placer->segment.n_substreams > 1;
        acquiring->n_awaited += entry->is_awaited;
        entry->was_sending = true;
        entry->was_steady = substream != split.broken;
        entry->usual_lag_bits = entry->was_steady ? unwrap_usual_lag(&substream->unwrap) : 0;
    }
}

void acquire_queue_note_end(struct acquire_queue *acquiring, const struct placer *placer,
                            bool is_silent)
{
    const struct substream *leader = NULL, *broken = is_silent ? NULL : acquiring->split.broken;
    for (const struct substream *substream = placer->substreams;
         substream < placer->substreams + placer->segment.n_substreams; substream++)
        if (substream->is_tracked && substream != broken &&
            (!leader || substream->seq_state.position > leader->seq_state.position))
            leader = substream;
    bool is_alone = !leader || (broken && !placer_is_sending(placer, leader));
    leader = is_alone ? broken : leader;
    if (!leader)
        return;
    /* After a break, only a substream that ran on may begin the next segment a little earlier. */
    struct segment_end end = {leader->seq_state, placer->end, placer->last_arrival_ns,
                              is_silent || is_alone ? leader->seq_state.nominal_bits / 2
                                                    : placer->lag.sending,
                              is_silent || broken};
    timebase_end(&acquiring->timebase, &end);
}

static bool is_described(const struct acquire_queue *acquiring, const struct substream_entry *entry)
{
    return !substream_table_describe(acquiring->table, &entry->context).missing;
}

static void drop_first_queued(struct acquire_queue *acquiring, enum drop_cause cause)
{
    struct held *held = held_first(&acquiring->queue);
    struct substream_entry *entry = substream_table_find(acquiring->table, held->packet.substream);
    if (held->packet.kind == PACKET_DATA) {
        acquiring->counters->dropped[is_described(acquiring, entry) ? cause : DROP_NO_CONTEXT]++;
        entry->n_queued--;
    } else {
        describe_read(acquiring->table, &held->packet, &entry->context);
        acquiring->counters->context += held->packet.kind == PACKET_CONTEXT;
    }
    held_delete(&acquiring->queue, held);
}

/* Returns a substream that has queued `least` packets or more and lacks context, or NULL. */
static const struct substream_entry *find_undescribed(const struct acquire_queue *acquiring,
                                                      size_t least)
{
    const struct substream_table *table = acquiring->table;
    for (const struct substream_entry *entry = table->entries;
         entry < table->entries + table->n_entries; entry++)
        if (entry->n_queued >= least && !is_described(acquiring, entry))
            return entry;
    return NULL;
}

/* Decides what it means that no segment began. Only before the first segment can the input end the
 * run: after that the config has worked, and may again. */
static int judge_failure(struct acquire_queue *acquiring, const struct acquire *acquire, int rc,
                         struct error *err)
{
    bool is_live = acquiring->setup->is_live;
    /* A file whose headers must describe it has no strays to excuse it. */
    bool is_strict = !is_live && !acquiring->table->protocol->write_context;
    const struct substream_entry *undescribed =
        find_undescribed(acquiring, is_strict ? 1 : PERSISTENT_PACKETS);
    if (acquire->lacks_signals) {
        acquiring->shortage = *err;
        acquiring->short_bytes += acquiring->queue.bytes / 2;
        if (is_live)
            log_repeating(LEVEL_WARNING, "waiting for more signals: %s", err->text);
        return !is_live && !acquiring->timebase.has_run &&
                       acquiring->short_bytes > context_timeout_bytes
                   ? -1
                   : 0;
    }
    if (rc == 0 && undescribed)
        rc = substream_table_refuse_undescribed(acquiring->table, undescribed, err);
    if (rc < 0 && acquiring->timebase.has_run)
        log_repeating(LEVEL_WARNING, "%s", err->text);
    return acquiring->timebase.has_run ? 0 : rc;
}

/* Records which substreams the new segment has. */
static void note_members(struct acquire_queue *acquiring, const struct placer *placer)
{
    struct substream_table *table = acquiring->table;
    for (struct substream_entry *entry = table->entries; entry < table->entries + table->n_entries;
         entry++) {
        entry->is_member = entry->was_sending = entry->was_steady = entry->is_out_of_step = false;
        entry->usual_lag_bits = 0;
    }
    for (unsigned i = 0; i < placer->segment.n_substreams; i++) {
        struct substream_entry *entry = substream_table_find(table, placer->substreams[i].id);
        if (entry)
            entry->is_member = true;
    }
}

int acquire_queue_resolve(struct acquire_queue *acquiring, struct placer *placer, bool is_final,
                          struct error *err)
{
    struct substream_table *table = acquiring->table;
    placer->segment.signals = placer->signals;
    struct acquire acquire = {
        .table = table,
        .timebase = &acquiring->timebase,
        .queue = &acquiring->queue,
        .reads_all = acquiring->lag_bits > 0,
        .min_agreeing = is_final ? 1U + acquiring->follows_silence : packets_to_agree(acquiring),
        .follows_silence = acquiring->follows_silence,
        .has_new_substream = acquiring->split.has_new_substream,
        .new_substream = acquiring->split.new_substream,
        .segment = &placer->segment,
        .substreams = placer->substreams,
    };
    for (const struct substream_entry *entry = table->entries;
         entry < table->entries + table->n_entries; entry++) {
        unsigned n_flows = (unsigned)__builtin_popcount(entry->flow_mask);
        acquire.max_packets = MAX(acquire.max_packets, packets_to_collect(acquiring, n_flows));
        /* A short stretch between two retunes has no later packets to confirm it. */
        acquire.min_agreeing = entry->has_queued_change ? 1 : acquire.min_agreeing;
    }
    HELD_FOREACH (held, &acquiring->queue)
        if (table->must_convert && held->packet.kind == PACKET_DATA && !held->follows_change)
            describe_convert(table, &held->packet, held->payload);

    int rc = acquire_resolve(&acquire, err);
    if (rc <= 0) {
        rc = judge_failure(acquiring, &acquire, rc, err);
        /* Drop only the older half of the examined packets, since the newer ones may begin a
         * segment. If no more packets will come, drop them all. */
        size_t count = is_final ? acquire.examined : MAX(1, acquire.examined / 2);
        while (count-- > 0)
            drop_first_queued(acquiring, acquire.lacks_signals ? DROP_FOREIGN : DROP_STRAY);
    }
    acquiring->undescribed = NULL;
    acquiring->lag_bits = acquiring->n_awaited = 0;
    for (struct substream_entry *entry = table->entries; entry < table->entries + table->n_entries;
         entry++) {
        entry->n_queued = entry->flow_mask = 0;
        entry->has_queued_change = entry->is_refused = entry->is_awaited = false;
    }
    held_move_all_before(&acquiring->queue, acquiring->replay);
    if (rc > 0) {
        note_members(acquiring, placer);
        placer_begin(placer, acquire.lag,
                     acquiring->follows_loss
                         ? "this host dropped the packets of more than input.max_gap"
                         : acquiring->split.reason);
        acquiring->split = (struct split){0};
        acquiring->follows_silence = acquiring->follows_loss = false;
    }
    return rc;
}

/* A new signal brings its packets from probation, and with no more it would begin the segment
 * alone. The others get until it has sent two more records, or until the input falls silent. */
static bool awaits_steady_signals(const struct acquire_queue *acquiring)
{
    const struct substream_table *table = acquiring->table;
    long double record = acquiring->setup->config->input.record_samples / acquiring->packet_samples;
    bool is_lacking = false;
    for (const struct substream_entry *entry = table->entries;
         entry < table->entries + table->n_entries; entry++) {
        if (record > 0 && entry->n_queued > PERSISTENT_PACKETS + 2 * record)
            return false;
        is_lacking |= entry->was_steady && entry->n_queued < packets_to_agree(acquiring);
    }
    return is_lacking;
}

bool acquire_queue_may_resolve(const struct acquire_queue *acquiring)
{
    const struct substream_table *table = acquiring->table;
    if (acquiring->split.has_new_substream && awaits_steady_signals(acquiring))
        return false;
    for (unsigned i = 0; i < table->n_entries; i++)
        if (table->entries[i].n_queued >= packets_to_agree(acquiring) &&
            is_described(acquiring, &table->entries[i]))
            return true;
    return false;
}

bool acquire_queue_needs_context(struct acquire_queue *acquiring, int64_t now_ns)
{
    const struct substream_entry *before = acquiring->undescribed;
    bool may_come = !acquiring->timebase.has_run && acquiring->queue.count &&
                    acquiring->table->protocol->write_context;
    acquiring->undescribed = may_come ? find_undescribed(acquiring, PERSISTENT_PACKETS) : NULL;
    if (!acquiring->undescribed)
        return false;
    if (!before)
        acquiring->undescribed_since_ns = now_ns;
    if (!acquiring->setup->is_live)
        return acquiring->queue.bytes < context_timeout_bytes;
    while (acquiring->queue.bytes > context_timeout_bytes)
        drop_first_queued(acquiring, DROP_STRAY);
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
    acquiring->follows_loss |= acquiring->follows_silence && acquiring->timebase.has_run &&
                               packet->lost_before && acquiring->queue.count <= PERSISTENT_PACKETS;
    struct description description = substream_table_describe(acquiring->table, &entry->context);
    if (!description.missing && !entry->n_queued) {
        acquiring->packet_samples =
            (long double)packet->bits / description_stride_bits(&description);
        acquiring->heap_packets = 8 * (size_t)description.heap_bytes / MAX(packet->bits, 1);
        acquiring->packet_ns =
            (int64_t)fminl(1e15L, acquiring->packet_samples * 1e9L / description.rate_hz);
    }
    const struct origin *origin = &packet->origin;
    entry->flow_mask |= 1U << (origin->host + origin->destination + origin->port +
                               7U * origin->sender_port + 3U * origin->source) %
                                  31;
    entry->has_sent = true;
    if (++entry->n_queued >= PERSISTENT_PACKETS && entry->is_awaited) {
        entry->is_awaited = false;
        acquiring->n_awaited--;
    }
    if (entry->n_queued <
            packets_to_collect(acquiring, (unsigned)__builtin_popcount(entry->flow_mask)) ||
        (acquiring->n_awaited && (int64_t)entry->n_queued * packet->bits < acquiring->lag_bits))
        return false;
    return !acquire_queue_needs_context(acquiring, packet->arrival_ns);
}

void acquire_queue_add_change(struct acquire_queue *acquiring, const struct packet *packet)
{
    held_append(&acquiring->queue, packet);
    substream_table_find(acquiring->table, packet->substream)->has_queued_change = true;
}
