#include "detect/detector.h"

#include "base/memory.h"
#include "detect/channel_gaps.h"

#include <stdlib.h>

/* The rows that are held back may take this much, and so may their samples in the snapshots'
 * history. */
static const size_t max_held_bytes = 256 * MIB, max_held_input_bytes = 512 * MIB;

struct detector {
    struct tracker_setup setup;
    struct detector_callbacks callbacks;
    struct tracker *trackers;
    uint8_t *held;
    size_t n_held, max_held;
    int64_t end_sample; /* of the latest row that it has looked at */
};

size_t detector_first_rows(const struct config *config, double row_input_bytes)
{
    if (config_has_fixed_threshold(config))
        return 1;
    if (!config->snapshot.path || !config->snapshot.on_detect)
        return MAX_FIRST_ROWS;
    return (size_t)fmax(2, fmin(MAX_FIRST_ROWS, (double)max_held_input_bytes / row_input_bytes));
}

int64_t detector_begin_lag(const struct config *config, long double rate_hz, int64_t row_samples)
{
    const struct detect_config *detect = &config->detect;
    return detect->min_duration > 0
               ? (int64_t)fminl((detect->min_duration + detect->hang) * rate_hz, 0x1p60L) +
                     2 * row_samples
               : row_samples;
}

struct detector *detector_create(const struct row_desc *row_desc,
                                 struct detector_callbacks callbacks)
{
    unsigned n_signals = row_desc->layout.n_signals;
    struct detector *detector = memory_new(1, sizeof(*detector));
    detector->callbacks = callbacks;
    detector->trackers = memory_new(n_signals, sizeof(*detector->trackers));
    detector->max_held =
        MIN(detector_first_rows(row_desc->config, (double)row_desc_step(row_desc) *
                                                      row_desc->decimation *
                                                      segment_sample_bytes(&row_desc->input)),
            MAX(4, max_held_bytes / row_desc->layout.bytes));
    detector->held = malloc(detector->max_held * row_desc->layout.bytes);
    bool is_whole =
        tracker_setup_init(&detector->setup, row_desc, callbacks.events) && detector->held;
    for (unsigned i = 0; i < n_signals && is_whole; i++)
        is_whole = tracker_init(&detector->trackers[i], &detector->setup, i);
    if (is_whole)
        return detector;
    detector_destroy(detector);
    return NULL;
}

void detector_destroy(struct detector *detector)
{
    if (!detector)
        return;
    for (unsigned i = 0; i < detector->setup.row_desc->layout.n_signals; i++)
        tracker_free(&detector->trackers[i]);
    tracker_setup_free(&detector->setup);
    free(detector->trackers);
    free(detector->held);
    free(detector);
}

const struct noise *detector_noise(const struct detector *detector)
{
    return &detector->setup.noise;
}

bool detector_can_find(const struct detector *detector)
{
    for (unsigned i = 0; i < detector->setup.row_desc->layout.n_signals; i++)
        if (detector->trackers[i].floor.n_open)
            return true;
    return false;
}

static void look_at(struct detector *detector, const uint8_t *row)
{
    const struct row_desc *row_desc = detector->setup.row_desc;
    detector->end_sample = ((const struct row_head *)row)->sample + row_desc_step(row_desc);
    for (unsigned i = 0; i < row_desc->layout.n_signals; i++)
        tracker_add_row(&detector->trackers[i], row);
    detector->callbacks.row_done(detector->callbacks.events.user, detector->end_sample);
}

static void release_held(struct detector *detector)
{
    const struct row_layout *layout = &detector->setup.row_desc->layout;
    for (unsigned i = 0; i < layout->n_signals; i++)
        if (detector->trackers[i].lacks_floor) {
            channel_gaps_fill_first(&detector->trackers[i], detector->held, detector->n_held);
            tracker_begin(&detector->trackers[i], detector->held, detector->n_held);
        }
    for (uint8_t *row = detector->held; row < detector->held + detector->n_held * layout->bytes;
         row += layout->bytes) {
        for (unsigned i = 0; i < layout->n_signals; i++)
            channel_gaps_fill(&detector->trackers[i], row);
        look_at(detector, row);
    }
    detector->n_held = 0;
}

void detector_add_row(struct detector *detector, const uint8_t *row)
{
    const struct row_layout *layout = &detector->setup.row_desc->layout;
    bool must_hold = detector->n_held;
    for (unsigned i = 0; i < layout->n_signals && !must_hold; i++)
        must_hold = tracker_needs_floor(&detector->trackers[i], row);
    if (!must_hold && !layout->channels) {
        look_at(detector, row);
        return;
    }
    memcpy(detector->held + detector->n_held++ * layout->bytes, row, layout->bytes);
    /* Rows that were dropped count too, since the snapshots' history is only so long. */
    int64_t held_samples =
        ((const struct row_head *)row)->sample - ((const struct row_head *)detector->held)->sample;
    /* A row of channels is copied in any case, since its gaps are filled. */
    if (!must_hold || detector->n_held == detector->max_held ||
        held_samples / row_desc_step(detector->setup.row_desc) >= (int64_t)detector->max_held)
        release_held(detector);
}

void detector_finish(struct detector *detector)
{
    release_held(detector);
    for (unsigned i = 0; i < detector->setup.row_desc->layout.n_signals; i++)
        tracker_finish(&detector->trackers[i], detector->end_sample);
}

size_t detector_list_open(const struct detector *detector, struct event *events, size_t max_events)
{
    size_t count = 0;
    for (unsigned i = 0; i < detector->setup.row_desc->layout.n_signals; i++)
        count += tracker_list_open(&detector->trackers[i], events + MIN(count, max_events),
                                   max_events - MIN(count, max_events));
    return count;
}
