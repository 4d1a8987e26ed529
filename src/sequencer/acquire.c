#include "sequencer/acquire.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "sequencer/start_time.h"

#include <inttypes.h>
#include <stdlib.h>

struct candidate {
    struct estimate estimate;
    const struct packet **packets;
    size_t count;
    int64_t start; /* of its lowest packet, from that of the reference lane */
};

struct field {
    struct candidate substreams[4 * MAX_SUBSTREAMS];
    size_t count;
    const struct candidate *reference; /* the lane with most to show */
};

static struct candidate *find_candidate(struct field *field, uint32_t id)
{
    for (size_t i = 0; i < field->count; i++)
        if (field->substreams[i].estimate.id == id)
            return &field->substreams[i];
    return NULL;
}

/* Sorts the packets into lanes, until one that can be described has `length` of them. */
static void gather(struct acquire *acquire, struct field *field)
{
    acquire->examined = 0;
    HELD_FOREACH (held, acquire->acquire_queue) {
        acquire->examined++;
        if (held->packet.kind != PACKET_DATA || held->is_retuned)
            continue;
        struct candidate *substream = find_candidate(field, held->packet.substream);
        if (!substream) {
            const struct substream_entry *entry =
                substream_table_find(acquire->table, held->packet.substream);
            struct description description =
                substream_table_describe(acquire->table, &entry->context);
            if (description.missing)
                continue;
            substream = &field->substreams[field->count++];
            substream->estimate = (struct estimate){.id = entry->id, .description = description};
            substream->packets =
                memory_new(MIN(entry->acquire_queue, acquire->length), sizeof(void *));
        }
        substream->packets[substream->count++] = &held->packet;
        if (substream->count == acquire->length)
            return;
    }
}

static void estimate_all(const struct acquire *acquire, struct field *field)
{
    for (struct candidate *substream = field->substreams;
         substream < field->substreams + field->count; substream++) {
        estimate_substream(&substream->estimate, substream->packets, substream->count,
                           &acquire->table->config->input, acquire->counting,
                           &substream_table_find(acquire->table, substream->estimate.id)->context);
        /* One packet among many that disagree is no lane, however little is asked. */
        if (substream->estimate.agreeing < MAX(acquire->min_agreeing, MIN(substream->count, 3) - 1))
            substream->estimate.agreeing = 0;
        if (substream->estimate.agreeing >
            (field->reference ? field->reference->estimate.agreeing : 0))
            field->reference = substream;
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

/* Lanes that take no part are left with no agreeing packets. */
static int weed(const struct acquire *acquire, struct field *field, struct error *err)
{
    const struct estimate *reference = &field->reference->estimate;
    size_t enough = MIN(PERSISTENT_PACKETS, (reference->agreeing + 1) / 2);
    for (struct candidate *substream = field->substreams;
         substream < field->substreams + field->count; substream++) {
        const struct description *own = &substream->estimate.description,
                                 *other = &reference->description;
        if (substream->estimate.agreeing < enough && !substream_table_is_fixed(acquire->table))
            substream->estimate.agreeing = 0;
        if (!substream->estimate.agreeing || description_matches(own, other))
            continue;
        if (acquire->is_first_segment)
            return error_set(
                err,
                "signal %ju is %s but signal %ju is %s; one process takes one rate and format, so "
                "choose with input.signals",
                (uintmax_t)reference->id * other->interleave, label_description(other).text,
                (uintmax_t)substream->estimate.id * own->interleave, label_description(own).text);
        substream->estimate.agreeing = 0;
    }
    return 0;
}

/* Bits from the reference lane's lowest packet to this lane's. */
static double measure_start(const struct estimate *reference, const struct estimate *substream)
{
    const struct seq_state *seq_state = &reference->seq_state;
    double usual = seq_state->nominal_bits;
    if (seq_state->counting.local) {
        struct timestamp from = reference->lowest->timestamp, to = substream->lowest->timestamp;
        double bits =
            from.is_utc && to.is_utc ? seq_state_timestamp_distance(seq_state, from, to) : 0;
        return rint(bits / seq_state->instant_bits) * seq_state->instant_bits;
    }
    if (seq_state->is_timestamped && substream->seq_state.is_timestamped) {
        double bits = estimate_timestamp_distance(reference, substream);
        double packets = rint(bits / usual) * usual;
        double jitter = seq_state->jitter_bits + substream->seq_state.jitter_bits -
                        seq_state->instant_bits / 2.0;
        return fabs(bits - packets) <= jitter
                   ? packets
                   : rint(bits / seq_state->instant_bits) * seq_state->instant_bits;
    }
    int64_t bits;
    if (!seq_state_count_distance(seq_state, reference->lowest->count, substream->lowest->count,
                                  &bits))
        return INFINITY;
    /* Counts of different lanes need not be related, but if they nearly agree, they are. */
    return seq_state->counting.shared || fabs((double)bits) <= 2 * usual ? (double)bits : 0;
}

static int align(struct acquire *acquire, struct field *field, struct error *err)
{
    const struct input_config *input = &acquire->table->config->input;
    const struct estimate *reference = &field->reference->estimate;
    double bits_per_s = (double)reference->description.rate_hz * reference->seq_state.instant_bits;
    double packets_bits =
        (double)(input->reorder + 2L * PERSISTENT_PACKETS) * reference->seq_state.nominal_bits;
    double lag_bits = fmax(packets_bits, segment_lag_bits(bits_per_s));
    acquire->lag_bits = (int64_t)lag_bits;

    for (struct candidate *substream = field->substreams;
         substream < field->substreams + field->count; substream++) {
        double start =
            substream->estimate.agreeing ? measure_start(reference, &substream->estimate) : 0;
        substream->start = fabs(start) <= lag_bits ? (int64_t)start : 0;
        if (fabs(start) <= lag_bits)
            continue;
        error_describe(err, false, "the clocks of signals %u and %u are %.6g s apart",
                       reference->id, substream->estimate.id, fabs(start) / bits_per_s);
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

/* Returns how many signal ids it wrote, in output order. */
static int list_signals(struct table *table, const struct field *field, uint64_t *ids,
                        struct error *err)
{
    const struct config *config = table->config;
    uint64_t interleave = field->reference->estimate.description.interleave;
    size_t n_substreams = table->n_fixed_substreams ? table->n_fixed_substreams : field->count;
    unsigned count = 0;
    for (; count < table->n_wanted; count++)
        ids[count] = table->wanted[count];
    for (size_t i = 0; i < n_substreams && !table->n_wanted; i++) {
        if (!table->n_fixed_substreams && !field->substreams[i].estimate.agreeing)
            continue;
        for (uint64_t interleave_index = 0; interleave_index < interleave; interleave_index++) {
            if (count == MAX_SIGNALS)
                return error_set(err, "more than %d signals; choose with input.signals",
                                 MAX_SIGNALS);
            ids[count++] =
                (table->n_fixed_substreams ? i : field->substreams[i].estimate.id) * interleave +
                interleave_index;
        }
    }
    if (!table->n_wanted)
        qsort(ids, count, sizeof(*ids), compare_ids);

    return config_check_signal_count(config, count, err) < 0 ? -1 : (int)count;
}

static int assign_signals(struct acquire *acquire, struct field *field, struct error *err)
{
    struct table *table = acquire->table;
    struct segment *segment = acquire->segment;
    uint64_t ids[MAX_SIGNALS], interleave = segment->interleave;
    int count = list_signals(table, field, ids, err);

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

/* Where samples straddle packets, the sender's count tells where a whole one next begins. */
static int64_t bits_to_whole_sample(const struct estimate *estimate,
                                    const struct input_config *input)
{
    const struct seq_state *seq_state = &estimate->seq_state;
    uint64_t step = seq_state->instant_bits * (uint64_t)input->interleave_run;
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
    uint64_t into =
        estimate->lowest->count % step * ((uint64_t)seq_state_tick_bits(seq_state) % step) % step;
    return (int64_t)((step - into) % step);
}

/* Chooses position 0 and its time, and returns it as an offset like a candidate's `start`. */
static int64_t choose_origin(const struct acquire *acquire, const struct field *field)
{
    const struct input_config *input = &acquire->table->config->input;
    const struct candidate *earliest = NULL;
    int64_t arrival_ns = INT64_MAX;
    for (const struct candidate *substream = field->substreams;
         substream < field->substreams + field->count; substream++) {
        if (!substream->estimate.agreeing ||
            (acquire->has_new_substream && substream->estimate.id == acquire->new_substream))
            continue;
        arrival_ns = MIN(arrival_ns, substream->estimate.arrival_ns);
        if (!earliest || substream->start < earliest->start)
            earliest = substream;
    }
    if (!earliest) {
        earliest = field->reference;
        arrival_ns = earliest->estimate.arrival_ns;
    }
    struct time_evidence evidence = {
        .is_first_segment = acquire->is_first_segment,
        .is_live = acquire->is_live,
        .has_arrivals = acquire->has_arrivals,
        .earliest = &earliest->estimate,
        .skipped_bits = bits_to_whole_sample(&earliest->estimate, input),
        .arrival_ns = arrival_ns,
    };
    start_time_choose(acquire->segment, input, &evidence);
    return earliest->start + evidence.skipped_bits;
}

static void open_substreams(struct acquire *acquire, struct field *field, int64_t origin)
{
    struct segment *segment = acquire->segment;
    int64_t widest_bits = 0;
    for (struct substream *substream = acquire->substreams;
         substream < acquire->substreams + segment->n_substreams; substream++) {
        const struct candidate *candidate = find_candidate(field, substream->id);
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

static int resolve(struct acquire *acquire, struct field *field, struct error *err)
{
    gather(acquire, field);
    estimate_all(acquire, field);
    if (!field->reference)
        return 0;

    struct segment *segment = acquire->segment;
    segment->format = field->reference->estimate.description.format;
    segment->rate_hz = field->reference->estimate.description.rate_hz;
    segment->interleave = field->reference->estimate.description.interleave;
    segment->inverted = field->reference->estimate.description.inverted;
    segment->n_substreams = segment->n_signals = 0;
    if (segment->interleave > MAX_SIGNALS)
        return error_set(err, "%u channels share a payload, and the most is %d",
                         segment->interleave, MAX_SIGNALS);
    if (weed(acquire, field, err) < 0 || align(acquire, field, err) < 0 ||
        assign_signals(acquire, field, err) < 0) {
        segment->n_substreams = 0;
        return -1;
    }
    substream_table_fix_signals(acquire->table, segment);
    open_substreams(acquire, field, choose_origin(acquire, field));
    return 1;
}

int acquire_resolve(struct acquire *acquire, struct error *err)
{
    struct field *field = memory_new(1, sizeof(*field));
    int rc = resolve(acquire, field, err);
    for (size_t i = 0; i < field->count; i++)
        free(field->substreams[i].packets);
    free(field);
    return rc;
}
