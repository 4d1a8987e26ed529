#include "pipeline/uploads.h"

#include "base/clock.h"
#include "base/memory.h"

#include <limits.h>
#include <stdlib.h>

/* The longest that a live run waits for a writer, while the block rings are at most half full. */
static const int64_t live_timeout_ns = 200 * NS_PER_MS;

void uploads_init(struct uploads *uploads, struct jobs *jobs, const struct capture *capture,
                  const struct sample_ring *ring)
{
    *uploads = (struct uploads){jobs, capture, ring,
                                memory_new(capture->n_rx_queues + 1, sizeof(struct pending)),
                                .is_counting = !capture->config->slice.count};
}

int uploads_allocate(struct uploads *uploads, struct error *err)
{
    struct engine *engine = uploads->jobs->engine;
    uploads->held_block = engine->ops->pin(engine, engine->block_bytes);
    return uploads->held_block ? 0 : pinned_allocator_error(engine->block_bytes, "a block", err);
}

void uploads_close(struct uploads *uploads)
{
    if (uploads->held_block) {
        struct engine *engine = uploads->jobs->engine;
        engine->ops->unpin(engine, uploads->held_block, engine->block_bytes);
    }
    free(uploads->pending);
}

static void place_pending(struct uploads *uploads, struct pending *pending)
{
    jobs_place(uploads->jobs, pending->runs.items, pending->runs.count);
    pending->runs.count = 0;
}

void uploads_select(struct uploads *uploads, unsigned source, const uint8_t *block)
{
    struct pending *pending = &uploads->pending[source];
    if (pending->block != block)
        place_pending(uploads, pending);
    pending->block = block;
    uploads->source = source;
}

/* Copies a payload that the sequencer held back into pinned memory, because the sequencer's own
 * copy is not pinned and is valid only as long as its event. Returns NULL after a failure. */
static const uint8_t *pin_copy(struct uploads *uploads, const uint8_t *payload, size_t bytes)
{
    if (uploads->held_block_used + bytes > uploads->jobs->engine->block_bytes) {
        if (!uploads_submit(uploads, 0))
            return NULL;
        uploads->held_block_used = 0;
    }
    uint8_t *copy = memcpy(uploads->held_block + uploads->held_block_used, payload, bytes);
    uploads->held_block_used += bytes;
    return copy;
}

void uploads_add(struct uploads *uploads, unsigned substream, struct range bits,
                 const uint8_t *payload)
{
    uint32_t length = (uint32_t)(bits.end - bits.begin);
    struct pending *pending = &uploads->pending[uploads->source];
    if ((uintptr_t)payload - (uintptr_t)pending->block >= uploads->jobs->engine->block_bytes) {
        pending = &uploads->pending[uploads->capture->n_rx_queues];
        payload = pin_copy(uploads, payload, (length + 7) / 8);
    }
    if (pending->runs.count == MAX_RUNS)
        place_pending(uploads, pending);
    if (payload)
        runs_add(&pending->runs, substream, bits.begin, payload, length);
}

struct job *uploads_begin_job(struct uploads *uploads)
{
    const struct capture *capture = uploads->capture;
    for (unsigned i = 0; i <= capture->n_rx_queues; i++)
        place_pending(uploads, &uploads->pending[i]);
    struct job *job = jobs_begin_batch(uploads->jobs);
    if (!job)
        return NULL;
    for (unsigned i = 0; i < capture->n_rx_queues; i++)
        job->release[i] = uploads->released[i] = capture->rx_queues[i].ring.read_block;
    job->oldest_bit = uploads->ring->oldest_bit;
    job->is_counted = uploads->is_counting;
    return job;
}

bool uploads_submit(struct uploads *uploads, unsigned max_in_flight)
{
    return uploads_begin_job(uploads) && jobs_submit(uploads->jobs) &&
           jobs_wait(uploads->jobs, max_in_flight) >= 0;
}

bool uploads_hold_blocks(const struct uploads *uploads)
{
    for (unsigned i = 0; i < uploads->capture->n_rx_queues; i++)
        if (uploads->released[i] != uploads->capture->rx_queues[i].ring.read_block)
            return true;
    return false;
}

void uploads_set_counting(struct uploads *uploads, bool is_counting)
{
    uploads_submit(uploads, UINT_MAX);
    uploads->is_counting = is_counting;
}

static int64_t capacity_bits(const struct uploads *uploads)
{
    return 8 * (int64_t)uploads->ring->params.buffer.substream_bytes - 64;
}

int64_t uploads_limit(const struct uploads *uploads)
{
    return uploads->ring->oldest_bit + capacity_bits(uploads);
}

void uploads_wait_for_space(struct uploads *uploads, int64_t end)
{
    struct jobs *jobs = uploads->jobs;
    for (int in_flight = jobs_wait(jobs, UINT_MAX); in_flight >= 0;) {
        uploads->writable_until_bit =
            in_flight ? jobs_earlier(jobs, (unsigned)in_flight)->oldest_bit + capacity_bits(uploads)
                      : uploads_limit(uploads);
        if (end <= uploads->writable_until_bit)
            return;
        if (!in_flight) {
            jobs_fail(jobs, &(struct error){"internal error: the sample ring is too short"});
            return;
        }
        in_flight = jobs_wait(jobs, (unsigned)in_flight - 1);
    }
}

bool uploads_may_wait(const struct uploads *uploads, int64_t begun_ns)
{
    jobs_heartbeat(uploads->jobs);
    return !jobs_failed(uploads->jobs, NULL) &&
           (!uploads->capture->is_live || (capture_fill(uploads->capture) <= 0.5 &&
                                           clock_monotonic_ns() - begun_ns <= live_timeout_ns));
}
