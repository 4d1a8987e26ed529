#include "sequencer/acquire.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "sequencer/start_time.h"

#include <inttypes.h>
#include <stdlib.h>

/* A substream seen in the queue, which may or may not join the segment. */
struct candidate {
    struct estimate estimate;
    const struct packet **packets;
    size_t count;
    int64_t start; /* bits from the reference's lowest packet to this candidate's */
};

struct candidate_set {
    struct candidate items[4 * MAX_SUBSTREAMS];
    size_t count;
    const struct candidate *reference; /* the one with the most agreeing packets */
};

static struct candidate *find_candidate(struct candidate_set *set, uint32_t id)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].estimate.id == id)
            return &set->items[i];
    return NULL;
}

/* Groups the queued data packets by substream, until one substream has `max_packets` of them. Skips
 * substreams that lack context, and packets queued behind a change of context. */
static void group_packets(struct acquire *acquire, struct candidate_set *set)
{
    acquire->examined = 0;
    HELD_FOREACH (held, acquire->queue) {
        acquire->examined++;
        if (held->packet.kind != PACKET_DATA || held->follows_change)
            continue;
        struct candidate *candidate = find_candidate(set, held->packet.substream);
        if (!candidate) {
            const struct substream_entry *entry =
                substream_table_find(acquire->table, held->packet.substream);
            struct description description =
                substream_table_describe(acquire->table, &entry->context);
            if (description.missing)
                continue;
            candidate = &set->items[set->count++];
            candidate->estimate = (struct estimate){.id = entry->id, .description = description};
            candidate->packets =
                memory_new(MIN(entry->n_queued, acquire->max_packets), sizeof(void *));
        }
        candidate->packets[candidate->count++] = &held->packet;
        if (candidate->count == acquire->max_packets)
            return;
    }
}

static void estimate_all(const struct acquire *acquire, struct candidate_set *set)
{
    for (struct candidate *candidate = set->items; candidate < set->items + set->count;
         candidate++) {
        estimate_substream(&candidate->estimate, candidate->packets, candidate->count,
                           &acquire->table->config->input, acquire->counting,
                           &substream_table_find(acquire->table, candidate->estimate.id)->context);
        /* Of 3 or more packets, at least 2 must be in sequence, even if `min_agreeing` is 1. */
        if (candidate->estimate.agreeing < MAX(acquire->min_agreeing, MIN(candidate->count, 3) - 1))
            candidate->estimate.agreeing = 0;
        if (candidate->estimate.agreeing > (set->reference ? set->reference->estimate.agreeing : 0))
            set->reference = candidate;
    }
}

static struct label label_description(const struct description *description)
{
    struct label label = format_label(description->format);
    if (description->interleave > 1)
        text_append(label.text, sizeof(label.text), " x %u", description->interleave);
    text_append(label.text, sizeof(label.text), " at %s%s",
                quantity_label((double)description->rate_hz, "S/s", 9).text,
                description->inverted ? ", inverted" : "");
    return label;
}

/* Rejects, by setting `agreeing` to 0, each candidate that has too few packets or whose description
 * does not match the reference's. In the first segment, a mismatch is an error. */
static int reject_candidates(const struct acquire *acquire, struct candidate_set *set,
                             struct error *err)
{
    const struct estimate *reference = &set->reference->estimate;
    size_t enough = MIN(PERSISTENT_PACKETS, (reference->agreeing + 1) / 2);
    for (struct candidate *candidate = set->items; candidate < set->items + set->count;
         candidate++) {
        const struct description *own = &candidate->estimate.description,
                                 *other = &reference->description;
        if (candidate->estimate.agreeing < enough && !substream_table_is_fixed(acquire->table))
            candidate->estimate.agreeing = 0;
        if (!candidate->estimate.agreeing || description_matches(own, other))
            continue;
        if (acquire->is_first_segment)
            return error_set(
                err,
                "signal %ju is %s but signal %ju is %s; one process takes one rate and format, so "
                "choose with input.signals",
                (uintmax_t)reference->id * other->interleave, label_description(other).text,
                (uintmax_t)candidate->estimate.id * own->interleave, label_description(own).text);
        candidate->estimate.agreeing = 0;
    }
    return 0;
}

/* Returns the bits from the reference's lowest packet to the other substream's. */
static double measure_start(const struct estimate *reference, const struct estimate *other)
{
    const struct seq_state *seq_state = &reference->seq_state;
    double packet_bits = seq_state->nominal_bits;
    if (seq_state->counting.local) {
        struct timestamp from = reference->lowest->timestamp, to = other->lowest->timestamp;
        double bits =
            from.is_utc && to.is_utc ? seq_state_timestamp_distance(seq_state, from, to) : 0;
        return rint(bits / seq_state->stride_bits) * seq_state->stride_bits;
    }
    if (seq_state->has_timestamps && other->seq_state.has_timestamps) {
        /* Round to whole packets if jitter explains the remainder, else to whole samples. */
        double bits = estimate_timestamp_distance(reference, other);
        double packets = rint(bits / packet_bits) * packet_bits;
        double jitter =
            seq_state->jitter_bits + other->seq_state.jitter_bits - seq_state->stride_bits / 2.0;
        return fabs(bits - packets) <= jitter
                   ? packets
                   : rint(bits / seq_state->stride_bits) * seq_state->stride_bits;
    }
    int64_t bits;
    if (!seq_state_count_distance(seq_state, reference->lowest->count, other->lowest->count, &bits))
        return INFINITY;
    /* Unless the protocol says that substreams share a count, assume so only if their counts are
     * within 2 packets. Otherwise the substreams start together. */
    return seq_state->counting.shared || fabs((double)bits) <= 2 * packet_bits ? (double)bits : 0;
}

/* Sets `lag_bits` and each candidate's `start`. A start further than `lag_bits` from the
 * reference's is an error in the first segment, and is replaced by 0 in later ones. */
static int align_candidates(struct acquire *acquire, struct candidate_set *set, struct error *err)
{
    const struct input_config *input = &acquire->table->config->input;
    const struct estimate *reference = &set->reference->estimate;
    double bits_per_s = (double)reference->description.rate_hz * reference->seq_state.stride_bits;
    double packets_bits =
        (double)(input->reorder + 2L * PERSISTENT_PACKETS) * reference->seq_state.nominal_bits;
    double lag_bits = fmax(packets_bits, segment_lag_bits(bits_per_s));
    acquire->lag_bits = (int64_t)lag_bits;

    for (struct candidate *candidate = set->items; candidate < set->items + set->count;
         candidate++) {
        double start =
            candidate->estimate.agreeing ? measure_start(reference, &candidate->estimate) : 0;
        candidate->start = fabs(start) <= lag_bits ? (int64_t)start : 0;
        if (fabs(start) <= lag_bits)
            continue;
        error_describe(err, false, "the clocks of signals %u and %u are %.6g s apart",
                       reference->id, candidate->estimate.id, fabs(start) / bits_per_s);
        if (acquire->is_first_segment) {
            text_append(err->text, sizeof(err->text),
                        "; signals of one process share a clock, so choose with input.signals, or "
                        "raise input.reorder if one is merely delayed");
            return -1;
        }
        log_repeating(LEVEL_WARNING, "%s; they are aligned by arrival, which is only approximate",
                      err->text);
    }
    return 0;
}

static int compare_ids(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Writes the segment's signal ids to `ids`, in output order. Returns their number, or -1. */
static int list_signals(struct substream_table *table, const struct candidate_set *set,
                        uint64_t *ids, struct error *err)
{
    const struct config *config = table->config;
    uint64_t interleave = set->reference->estimate.description.interleave;
    size_t n_substreams = table->n_fixed_substreams ? table->n_fixed_substreams : set->count;
    unsigned count = 0;
    for (; count < table->n_wanted; count++)
        ids[count] = table->wanted[count];
    for (size_t i = 0; i < n_substreams && !table->n_wanted; i++) {
        if (!table->n_fixed_substreams && !set->items[i].estimate.agreeing)
            continue;
        for (uint64_t interleave_index = 0; interleave_index < interleave; interleave_index++) {
            if (count == MAX_SIGNALS)
                return error_set(err, "more than %d signals; choose with input.signals",
                                 MAX_SIGNALS);
            ids[count++] =
                (table->n_fixed_substreams ? i : set->items[i].estimate.id) * interleave +
                interleave_index;
        }
    }
    if (!table->n_wanted)
        qsort(ids, count, sizeof(*ids), compare_ids);

    return config_check_signal_count(config, count, err) < 0 ? -1 : (int)count;
}

static int assign_signals(struct acquire *acquire, struct candidate_set *set, struct error *err)
{
    struct substream_table *table = acquire->table;
    struct segment *segment = acquire->segment;
    uint64_t ids[MAX_SIGNALS], interleave = segment->interleave;
    int count = list_signals(table, set, ids, err);

    for (int i = 0; i < count; i++) {
        uint32_t id = (uint32_t)(ids[i] / interleave);
        unsigned substream = 0;
        while (substream < segment->n_substreams && acquire->substreams[substream].id != id)
            substream++;
        if (substream == MAX_SUBSTREAMS)
            return error_set(err, "more than %d signal ids; choose with input.signals",
                             MAX_SUBSTREAMS);
        if (substream == segment->n_substreams)
            acquire->substreams[segment->n_substreams++] = (struct substream){.id = id};
        acquire->substreams[substream].n_signals++;

        const struct substream_entry *entry = substream_table_find(table, id);
        struct context context = entry ? entry->context : (struct context){0};
        struct description description = substream_table_describe(table, &context);
        substream_table_report_overrides(table, &context);
        segment->signals[segment->n_signals++] = (struct signal_info){
            .id = ids[i],
            .substream = substream,
            .interleave_index = (unsigned)(ids[i] % interleave),
            .frequency_hz = config_per_signal(&table->config->input.frequency, (unsigned)i,
                                              description.frequency_hz),
            .reference_db = description.reference_db,
        };
    }
    return count < 0 ? -1 : 0;
}

/* If samples straddle packets, the lowest packet may start inside one. Returns the bits to skip to
 * the next whole sample that starts on a byte, which the sender's count determines. */
static int64_t bits_to_whole_sample(const struct estimate *estimate,
                                    const struct input_config *input)
{
    const struct seq_state *seq_state = &estimate->seq_state;
    uint64_t step = seq_state->stride_bits * (uint64_t)input->interleave_run;
    if (!seq_state->counting.shared || seq_state->nominal_bits % step == 0)
        return 0;
    if (!seq_state->counting.splits_samples)
        log_repeating(
            LEVEL_WARNING,
            "payloads of %u bytes do not hold a whole number of samples; unless the sender "
            "splits samples between packets, input.header.bytes or input.format is wrong",
            seq_state->nominal_bits / 8);
    while (step % 8)
        step *= 2;
    uint64_t offset =
        estimate->lowest->count % step * ((uint64_t)seq_state_tick_bits(seq_state) % step) % step;
    return (int64_t)((step - offset) % step);
}

/* Chooses position 0 and sets the segment's start time. Returns position 0 in bits from the
 * reference's lowest packet, like a candidate's `start`. */
static int64_t choose_origin(const struct acquire *acquire, const struct candidate_set *set)
{
    const struct input_config *input = &acquire->table->config->input;
    const struct candidate *earliest = NULL;
    int64_t arrival_ns = INT64_MAX;
    for (const struct candidate *candidate = set->items; candidate < set->items + set->count;
         candidate++) {
        if (!candidate->estimate.agreeing ||
            (acquire->has_new_substream && candidate->estimate.id == acquire->new_substream))
            continue;
        arrival_ns = MIN(arrival_ns, candidate->estimate.arrival_ns);
        if (!earliest || candidate->start < earliest->start)
            earliest = candidate;
    }
    if (!earliest) {
        earliest = set->reference;
        arrival_ns = earliest->estimate.arrival_ns;
    }
    struct start_time_inputs inputs = {
        .is_first_segment = acquire->is_first_segment,
        .is_live = acquire->is_live,
        .has_arrival_times = acquire->has_arrival_times,
        .earliest = &earliest->estimate,
        .skipped_bits = bits_to_whole_sample(&earliest->estimate, input),
        .arrival_ns = arrival_ns,
    };
    start_time_choose(acquire->segment, input, &inputs);
    return earliest->start + inputs.skipped_bits;
}

static void open_substreams(struct acquire *acquire, struct candidate_set *set, int64_t origin)
{
    struct segment *segment = acquire->segment;
    int64_t widest_bits = 0;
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
        }
        substream_open(substream, acquire->table->config->input.reorder);
        widest_bits = MAX(widest_bits, substream->window_bits);
    }
    acquire->lag_bits =
        segment->n_substreams > 1 ? MAX(acquire->lag_bits, widest_bits) : widest_bits;
    segment->reach_bits = acquire->lag_bits + 8L * MAX_DATAGRAM;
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
    segment->inverted = set->reference->estimate.description.inverted;
    segment->n_substreams = segment->n_signals = 0;
    if (segment->interleave > MAX_SIGNALS)
        return error_set(err, "%u channels share a payload, and the most is %d",
                         segment->interleave, MAX_SIGNALS);
    if (reject_candidates(acquire, set, err) < 0 || align_candidates(acquire, set, err) < 0 ||
        assign_signals(acquire, set, err) < 0) {
        segment->n_substreams = 0;
        return -1;
    }
    substream_table_fix_signals(acquire->table, segment);
    open_substreams(acquire, set, choose_origin(acquire, set));
    return 1;
}

int acquire_resolve(struct acquire *acquire, struct error *err)
{
    struct candidate_set *set = memory_new(1, sizeof(*set));
    int rc = resolve(acquire, set, err);
    for (size_t i = 0; i < set->count; i++)
        free(set->items[i].packets);
    free(set);
    return rc;
}
