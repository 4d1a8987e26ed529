#include "detect/tracker.h"

#include <stdlib.h>

#include "detect/match.h"

/* The profiles of all open events may hold this many bins, or four rows' worth if that is more. */
static const size_t max_profile_bins = 1 << 22;

bool tracker_setup_init(struct tracker_setup *setup, const struct row_desc *row_desc,
                        struct event_callbacks callbacks)
{
    const struct detect_config *detect = &row_desc->config->detect;
    int64_t step = row_desc_step(row_desc);
    *setup = (struct tracker_setup){
        row_desc,
        callbacks,
        noise_of_rows(row_desc),
        {step,
         config_is_set(row_desc->config, &detect->hang)
             ? (int64_t)fminl(roundl(detect->hang * row_desc->segment.rate_hz), 0x1p60L)
             : step,
         row_desc->output->fft.size / 2 - row_desc->first_bin,
         row_desc->segment.format.is_complex && !row_desc->layout.channels},
    };
    setup->is_hang_in_time =
        row_desc->segment.has_record_times && config_is_set(row_desc->config, &detect->hang);
    return patches_init(&setup->patches, row_desc->layout.bins, &setup->noise);
}

void tracker_setup_free(struct tracker_setup *setup)
{
    patches_free(&setup->patches);
    track_list_free(&setup->scratch);
}

bool tracker_init(struct tracker *tracker, struct tracker_setup *setup, unsigned signal)
{
    *tracker = (struct tracker){setup, signal, .lacks_floor = true};
    tracker->is_unseen = calloc(setup->row_desc->layout.channels + 1, sizeof(bool));
    return tracker->is_unseen &&
           floor_init(&tracker->floor, setup->row_desc, signal, &setup->noise);
}

void tracker_free(struct tracker *tracker)
{
    floor_free(&tracker->floor);
    free(tracker->is_unseen);
    track_list_free(&tracker->tracks);
}

static const float *values_of(const struct tracker *tracker, const uint8_t *row,
                              enum product product)
{
    const struct row_layout *layout = &tracker->setup->row_desc->layout;
    return row_values(layout, row, product) + (size_t)tracker->signal * layout->bins;
}

static const float *compared_values(const struct tracker *tracker, const uint8_t *row)
{
    return values_of(tracker, row, tracker->setup->noise.is_of_max ? PRODUCT_MAX : PRODUCT_POWER);
}

/* Returns the largest value, or NaN. Floats that are not negative are ordered as their bits are. */
static float find_largest(const float *values, size_t count)
{
    union {
        float value;
        uint32_t bits;
    } one, largest = {0};
    for (size_t i = 0; i < count; i++) {
        one.value = values[i];
        largest.bits = MAX(largest.bits, one.bits);
    }
    return largest.value;
}

/* Returns the share of its frames that the row has, which is 0 if a value overflowed. */
static float measure_share(const struct tracker *tracker, const uint8_t *row, float *largest)
{
    const struct row_desc *row_desc = tracker->setup->row_desc;
    *largest = find_largest(compared_values(tracker, row), row_desc->layout.bins);
    return isfinite(*largest) ? (float)(row_frames(&row_desc->layout, row)[tracker->signal] /
                                        (double)row_desc->average)
                              : 0;
}

/* Returns the row's power over that of a sine at full scale. */
static float measure_drive(const struct tracker *tracker, const uint8_t *row)
{
    const float *power = values_of(tracker, row, PRODUCT_POWER);
    float sums[8] = {0}, sum = 0;
    size_t bins = tracker->floor.bins / COUNT_OF(sums) * COUNT_OF(sums);
    /* Several sums let the compiler use vectors. */
    for (size_t bin = 0; bin < bins; bin += COUNT_OF(sums))
        for (size_t i = 0; i < COUNT_OF(sums); i++)
            sums[i] += power[bin + i];
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        sum += sums[i] + (bins + i < tracker->floor.bins ? power[bins + i] : 0);
    return sum / tracker->floor.full_scale;
}

void tracker_begin(struct tracker *tracker, const uint8_t *rows, size_t n_rows)
{
    const struct row_layout *layout = &tracker->setup->row_desc->layout;
    float shares[MAX_FIRST_ROWS], best = 0, least = 1, largest;
    bool is_clipped[MAX_FIRST_ROWS];
    size_t n_clean = 0;
    for (size_t i = 0; i < n_rows; i++) {
        shares[i] = measure_share(tracker, rows + i * layout->bytes, &largest);
        is_clipped[i] = measure_drive(tracker, rows + i * layout->bytes) > clipped_drive;
        best = MAX(best, shares[i]);
    }
    for (size_t i = 0; i < n_rows; i++)
        n_clean += 2 * shares[i] >= best && !is_clipped[i];
    struct first_rows first = {.bins = layout->bins};
    for (size_t i = 0; i < n_rows && best > 0; i++) {
        if (2 * shares[i] >= best && !(is_clipped[i] && n_clean)) {
            first.values[first.count++] = compared_values(tracker, rows + i * layout->bytes);
            least = MIN(least, shares[i]);
        }
    }
    first.shape = fmax(1, tracker->setup->noise.shape * least);
    if (first.count)
        floor_begin(&tracker->floor, &first);
    tracker->lacks_floor = !first.count;
}

static double measure_duration_s(const struct tracker *tracker, struct moment start,
                                 struct moment end)
{
    const struct segment *segment = &tracker->setup->row_desc->segment;
    return segment->has_record_times && end.time_ns > start.time_ns
               ? (double)(end.time_ns - start.time_ns) / 1e9
               : (double)((end.sample - start.sample) / segment->rate_hz);
}

static bool has_lasted(const struct tracker *tracker, struct moment start, struct moment end,
                       long double seconds)
{
    return measure_duration_s(tracker, start, end) * (1 + 1e-9) >= seconds;
}

static bool is_reported(const struct tracker *tracker, const struct track *track)
{
    return track->n_rows && has_lasted(tracker, track->start, track->end,
                                       tracker->setup->row_desc->config->detect.min_duration);
}

/* Whether it would be an event if it ended now, as far as that is quickly told. */
static bool is_open(const struct tracker *tracker, const struct track *track)
{
    return !track_is_mostly_shadowed(track) && is_reported(tracker, track);
}

static struct event describe(const struct tracker *tracker, const struct track *track)
{
    const struct row_desc *row_desc = tracker->setup->row_desc;
    double first_hz = row_desc_first_frequency_hz(row_desc, tracker->signal),
           width_hz = row_desc_bin_width_hz(row_desc);
    return (struct event){
        .signal = row_desc->segment.signals[tracker->signal].id,
        .segment = row_desc->segment.number,
        .sample = track->start.sample,
        .samples = track->end.sample - track->start.sample,
        .time_ns = track->start.time_ns,
        .duration_s = measure_duration_s(tracker, track->start, track->end),
        .low_hz = first_hz + (track->hot.first - 0.5) * width_hz,
        .high_hz = first_hz + (track->hot.end - 0.5) * width_hz,
        .peak_hz = first_hz + track->peak_bin * width_hz,
        .peak_db = 10 * log10((double)track->peak),
        .snr_db = 10 * log10((double)track->peak / track->noise),
        .power_db = NAN,
        .occupied_hz = NAN,
    };
}

static void report(const struct tracker *tracker, const struct track *track, bool is_cut)
{
    const struct tracker_setup *setup = tracker->setup;
    if (is_reported(tracker, track)) {
        struct event event = describe(tracker, track);
        struct band_measures measures = profile_measure(
            &track->profile, &tracker->floor, track->hot, track->end.row - track->start.row);
        event.power_db = 10 * log10(row_desc_band_power(setup->row_desc, measures.sum));
        event.occupied_hz = measures.occupied_bins * row_desc_bin_width_hz(setup->row_desc);
        event.is_cut = is_cut;
        setup->callbacks.end(setup->callbacks.user, &event);
    }
}

/* Whether more than detect.hang lies between the two. */
static bool is_long_pause(const struct tracker *tracker, struct moment from, struct moment to)
{
    const struct tracker_setup *setup = tracker->setup;
    return setup->is_hang_in_time ? (long double)to.time_ns - from.time_ns >
                                        setup->row_desc->config->detect.hang * 1e9L + 2
                                  : to.sample - from.sample > setup->rules.hang_samples;
}

static void remove_gone(struct track_list *tracks)
{
    size_t kept = 0;
    for (size_t i = 0; i < tracks->count; i++)
        if (!tracks->items[i].is_gone)
            tracks->items[kept++] = tracks->items[i];
    tracks->count = kept;
}

/* Why tracks may end at one moment. */
struct deadline {
    struct moment next;          /* the soonest that they could go on */
    bool is_final;               /* there are no more rows */
    int64_t cut_sample;          /* a track that reaches this was still there */
    size_t max_bins;             /* that a track's profile may have */
    const struct track_row *row; /* the latest, or NULL */
};

static bool is_overlong(const struct tracker *tracker, const struct track *track)
{
    return has_lasted(tracker, track->start, track->seen_end,
                      tracker->setup->row_desc->config->detect.max_duration);
}

static bool is_due(const struct tracker *tracker, const struct track *track,
                   const struct deadline *deadline)
{
    return deadline->is_final || !track->n_rows ||
           is_long_pause(tracker, track->seen_end, deadline->next) ||
           track->profile.bins.end - track->profile.bins.first > deadline->max_bins ||
           is_overlong(tracker, track);
}

static void make_floor_of(struct tracker *tracker, const struct track *track, const float *values)
{
    struct floor *floor = &tracker->floor;
    for (uint32_t bin = track->profile.bins.first; bin < track->profile.bins.end; bin++) {
        double mean = floor->noise->mean *
                      profile_mean(&track->profile, floor, bin, track->end.row - track->start.row);
        floor_raise(floor, bin, (float)fmax(mean, floor->is_hot[bin] ? values[bin] : 0));
    }
}

static void join_sidelobes(struct tracker *tracker, const struct deadline *deadline)
{
    struct track_list *tracks = &tracker->tracks;
    struct track *strongest = tracks->items, *end = tracks->items + tracks->count;
    for (struct track *track = tracks->items; track < end; track++)
        strongest = track->peak > strongest->peak ? track : strongest;
    for (struct track *track = tracks->items; track < end; track++) {
        struct track *parent = track->n_rows
                                   ? sidelobes_find_parent(tracks, track, strongest,
                                                           &tracker->floor, &tracker->setup->rules)
                                   : NULL;
        if (parent &&
            (is_due(tracker, track, deadline) ||
             (is_due(tracker, parent, deadline) && (track->end.sample <= parent->end.sample ||
                                                    track->end.sample < deadline->next.sample)))) {
            /* The event would otherwise span the whole band. */
            if (sidelobes_wraps_from(track, parent, &tracker->floor, &tracker->setup->rules))
                track->hot = parent->hot;
            track_absorb(parent, track);
        }
        strongest = strongest->is_gone ? strongest->successor : strongest;
    }
}

/* Ends the tracks that are due, once their sidelobes have joined them. */
static void end_due_tracks(struct tracker *tracker, const struct deadline *deadline)
{
    struct track_list *tracks = &tracker->tracks;
    size_t first = 0;
    while (first < tracks->count && !is_due(tracker, &tracks->items[first], deadline))
        first++;
    if (first == tracks->count)
        return;
    join_sidelobes(tracker, deadline);
    for (struct track *track = tracks->items; track < tracks->items + tracks->count; track++) {
        if (track->is_gone || !is_due(tracker, track, deadline))
            continue;
        bool is_paused = is_long_pause(tracker, track->seen_end, deadline->next);
        report(tracker, track,
               deadline->is_final ? track->end.sample == deadline->cut_sample : !is_paused);
        if (deadline->row && is_overlong(tracker, track))
            make_floor_of(tracker, track, deadline->row->values);
        track_drop(track);
    }
    remove_gone(tracks);
}

/* A receiver may take long to settle after a strong burst. What lingers must not join that burst to
 * the next. */
static void end_faded_tracks(struct tracker *tracker, const struct track_row *row)
{
    const struct patches *patches = &tracker->setup->patches;
    for (size_t i = 0; i < patches->count; i++) {
        struct track *track = track_list_at(&tracker->tracks, patches->items[i].peak_bin);
        if (track && FADED_FACTOR * row->values[patches->items[i].peak_bin] >= track->peak &&
            track->end.sample > track->strong_end.sample &&
            is_long_pause(tracker, track->strong_end, row->start)) {
            track->end = track->strong_end;
            report(tracker, track, false);
            track_drop(track);
        }
    }
    remove_gone(&tracker->tracks);
}

/* Whether much of the band has stayed far above a doubtful floor. */
static bool has_outgrown_floor(const struct tracker *tracker)
{
    const struct patches *patches = &tracker->setup->patches;
    for (const struct patch *patch = patches->items;
         patch < patches->items + patches->count && tracker->floor.is_doubtful; patch++) {
        const struct track *track = track_list_at(&tracker->tracks, patch->peak_bin);
        if (track && track->n_rows >= MAX_FIRST_ROWS &&
            patch->all.end - patch->all.first >= tracker->floor.bins / 4)
            return true;
    }
    return false;
}

static void follow_patches(struct tracker *tracker, const struct track_row *row, float share)
{
    struct tracker_setup *setup = tracker->setup;
    patches_find(&setup->patches, &tracker->floor, row->values, share);
    if (!tracker->floor.is_fixed)
        end_faded_tracks(tracker, row);
    sidelobes_find_newcomers(&tracker->tracks, &setup->patches, row);
    match_patches(&tracker->tracks, &setup->scratch, &setup->patches, row);
    sidelobes_follow(&tracker->tracks, &setup->patches, row);
    tracker->lacks_floor = has_outgrown_floor(tracker);
    for (size_t i = 0; i < tracker->tracks.count; i++) {
        struct track *track = &tracker->tracks.items[i];
        if (!track->has_begun && is_open(tracker, track)) {
            track->has_begun = true;
            setup->callbacks.begin(setup->callbacks.user, track->start.sample);
        }
    }
}

/* In a storm of events with wide clicks, those with the widest profiles are cut. */
static size_t limit_profiles(const struct tracker *tracker)
{
    size_t total = 0, most = MAX(max_profile_bins / tracker->setup->row_desc->layout.n_signals,
                                 4 * tracker->floor.bins);
    for (size_t i = 0; i < tracker->tracks.count; i++)
        total +=
            tracker->tracks.items[i].profile.bins.end - tracker->tracks.items[i].profile.bins.first;
    return total > most ? most / tracker->tracks.count : SIZE_MAX;
}

bool tracker_needs_floor(const struct tracker *tracker, const uint8_t *row)
{
    return tracker->lacks_floor &&
           row_frames(&tracker->setup->row_desc->layout, row)[tracker->signal];
}

void tracker_add_row(struct tracker *tracker, const uint8_t *row)
{
    const struct row_desc *row_desc = tracker->setup->row_desc;
    const struct row_head *head = (const struct row_head *)row;
    struct track_row own = {
        {head->sample, head->time_ns, tracker->end.row},
        {head->sample + row_desc_step(row_desc),
         head->time_ns + llround(1e9 * row_desc_row_seconds(row_desc)), tracker->end.row + 1},
        compared_values(tracker, row),
        values_of(tracker, row, PRODUCT_POWER),
        &tracker->floor,
    };
    if (own.start.sample != tracker->end.sample || row_desc->segment.has_record_times)
        end_due_tracks(tracker, &(struct deadline){own.start, .max_bins = SIZE_MAX});
    float largest, share = measure_share(tracker, row, &largest);
    if (share == 0 || tracker->lacks_floor)
        return;
    if (own.start.sample != tracker->end.sample)
        floor_clear_hot(&tracker->floor);
    tracker->end = own.end;
    bool has_hot = floor_mark(&tracker->floor, own.values, share);
    own.drive = has_hot ? measure_drive(tracker, row) : 0;
    if (has_hot)
        follow_patches(tracker, &own, share);
    /* Zeros come from a sender that is muted, and say nothing of its noise. */
    floor_learn(&tracker->floor, own.values, largest > 0 && own.drive <= clipped_drive ? share : 0);
    tracker->floor.is_doubtful &= has_hot || largest == 0;
    end_due_tracks(tracker, &(struct deadline){own.end, tracker->lacks_floor, own.end.sample,
                                               limit_profiles(tracker), &own});
}

void tracker_finish(struct tracker *tracker, int64_t end_sample)
{
    end_due_tracks(tracker, &(struct deadline){tracker->end, true, end_sample});
}

size_t tracker_list_open(const struct tracker *tracker, struct event *events, size_t max_events)
{
    size_t count = 0;
    for (size_t i = 0; i < tracker->tracks.count; i++) {
        if (!is_open(tracker, &tracker->tracks.items[i]))
            continue;
        if (count < max_events)
            events[count] = describe(tracker, &tracker->tracks.items[i]);
        count++;
    }
    return count;
}
