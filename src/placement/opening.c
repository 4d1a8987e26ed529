#include "placement/opening.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "placement/start_time.h"

#include <inttypes.h>
#include <stdlib.h>

struct candidate {
    struct study study;
    const struct packet **packets;
    size_t count;
    int64_t start; /* of its lowest packet, from that of the reference lane */
};

struct field {
    struct candidate lanes[4 * MAX_LANES];
    size_t count;
    const struct candidate *reference; /* the lane with most to show */
};

static struct candidate *find_candidate(struct field *field, uint32_t id)
{
    for (size_t i = 0; i < field->count; i++)
        if (field->lanes[i].study.id == id)
            return &field->lanes[i];
    return NULL;
}

/* Sorts the packets into lanes, until one that can be described has `length` of them. */
static void gather(struct opening *opening, struct field *field)
{
    opening->examined = 0;
    HELD_FOREACH (held, opening->waiting) {
        opening->examined++;
        if (held->packet.kind != PACKET_DATA || held->is_retuned)
            continue;
        struct candidate *lane = find_candidate(field, held->packet.lane);
        if (!lane) {
            const struct roster_entry *entry = roster_find(opening->roster, held->packet.lane);
            struct description description = roster_describe(opening->roster, &entry->context);
            if (description.missing)
                continue;
            lane = &field->lanes[field->count++];
            lane->study = (struct study){.id = entry->id, .description = description};
            lane->packets = memory_new(MIN(entry->waiting, opening->length), sizeof(void *));
        }
        lane->packets[lane->count++] = &held->packet;
        if (lane->count == opening->length)
            return;
    }
}

static void study_all(const struct opening *opening, struct field *field)
{
    for (struct candidate *lane = field->lanes; lane < field->lanes + field->count; lane++) {
        study_lane(&lane->study, lane->packets, lane->count, &opening->roster->config->input,
                   opening->counting, &roster_find(opening->roster, lane->study.id)->context);
        /* One packet among many that disagree is no lane, however little is asked. */
        if (lane->study.agreeing < MAX(opening->least_agreeing, MIN(lane->count, 3) - 1))
            lane->study.agreeing = 0;
        if (lane->study.agreeing > (field->reference ? field->reference->study.agreeing : 0))
            field->reference = lane;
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
static int weed(const struct opening *opening, struct field *field, struct error *err)
{
    const struct study *reference = &field->reference->study;
    size_t enough = MIN(PERSISTENT_PACKETS, (reference->agreeing + 1) / 2);
    for (struct candidate *lane = field->lanes; lane < field->lanes + field->count; lane++) {
        const struct description *own = &lane->study.description, *other = &reference->description;
        if (lane->study.agreeing < enough && !roster_is_fixed(opening->roster))
            lane->study.agreeing = 0;
        if (!lane->study.agreeing || description_matches(own, other))
            continue;
        if (opening->is_first_segment)
            return error_set(
                err,
                "signal %ju is %s but signal %ju is %s; one process takes one rate and format, so "
                "choose with input.signals",
                (uintmax_t)reference->id * other->interleave, label_description(other).text,
                (uintmax_t)lane->study.id * own->interleave, label_description(own).text);
        lane->study.agreeing = 0;
    }
    return 0;
}

/* Bits from the reference lane's lowest packet to this lane's. */
static double measure_start(const struct study *reference, const struct study *lane)
{
    const struct track *track = &reference->track;
    double usual = track->usual_bits;
    if (track->counting.local) {
        struct stamp from = reference->lowest->stamp, to = lane->lowest->stamp;
        double bits = from.is_utc && to.is_utc ? track_stamp_distance(track, from, to) : 0;
        return rint(bits / track->instant_bits) * track->instant_bits;
    }
    if (track->is_stamped && lane->track.is_stamped) {
        double bits = study_stamp_distance(reference, lane);
        double packets = rint(bits / usual) * usual;
        double jitter = track->jitter_bits + lane->track.jitter_bits - track->instant_bits / 2.0;
        return fabs(bits - packets) <= jitter
                   ? packets
                   : rint(bits / track->instant_bits) * track->instant_bits;
    }
    int64_t bits;
    if (!track_count_distance(track, reference->lowest->count, lane->lowest->count, &bits))
        return INFINITY;
    /* Counts of different lanes need not be related, but if they nearly agree, they are. */
    return track->counting.shared || fabs((double)bits) <= 2 * usual ? (double)bits : 0;
}

static int align(struct opening *opening, struct field *field, struct error *err)
{
    const struct input_config *input = &opening->roster->config->input;
    const struct study *reference = &field->reference->study;
    double bits_per_s = (double)reference->description.rate_hz * reference->track.instant_bits;
    double packets_bits =
        (double)(input->reorder + 2L * PERSISTENT_PACKETS) * reference->track.usual_bits;
    double lag_bits = fmax(packets_bits, segment_lag_bits(bits_per_s));
    opening->lag_bits = (int64_t)lag_bits;

    for (struct candidate *lane = field->lanes; lane < field->lanes + field->count; lane++) {
        double start = lane->study.agreeing ? measure_start(reference, &lane->study) : 0;
        lane->start = fabs(start) <= lag_bits ? (int64_t)start : 0;
        if (fabs(start) <= lag_bits)
            continue;
        error_describe(err, false, "the clocks of signals %u and %u are %.6g s apart",
                       reference->id, lane->study.id, fabs(start) / bits_per_s);
        if (opening->is_first_segment) {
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
static int list_signals(struct roster *roster, const struct field *field, uint64_t *ids,
                        struct error *err)
{
    const struct config *config = roster->config;
    uint64_t interleave = field->reference->study.description.interleave;
    size_t n_lanes = roster->n_fixed_lanes ? roster->n_fixed_lanes : field->count;
    unsigned count = 0;
    for (; count < roster->n_wanted; count++)
        ids[count] = roster->wanted[count];
    for (size_t i = 0; i < n_lanes && !roster->n_wanted; i++) {
        if (!roster->n_fixed_lanes && !field->lanes[i].study.agreeing)
            continue;
        for (uint64_t turn = 0; turn < interleave; turn++) {
            if (count == MAX_SIGNALS)
                return error_set(err, "more than %d signals; choose with input.signals",
                                 MAX_SIGNALS);
            ids[count++] =
                (roster->n_fixed_lanes ? i : field->lanes[i].study.id) * interleave + turn;
        }
    }
    if (!roster->n_wanted)
        qsort(ids, count, sizeof(*ids), compare_ids);

    return config_check_signal_count(config, count, err) < 0 ? -1 : (int)count;
}

static int assign_signals(struct opening *opening, struct field *field, struct error *err)
{
    struct roster *roster = opening->roster;
    struct segment *segment = opening->segment;
    uint64_t ids[MAX_SIGNALS], interleave = segment->interleave;
    int count = list_signals(roster, field, ids, err);

    for (int i = 0; i < count; i++) {
        uint32_t id = (uint32_t)(ids[i] / interleave);
        unsigned lane = 0;
        while (lane < segment->n_lanes && opening->lanes[lane].id != id)
            lane++;
        if (lane == MAX_LANES)
            return error_set(err, "more than %d signal ids; choose with input.signals", MAX_LANES);
        if (lane == segment->n_lanes)
            opening->lanes[segment->n_lanes++] = (struct lane){.id = id};
        opening->lanes[lane].n_signals++;

        const struct roster_entry *entry = roster_find(roster, id);
        struct context context = entry ? entry->context : (struct context){0};
        struct description description = roster_describe(roster, &context);
        roster_report_overrides(roster, &context);
        segment->signals[segment->n_signals++] = (struct signal_info){
            .id = ids[i],
            .lane = lane,
            .turn = (unsigned)(ids[i] % interleave),
            .frequency_hz = config_per_signal(&roster->config->input.frequency, (unsigned)i,
                                              description.frequency_hz),
            .reference_db = description.reference_db,
        };
    }
    return count < 0 ? -1 : 0;
}

/* Where samples straddle packets, the sender's count tells where a whole one next begins. */
static int64_t bits_to_whole_sample(const struct study *study, const struct input_config *input)
{
    const struct track *track = &study->track;
    uint64_t step = track->instant_bits * (uint64_t)input->interleave_run;
    if (!track->counting.shared || track->usual_bits % step == 0)
        return 0;
    if (!track->counting.straddles)
        log_repeating(
            LEVEL_WARNING,
            "payloads of %u bytes do not hold a whole number of samples; unless the sender "
            "splits samples between packets, input.header.bytes or input.format is wrong",
            track->usual_bits / 8);
    while (step % 8)
        step *= 2;
    uint64_t into = study->lowest->count % step * ((uint64_t)track_tick_bits(track) % step) % step;
    return (int64_t)((step - into) % step);
}

/* Chooses position 0 and its time, and returns it as an offset like a candidate's `start`. */
static int64_t choose_origin(const struct opening *opening, const struct field *field)
{
    const struct input_config *input = &opening->roster->config->input;
    const struct candidate *earliest = NULL;
    int64_t arrival_ns = INT64_MAX;
    for (const struct candidate *lane = field->lanes; lane < field->lanes + field->count; lane++) {
        if (!lane->study.agreeing || (opening->has_newcomer && lane->study.id == opening->newcomer))
            continue;
        arrival_ns = MIN(arrival_ns, lane->study.arrival_ns);
        if (!earliest || lane->start < earliest->start)
            earliest = lane;
    }
    if (!earliest) {
        earliest = field->reference;
        arrival_ns = earliest->study.arrival_ns;
    }
    struct time_evidence evidence = {
        .is_first_segment = opening->is_first_segment,
        .is_live = opening->is_live,
        .has_arrivals = opening->has_arrivals,
        .earliest = &earliest->study,
        .skipped_bits = bits_to_whole_sample(&earliest->study, input),
        .arrival_ns = arrival_ns,
    };
    start_time_choose(opening->segment, input, &evidence);
    return earliest->start + evidence.skipped_bits;
}

static void open_lanes(struct opening *opening, struct field *field, int64_t origin)
{
    struct segment *segment = opening->segment;
    int64_t widest_bits = 0;
    for (struct lane *lane = opening->lanes; lane < opening->lanes + segment->n_lanes; lane++) {
        const struct candidate *candidate = find_candidate(field, lane->id);
        lane->is_tracked = candidate && candidate->study.agreeing;
        if (lane->is_tracked) {
            const struct study *study = &candidate->study;
            struct track *track = &lane->track;
            *track = study->track;
            track->first_stamp = study->lowest->stamp;
            track->first_position = candidate->start - origin;
            track->position = track->stamp_position =
                track->first_position - study->lowest_position;
        }
        lane_open(lane, opening->roster->config->input.reorder);
        widest_bits = MAX(widest_bits, lane->window_bits);
    }
    opening->lag_bits = segment->n_lanes > 1 ? MAX(opening->lag_bits, widest_bits) : widest_bits;
    segment->reach_bits = opening->lag_bits + 8L * MAX_DATAGRAM;
}

static int resolve(struct opening *opening, struct field *field, struct error *err)
{
    gather(opening, field);
    study_all(opening, field);
    if (!field->reference)
        return 0;

    struct segment *segment = opening->segment;
    segment->format = field->reference->study.description.format;
    segment->rate_hz = field->reference->study.description.rate_hz;
    segment->interleave = field->reference->study.description.interleave;
    segment->inverted = field->reference->study.description.inverted;
    segment->n_lanes = segment->n_signals = 0;
    if (segment->interleave > MAX_SIGNALS)
        return error_set(err, "%u channels share a payload, and the most is %d",
                         segment->interleave, MAX_SIGNALS);
    if (weed(opening, field, err) < 0 || align(opening, field, err) < 0 ||
        assign_signals(opening, field, err) < 0) {
        segment->n_lanes = 0;
        return -1;
    }
    roster_hold_signals(opening->roster, segment);
    open_lanes(opening, field, choose_origin(opening, field));
    return 1;
}

int opening_resolve(struct opening *opening, struct error *err)
{
    struct field *field = memory_new(1, sizeof(*field));
    int rc = resolve(opening, field, err);
    for (size_t i = 0; i < field->count; i++)
        free(field->lanes[i].packets);
    free(field);
    return rc;
}
