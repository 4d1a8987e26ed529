#include "pipeline/recorder.h"

#include "base/clock.h"
#include "base/memory.h"
#include <stdlib.h>

static const char too_late[] =
    "its samples were gone before the last snapshot was written, or before detection caught up; "
    "raise snapshot.holdoff, or use a faster disk";

void recorder_init(struct recorder *recorder, struct snapshots *snapshots, struct uploads *uploads)
{
    *recorder = (struct recorder){snapshots, uploads};
}

void recorder_begin(struct recorder *recorder, const struct config *config,
                    const struct segment *segment, int64_t origin)
{
    struct history_plan history;
    struct error checked_before;
    plan_history(&history, config, segment, recorder->uploads->jobs->engine, &checked_before);
    recorder->history_samples = history.samples;
    recorder->origin = origin;
    if (config->snapshot.path)
        recorder->row_desc = row_desc_create(&(struct row_desc){
            config, .segment = *segment, .input = {.rate_hz = segment->rate_hz}, .decimation = 1});
}

static void read_back(struct recorder *recorder, struct snapshot_request *request)
{
    const struct sample_ring *ring = recorder->uploads->ring;
    const struct segment *segment = &ring->segment;
    struct range samples = {recorder->origin + request->samples.begin,
                            recorder->origin + request->samples.end};
    struct dump *dump = memory_new(1, sizeof(*dump));
    *dump = (struct dump){request, row_desc_ref(recorder->row_desc), ring->params.layout,
                          samples.begin, (uint64_t)segment_bit_of(segment, samples.begin) / 8};
    dump->substream_bytes =
        (size_t)(segment_bit_of(segment, samples.end + segment_group_samples(segment) - 1) + 7) /
            8 -
        dump->first_byte;
    for (unsigned substream = 0; substream < segment->n_substreams; substream++) {
        const struct ranges *gaps = &ring->gaps[substream];
        for (size_t at = ranges_find(gaps, samples.begin);
             at < gaps->count && gaps->items[at].begin < samples.end; at++)
            ranges_append(&dump->gaps[substream],
                          (struct range){MAX(gaps->items[at].begin, samples.begin) - samples.begin,
                                         MIN(gaps->items[at].end, samples.end) - samples.begin});
    }
    snapshots_begin_dump(recorder->snapshots, dump);
    struct job *job = uploads_begin_job(recorder->uploads);
    if (!job)
        return;
    job->batch.readback =
        (struct readback){dump->substreams, dump->first_byte, dump->substream_bytes};
    jobs_submit(recorder->uploads->jobs);
}

/* Serves the requests that can be. Returns the first sample that a later one may need, counted as
 * in a request. */
static int64_t serve_requests(struct recorder *recorder, const struct writer *detector,
                              bool is_last)
{
    struct snapshots *snapshots = recorder->snapshots;
    const struct sample_ring *ring = recorder->uploads->ring;
    uint32_t number = recorder->row_desc->segment.number;
    int64_t oldest = MAX(sample_ring_oldest(ring) - recorder->origin, 0),
            watermark = ring->watermark - recorder->origin;
    if (!recorder->operator_request && snapshots_take_manual_request(snapshots)) {
        recorder->operator_request = snapshot_request_new(recorder->row_desc, MAX(watermark, 0));
        recorder->operator_request->is_manual = true;
    }
    if (recorder->operator_request &&
        (recorder->operator_request->samples.end <= watermark || is_last)) {
        snapshots_request(snapshots, recorder->operator_request);
        recorder->operator_request = NULL;
    }

    /* Load this before reading the requests, or a request made in between could lose its
     * samples. */
    bool is_detecting = detector && recorder->row_desc->config->snapshot.on_detect &&
                        !atomic_load(&detector->has_stopped);
    int64_t needed_from = is_detecting ? snapshots_needed_from(snapshots, number) : INT64_MAX;
    for (struct snapshot_request *request; (request = snapshots_first_request(snapshots));) {
        struct range samples = {MAX(request->samples.begin, oldest),
                                MIN(request->samples.end, watermark)};
        if (request->segment != number || request->trigger < oldest ||
            samples.begin >= samples.end) {
            snapshots_skip(snapshots, too_late);
        } else if (snapshots_is_busy(snapshots)) {
            return MIN(needed_from, samples.begin);
        } else {
            request->samples = samples;
            read_back(recorder, request);
        }
    }
    return needed_from;
}

/* Serves requests until none may need a sample before `discard_before`. A live run waits for that
 * only at the end of a segment, which INT64_MAX stands for. */
static void serve(struct recorder *recorder, const struct writer *detector, int64_t discard_before)
{
    bool is_last = discard_before == INT64_MAX;
    for (int64_t begun_ns = clock_monotonic_ns();
         serve_requests(recorder, detector, is_last) < discard_before &&
         (is_last || !recorder->uploads->capture->is_live) &&
         uploads_may_wait(recorder->uploads, begun_ns);)
        snapshots_wait(recorder->snapshots, NS_PER_MS);
}

int64_t recorder_serve(struct recorder *recorder, const struct writer *detector, int64_t cursor)
{
    int64_t needed = cursor - recorder->history_samples;
    if (recorder->row_desc)
        serve(recorder, detector, needed - recorder->origin);
    return needed;
}

void recorder_end(struct recorder *recorder, const struct writer *detector)
{
    if (recorder->row_desc)
        serve(recorder, detector, INT64_MAX);
    row_desc_unref(recorder->row_desc);
    recorder->row_desc = NULL;
    while (snapshots_first_request(recorder->snapshots))
        snapshots_skip(recorder->snapshots, too_late);
    if (snapshots_take_manual_request(recorder->snapshots))
        snapshots_set_result(recorder->snapshots, false, "no samples are arriving");
}

void recorder_close(struct recorder *recorder)
{
    row_desc_unref(recorder->row_desc);
    free(recorder->operator_request);
}
