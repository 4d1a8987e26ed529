#include "pipeline/recorder.h"

#include "base/memory.h"

static const char too_late[] =
    "its samples were gone before the last snapshot was written, or before detection caught up; "
    "raise snapshot.holdoff, or use a faster disk";

void recorder_begin(struct recorder *recorder, const struct plan *plan,
                    const struct row_desc *row_desc, int64_t origin)
{
    recorder->plan = plan;
    recorder->row_desc = row_desc;
    recorder->origin = origin;
}

void recorder_add_gap(struct recorder *recorder, unsigned substream, struct range bits)
{
    if (recorder->plan->history_samples)
        gaps_add(&recorder->gaps, recorder->plan, substream, bits);
}

static int64_t segment_sample(const struct recorder *recorder, int64_t bits)
{
    return bits == INT64_MAX ? bits : plan_samples_in(recorder->plan, bits) - recorder->origin;
}

static struct readback begin_dump(struct recorder *recorder, struct snapshot_request *request)
{
    const struct plan *plan = recorder->plan;
    struct range samples = {recorder->origin + request->samples.begin,
                            recorder->origin + request->samples.end};
    struct dump *dump = memory_new(1, sizeof(*dump));
    *dump = (struct dump){request, row_desc_ref(recorder->row_desc), plan->params.layout,
                          samples.begin, (uint64_t)plan_bit_of(plan, samples.begin) / 8};
    dump->substream_bytes =
        (size_t)(plan_bit_of(plan, samples.end + plan->group_samples - 1) + 7) / 8 -
        dump->first_byte;
    for (unsigned substream = 0; substream < plan->params.n_substreams; substream++) {
        const struct ranges *gaps = &recorder->gaps.substreams[substream];
        for (const struct range *gap = gaps->items;
             gap != gaps->items + gaps->count && gap->begin < samples.end; gap++)
            if (gap->end > samples.begin)
                ranges_append(&dump->gaps[substream],
                              (struct range){MAX(gap->begin, samples.begin) - samples.begin,
                                             MIN(gap->end, samples.end) - samples.begin});
    }
    snapshots_begin_dump(recorder->snapshots, dump);
    return (struct readback){dump->substreams, dump->first_byte, dump->substream_bytes};
}

enum recorder_step recorder_next(struct recorder *recorder, struct recorder_state state,
                                 struct readback *readback)
{
    struct snapshots *snapshots = recorder->snapshots;
    const struct segment *segment = &recorder->row_desc->segment;
    int64_t oldest_kept =
        MAX(segment_sample(recorder, state.oldest_kept + recorder->plan->group_bits - 1), 0);
    int64_t watermark = segment_sample(recorder, state.watermark),
            discard_before = segment_sample(recorder, state.discard_before);
    gaps_drop_below(&recorder->gaps, recorder->plan, recorder->origin + oldest_kept);
    if (!recorder->operator_request && snapshots_take_manual_request(snapshots)) {
        recorder->operator_request = snapshot_request_new(recorder->row_desc, MAX(watermark, 0));
        recorder->operator_request->is_manual = true;
    }
    if (recorder->operator_request &&
        (recorder->operator_request->samples.end <= watermark || discard_before == INT64_MAX)) {
        snapshots_request(snapshots, recorder->operator_request);
        recorder->operator_request = NULL;
    }

    /* Load this before reading the requests, or a request made in between could lose its
     * samples. */
    int64_t needed_from =
        state.is_detecting ? snapshots_needed_from(snapshots, segment->number) : INT64_MAX;
    for (struct snapshot_request *request; (request = snapshots_first_request(snapshots));) {
        struct range samples = {MAX(request->samples.begin, oldest_kept),
                                MIN(request->samples.end, watermark)};
        if (request->segment != segment->number || request->trigger < oldest_kept ||
            samples.begin >= samples.end) {
            snapshots_skip(snapshots, too_late);
        } else if (snapshots_is_busy(snapshots)) {
            needed_from = MIN(needed_from, samples.begin);
            break;
        } else {
            request->samples = samples;
            *readback = begin_dump(recorder, request);
            return RECORDER_READBACK;
        }
    }
    return needed_from < discard_before ? RECORDER_WAIT : RECORDER_IDLE;
}

void recorder_refuse_all(struct recorder *recorder)
{
    if (recorder->operator_request)
        snapshots_request(recorder->snapshots, recorder->operator_request);
    recorder->operator_request = NULL;
    while (snapshots_first_request(recorder->snapshots))
        snapshots_skip(recorder->snapshots, too_late);
    if (snapshots_take_manual_request(recorder->snapshots))
        snapshots_set_result(recorder->snapshots, false, "no samples are arriving");
}
