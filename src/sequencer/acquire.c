#include "sequencer/acquire.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "sequencer/align.h"
#include "sequencer/channel_groups.h"
#include "sequencer/signals.h"

#include <inttypes.h>
#include <stdlib.h>

static struct candidate *find_candidate(struct candidate_set *set, uint32_t id)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].estimate.id == id)
            return &set->items[i];
    return NULL;
}

/* Groups the queued data packets by substream, but for those behind a change of context. */
static void group_packets(struct acquire *acquire, struct candidate_set *set)
{
    const struct substream_table *table = acquire->table;
    acquire->examined = 0;
    HELD_FOREACH (held, acquire->queue) {
        acquire->examined++;
        if (held->packet.kind != PACKET_DATA || held->follows_change)
            continue;
        struct candidate *candidate = find_candidate(set, held->packet.substream);
        if (!candidate) {
            struct substream_entry *entry =
                substream_table_find(acquire->table, held->packet.substream);
            /* A format that is inferred from the packets is judged afresh each time. */
            if (substream_table_describe(table, &entry->context).missing &&
                !table->protocol->infer_format)
                continue;
            size_t most = MIN(entry->n_queued, acquire->max_packets);
            candidate = &set->items[set->count++];
            *candidate = (struct candidate){
                .estimate = {entry->id, .packets = memory_new(most, sizeof(void *)),
                             .positions = memory_new(most, sizeof(int64_t))},
                entry,
                memory_new(most, sizeof(size_t))};
        }
        struct estimate *estimate = &candidate->estimate;
        if (estimate->count == acquire->max_packets)
            continue;
        candidate->orders[estimate->count] = acquire->examined;
        estimate->packets[estimate->count++] = &held->packet;
        if (estimate->count == acquire->max_packets && !acquire->reads_all)
            return;
    }
}

/* A substream that ran on steadily is the better reference, so that a sender whose clock jumped
 * cannot take the others with it. */
static bool is_better_reference(const struct candidate *candidate, const struct candidate *best)
{
    if (!best || candidate->entry->was_steady != best->entry->was_steady)
        return !best || candidate->entry->was_steady;
    return candidate->estimate.agreeing > best->estimate.agreeing;
}

static void estimate_all(const struct acquire *acquire, struct candidate_set *set)
{
    const struct substream_table *table = acquire->table;
    for (struct candidate *candidate = set->items; candidate < set->items + set->count;
         candidate++) {
        struct estimate *estimate = &candidate->estimate;
        struct context *context = &candidate->entry->context;
        if (table->protocol->infer_format && !table->config->input.format.bits)
            table->protocol->infer_format(estimate->packets, estimate->count, context);
        estimate->description = substream_table_describe(table, context);
        if (!estimate->description.missing)
            estimate_substream(estimate, table, context);
        /* Of 3 or more packets, at least 2 must be in sequence, even if `min_agreeing` is 1. */
        if (estimate->agreeing < MAX(acquire->min_agreeing, MIN(estimate->count, 3) - 1))
            estimate->agreeing = 0;
        if (estimate->agreeing && is_better_reference(candidate, set->reference))
            set->reference = candidate;
    }
}

static struct label label_description(const struct description *description)
{
    struct label label = format_label(description->format);
    if (description->interleave > 1)
        text_append(label.text, sizeof(label.text), " x %u", description->interleave);
    text_append(label.text, sizeof(label.text), " at %s",
                quantity_label((double)description->rate_hz, "S/s", 9).text);
    return label;
}

/* Rejects, by setting `agreeing` to 0, each candidate that has too few packets or whose description
 * does not match the reference's. In the first segment, a mismatch is an error. */
static int reject_candidates(const struct acquire *acquire, struct candidate_set *set,
                             struct error *err)
{
    const struct estimate *reference = &set->reference->estimate;
    size_t enough = 0;
    for (size_t i = 0; i < set->count; i++)
        enough = MAX(enough, MIN(PERSISTENT_PACKETS, (set->items[i].estimate.agreeing + 1) / 2));
    for (struct candidate *candidate = set->items; candidate < set->items + set->count;
         candidate++) {
        const struct description *own = &candidate->estimate.description,
                                 *other = &reference->description;
        if (candidate->estimate.agreeing < enough && !candidate->entry->is_member &&
            !substream_table_is_fixed(acquire->table))
            candidate->estimate.agreeing = 0;
        if (!candidate->estimate.agreeing || description_matches(own, other))
            continue;
        if (!acquire->timebase->has_run)
            return error_set(
                err,
                "signal %ju is %s but signal %ju is %s; one process takes one rate and format, so "
                "choose with input.signals",
                (uintmax_t)substream_table_signal(acquire->table, reference->id, other->interleave),
                label_description(other).text,
                (uintmax_t)substream_table_signal(acquire->table, candidate->estimate.id,
                                                  own->interleave),
                label_description(own).text);
        candidate->estimate.agreeing = 0;
    }
    return 0;
}

static struct lag_limits find_lag_limits(const struct acquire *acquire,
                                         const struct candidate_set *set)
{
    const struct input_config *input = &acquire->table->config->input;
    const struct estimate *reference = &set->reference->estimate;
    double bits_per_s = (double)reference->description.rate_hz * reference->seq_state.stride_bits;
    double margin = 2.0 * PERSISTENT_PACKETS * reference->seq_state.nominal_bits;
    double least = (double)input->reorder * reference->seq_state.nominal_bits + margin;
    unsigned wanted = input->channel_starts > 1 ? 0 : acquire->table->n_wanted,
             count = MIN(wanted, MAX_SUBSTREAMS);
    for (size_t i = 0; i < set->count && !wanted; i++)
        count += set->items[i].estimate.agreeing > 0;
    double sending = segment_lag_bits(bits_per_s, (double)input->max_gap, count);
    /* A substream that asks for a new segment must be sure of a place in it. */
    double joining = segment_lag_bits(bits_per_s, (double)input->max_gap, count + 1);
    return (struct lag_limits){(int64_t)fmax(least, sending),
                               (int64_t)fmax(least, segment_idle_lag_bits(bits_per_s)),
                               (int64_t)(0.95 * fmax(least, joining) - margin)};
}

/* Sets each candidate's `start`. One that is further from the reference's than it may lag is out of
 * step, which at the start of a file is an error. */
static int align_candidates(struct acquire *acquire, struct candidate_set *set, struct error *err)
{
    const struct estimate *reference = &set->reference->estimate;
    double bits_per_s = (double)reference->description.rate_hz * reference->seq_state.stride_bits;
    for (struct candidate *candidate = set->items; candidate < set->items + set->count;
         candidate++) {
        double start =
            candidate->estimate.agreeing ? align_measure_start(set->reference, candidate) : 0;
        /* One that merely began later is in step. */
        double most = (double)acquire->lag.sending;
        candidate->is_out_of_step =
            !(fabs(start) <= most) &&
            !(fabs(start - align_observe_start(set->reference, candidate)) <= most);
        candidate->start = candidate->is_out_of_step ? 0 : (int64_t)start;
        if (candidate->is_out_of_step && !acquire->timebase->has_run && !acquire->table->is_live)
            return error_set(err,
                             "the clocks of signals %ju and %ju are %.6g s apart; signals of one "
                             "process share a "
                             "clock, so choose with input.signals, or raise input.max_gap if one "
                             "is merely delayed",
                             (uintmax_t)substream_table_signal(acquire->table, reference->id,
                                                               reference->description.interleave),
                             (uintmax_t)substream_table_signal(acquire->table,
                                                               candidate->estimate.id,
                                                               reference->description.interleave),
                             fabs(start) / bits_per_s);
        if (candidate->is_out_of_step)
            candidate->estimate.agreeing = 0;
    }
    return 0;
}

/* If samples straddle packets, the lowest packet may start inside one. Returns the bits to skip to
 * the next whole sample that starts on a byte, which the sender's count determines. */
static int64_t bits_to_whole_sample(const struct acquire *acquire, const struct estimate *estimate)
{
    const struct segment *segment = acquire->segment;
    const struct seq_state *seq_state = &estimate->seq_state;
    int64_t step = segment_group_bits(segment);
    if (seq_state->has_heaps)
        return (step - 8 * (int64_t)estimate->lowest->block_offset % step) % step;
    /* A connection's bytes are counted from its first, and may pause anywhere. */
    bool is_stream =
        seq_state->counting.local && acquire->table->is_live && !estimate->lowest->origin.host;
    if (!is_stream && (!seq_state->counting.shared || seq_state->nominal_bits % step == 0))
        return 0;
    /* A sender that counts bytes cuts a stream of them into packets, wherever its signals lie. */
    if (!is_stream && !seq_state->counting.splits_samples &&
        seq_state->nominal_bits % (seq_state->counting.unit == UNIT_BYTES
                                       ? format_sample_bits(segment->format)
                                       : seq_state->stride_bits))
        log_repeating(
            LEVEL_WARNING,
            "payloads of %u bytes do not hold a whole number of samples; unless the sender splits "
            "samples between packets, input.header.bytes, input.header.trailer or input.format is "
            "wrong",
            seq_state->nominal_bits / 8);
    while (step % 8)
        step *= 2;
    return (step - (int64_t)(estimate_sender_position(estimate, 0).bits % step)) % step;
}

/* Whether its first packets lie within the last segment, which the others have already given. */
static bool is_newcomer(const struct acquire *acquire, const struct candidate_set *set,
                        const struct candidate *candidate)
{
    if (acquire->has_new_substream && candidate->estimate.id == acquire->new_substream)
        return true;
    return set->reference->entry->was_steady && !candidate->entry->was_sending;
}

/* Chooses position 0 and sets the segment's start time. Returns position 0 in bits from the
 * reference's lowest packet, like a candidate's `start`. */
static int64_t choose_origin(const struct acquire *acquire, const struct candidate_set *set)
{
    const struct candidate *earliest = NULL;
    int64_t arrival_ns = INT64_MAX;
    for (const struct candidate *candidate = set->items; candidate < set->items + set->count;
         candidate++) {
        if (!candidate->estimate.agreeing || is_newcomer(acquire, set, candidate))
            continue;
        arrival_ns = MIN(arrival_ns, candidate->estimate.arrival_ns);
        if (!earliest || candidate->start < earliest->start)
            earliest = candidate;
    }
    if (!earliest) {
        earliest = set->reference;
        arrival_ns = earliest->estimate.arrival_ns;
    }
    struct segment_start start = {&earliest->estimate,
                                  bits_to_whole_sample(acquire, &earliest->estimate), arrival_ns,
                                  acquire->follows_silence};
    timebase_begin(acquire->timebase, acquire->segment, &start);
    return earliest->start + start.skipped_bits;
}

static void open_substreams(struct acquire *acquire, struct candidate_set *set, int64_t origin)
{
    struct segment *segment = acquire->segment;
    const struct sequencer_setup *setup = acquire->timebase->setup;
    int64_t widest_bits = 0;
    bool may_lag = segment->n_substreams > 1 || setup->n_sources > 1;
    for (struct substream *substream = acquire->substreams;
         substream < acquire->substreams + segment->n_substreams; substream++) {
        const struct candidate *candidate = find_candidate(set, substream->id);
        substream->is_tracked = candidate && candidate->estimate.agreeing;
        if (substream->is_tracked) {
            const struct estimate *estimate = &candidate->estimate;
            struct seq_state *seq_state = &substream->seq_state;
            *seq_state = estimate->seq_state;
            seq_state->first_timestamp = estimate->lowest->timestamp;
            seq_state->first_position = candidate->start - origin;
            seq_state->position = seq_state->timestamp_position =
                seq_state->first_position - estimate->lowest_position;
            substream->is_spread = estimate->is_spread;
            substream->awaits_flows = estimate->is_spread || estimate->has_several_flows;
            may_lag |= substream->awaits_flows;
        }
        substream_open(substream, acquire->table->config->input.reorder,
                       setup->has_arrival_times && !setup->config->input.record_samples);
        widest_bits = MAX(widest_bits, substream->window_bits);
    }
    acquire->lag.sending = may_lag ? MAX(acquire->lag.sending, widest_bits) : widest_bits;
    acquire->lag.idle = may_lag ? MAX(acquire->lag.idle, widest_bits) : widest_bits;
    segment->reach_bits = acquire->lag.sending + 8L * MAX_DATAGRAM;
}

static int resolve(struct acquire *acquire, struct candidate_set *set, struct error *err)
{
    group_packets(acquire, set);
    estimate_all(acquire, set);
    if (!set->reference)
        return 0;

    struct segment *segment = acquire->segment;
    segment->format = set->reference->estimate.description.format;
    segment->rate_hz = set->reference->estimate.description.rate_hz;
    segment->interleave = set->reference->estimate.description.interleave;
    segment->interleave_run = set->reference->estimate.description.interleave_run;
    struct sample_layout layout =
        config_sample_layout(&acquire->table->config->input, segment->format);
    segment->iq_run = layout.iq_run;
    segment->swap_iq = layout.swap_iq;
    segment->n_substreams = segment->n_signals = segment->n_groups = 0;
    if (config_check_format(acquire->table->config, segment->format, err) < 0)
        return -1;
    segment->format = layout.format;
    if (channel_groups_describe(acquire->table, &set->reference->estimate, segment, err) < 0)
        return -1;
    if ((double)segment_group_samples(segment) * segment->interleave > 1 << 28)
        return error_usage(
            err, "input.iq_run and input.interleave_run repeat only after more than 2^28 samples");
    if (segment->interleave > MAX_SIGNALS)
        return error_set(err, "%u channels share a payload, and the most is %d",
                         segment->interleave, MAX_SIGNALS);
    if (reject_candidates(acquire, set, err) < 0)
        return -1;
    acquire->lag = find_lag_limits(acquire, set);
    if (align_candidates(acquire, set, err) < 0 ||
        channel_groups_check(acquire->table, set, !acquire->timebase->has_run, err) < 0)
        return -1;
    int rc = signals_assign(acquire->table, set, segment, acquire->substreams, err);
    acquire->lacks_signals = rc == 0;
    if (rc <= 0) {
        segment->n_substreams = 0;
        return rc;
    }
    substream_table_fix_signals(acquire->table, segment);
    open_substreams(acquire, set, choose_origin(acquire, set));
    return 1;
}

int acquire_resolve(struct acquire *acquire, struct error *err)
{
    struct candidate_set *set = memory_new(1, sizeof(*set));
    int rc = resolve(acquire, set, err);
    for (size_t i = 0; i < set->count; i++) {
        free(set->items[i].estimate.packets);
        free(set->items[i].estimate.positions);
        free(set->items[i].orders);
    }
    free(set);
    return rc;
}
