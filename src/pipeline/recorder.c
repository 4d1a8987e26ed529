#include "pipeline/recorder.h"

#include "base/memory.h"

static const char too_late[] =
    "its samples were gone before the last snapshot was written, or before detection caught up; "
    "raise snapshot.holdoff, or use a faster disk";

void recorder_begin(struct recorder *recorder, const struct plan *plan, const struct series *series,
                    int64_t origin)
{
    recorder->plan = plan;
    recorder->series = series;
    recorder->origin = origin;
}

void recorder_add_hole(struct recorder *recorder, unsigned lane, struct range bits)
{
    if (recorder->plan->history_samples)
        holes_add(&recorder->holes, recorder->plan, lane, bits);
}

static int64_t segment_sample(const struct recorder *recorder, int64_t bits)
{
    return bits == INT64_MAX ? bits : plan_samples_in(recorder->plan, bits) - recorder->origin;
}

static struct fetch begin_take(struct recorder *recorder, struct snapshot_request *request)
{
    const struct plan *plan = recorder->plan;
    struct range samples = {recorder->origin + request->samples.begin,
                            recorder->origin + request->samples.end};
    struct take *take = memory_new(1, sizeof(*take));
    *take = (struct take){request, series_ref(recorder->series), plan->recipe.layout, samples.begin,
                          (uint64_t)plan_bit_of(plan, samples.begin) / 8};
    take->lane_bytes = (size_t)(plan_bit_of(plan, samples.end + plan->group_samples - 1) + 7) / 8 -
                       take->first_byte;
    for (unsigned lane = 0; lane < plan->recipe.n_lanes; lane++) {
        const struct ranges *holes = &recorder->holes.lanes[lane];
        for (const struct range *hole = holes->items;
             hole != holes->items + holes->count && hole->begin < samples.end; hole++)
            if (hole->end > samples.begin)
                ranges_append(&take->gaps[lane],
                              (struct range){MAX(hole->begin, samples.begin) - samples.begin,
                                             MIN(hole->end, samples.end) - samples.begin});
    }
    snapshots_begin_take(recorder->snapshots, take);
    return (struct fetch){take->lanes, take->first_byte, take->lane_bytes};
}

enum recorder_step recorder_next(struct recorder *recorder, struct recorder_state state,
                                 struct fetch *fetch)
{
    struct snapshots *snapshots = recorder->snapshots;
    const struct segment *segment = &recorder->series->segment;
    int64_t kept = MAX(segment_sample(recorder, state.kept + recorder->plan->group_bits - 1), 0);
    int64_t settled = segment_sample(recorder, state.settled),
            giving_up = segment_sample(recorder, state.giving_up);
    holes_drop_below(&recorder->holes, recorder->plan, recorder->origin + kept);
    if (!recorder->asked && snapshots_take_asking(snapshots)) {
        recorder->asked = snapshot_request_new(recorder->series, MAX(settled, 0));
        recorder->asked->is_asked = true;
    }
    if (recorder->asked && (recorder->asked->samples.end <= settled || giving_up == INT64_MAX)) {
        snapshots_request(snapshots, recorder->asked);
        recorder->asked = NULL;
    }

    /* Read first: it vouches only for the requests that were made before it. */
    int64_t needed_from =
        state.is_watched ? snapshots_needed_from(snapshots, segment->number) : INT64_MAX;
    for (struct snapshot_request *request; (request = snapshots_first_request(snapshots));) {
        struct range samples = {MAX(request->samples.begin, kept),
                                MIN(request->samples.end, settled)};
        if (request->segment != segment->number || request->trigger < kept ||
            samples.begin >= samples.end) {
            snapshots_skip(snapshots, too_late);
        } else if (snapshots_is_busy(snapshots)) {
            needed_from = MIN(needed_from, samples.begin);
            break;
        } else {
            request->samples = samples;
            *fetch = begin_take(recorder, request);
            return RECORDER_FETCH;
        }
    }
    return needed_from < giving_up ? RECORDER_WAIT : RECORDER_IDLE;
}

void recorder_rest(struct recorder *recorder)
{
    if (recorder->asked)
        snapshots_request(recorder->snapshots, recorder->asked);
    recorder->asked = NULL;
    while (snapshots_first_request(recorder->snapshots))
        snapshots_skip(recorder->snapshots, too_late);
    if (snapshots_take_asking(recorder->snapshots))
        snapshots_answer(recorder->snapshots, false, "no samples are arriving");
}
