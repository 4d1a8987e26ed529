#include "pipeline/issuer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <stdlib.h>

/* How long a live run waits for a full output queue, as long as the ring has room to spare. */
static const int64_t queue_patience_ns = 200 * NS_PER_MS;

void issuer_open(struct issuer *issuer)
{
    issuer->pending = memory_new(issuer->capture->n_feeds + 1, sizeof(*issuer->pending));
}

static void release_series(struct issuer *issuer)
{
    for (unsigned i = 0; i < MAX_OUTPUTS; i++) {
        series_unref(issuer->series[i]);
        issuer->series[i] = NULL;
    }
}

void issuer_close(struct issuer *issuer)
{
    if (issuer->spare)
        issuer->engine->ops->unpin(issuer->engine, issuer->spare, issuer->engine->block_bytes);
    if (issuer->notes)
        issuer->engine->ops->unpin(issuer->engine, issuer->notes, issuer->notes_bytes);
    release_series(issuer);
    framer_forget(&issuer->framer);
    window_free(&issuer->window);
    free(issuer->pending);
}

struct counters issuer_counters(const struct issuer *issuer)
{
    struct counters counters = sequencer_counters(issuer->sequencer);
    capture_add_losses(issuer->capture, &counters);
    return counters;
}

int issuer_measure(struct issuer *issuer, const struct plan *plan, size_t other_bytes,
                   struct error *err)
{
    size_t bytes;
    if (issuer->engine->ops->measure(issuer->engine, &plan->recipe, &bytes, err) < 0)
        return -1;
    bytes += plan_window_bytes(plan) + issuer->jobs->n_slots * plan->recipe.shape.notes_bytes;
    for (unsigned i = 0; i < plan->config->n_outputs; i++)
        bytes += issuer->writers[i] ? queue_growth(&issuer->writers[i]->queue, plan->queue_bytes[i])
                                    : plan->queue_bytes[i];
    size_t available = memory_available();
    if (bytes + other_bytes <= available)
        return 0;
    return error_usage(err, "this needs %s of memory, and %s is available; lower %s",
                       quantity_label_bytes((double)(bytes + other_bytes)).text,
                       quantity_label_bytes((double)available).text,
                       other_bytes > bytes ? "compute.ring_size"
                                           : "fft.size, input.reorder or the number of signals");
}

static int refuse_pinning(size_t bytes, const char *purpose, struct error *err)
{
    return error_set(err,
                     "asked for %s of pinned memory for %s and got none; lower "
                     "compute.block_size, compute.streams or fft.size",
                     quantity_label_bytes((double)bytes).text, purpose);
}

static int pin_buffers(struct issuer *issuer, struct error *err)
{
    struct engine *engine = issuer->engine;
    const struct plan *plan = &issuer->plan;
    if (!issuer->spare && !(issuer->spare = engine->ops->pin(engine, engine->block_bytes)))
        return refuse_pinning(engine->block_bytes, "a block", err);
    issuer->pending[issuer->capture->n_feeds].block = issuer->spare;

    size_t slot_bytes = plan->recipe.shape.notes_bytes, bytes = engine->n_slots * slot_bytes;
    if (bytes > issuer->notes_bytes) {
        if (issuer->notes)
            engine->ops->unpin(engine, issuer->notes, issuer->notes_bytes);
        issuer->notes = engine->ops->pin(engine, bytes);
        issuer->notes_bytes = issuer->notes ? bytes : 0;
        if (!issuer->notes)
            return refuse_pinning(bytes, "loss masks", err);
    }
    for (unsigned slot = 0; slot < engine->n_slots; slot++)
        issuer->jobs->slots[slot].notes = issuer->notes + slot * slot_bytes;
    for (unsigned i = 0; i < plan->config->n_outputs; i++)
        if (!queue_provide(&issuer->writers[i]->queue, plan->queue_bytes[i]))
            return refuse_pinning(plan->queue_bytes[i], "an output's rows", err);
    return 0;
}

int issuer_rehearse(struct issuer *issuer, const struct segment *segment, struct error *err)
{
    struct engine *engine = issuer->engine;
    struct plan *plan = &issuer->plan, next;
    if (plan_make(&next, issuer->config, segment, engine, err) < 0)
        return -1;
    /* A fast scan retunes hundreds of times a second, and asking what memory is free is slow. */
    bool is_known =
        plan->config == next.config &&
        engine_shape_equal(&plan->recipe.shape, &next.recipe.shape) &&
        !engine_timeline_growth(plan->recipe.n_lanes, plan->recipe.timeline_bytes, &next.recipe);
    if (!is_known && issuer_measure(issuer, &next, 0, err) < 0)
        return -1;
    *plan = next;
    release_series(issuer);
    if (plan_complete(plan, segment, engine->ops->name, &issuer->window, issuer->series, err) < 0 ||
        pin_buffers(issuer, err) < 0)
        return -1;
    return engine->ops->prepare(engine, &plan->recipe, err);
}

/* The job to add to, once its slot is free. NULL after a failure. */
static struct job *current_job(struct issuer *issuer)
{
    struct jobs *jobs = issuer->jobs;
    return jobs_wait(jobs, jobs->n_slots - 1) < 0 ? NULL : jobs_current(jobs, 0);
}

static void upload(struct issuer *issuer, struct pending *pending)
{
    struct job *job = pending->runs.count ? current_job(issuer) : NULL;
    struct error err;
    if (job && issuer->engine->ops->place(issuer->engine, (unsigned)(job - issuer->jobs->slots),
                                          pending->runs.items, pending->runs.count, &err) < 0)
        jobs_fail(issuer->jobs, &err);
    pending->runs.count = 0;
}

void issuer_select(struct issuer *issuer, unsigned source, const uint8_t *block)
{
    struct pending *pending = &issuer->pending[source];
    if (pending->block != block)
        upload(issuer, pending);
    pending->block = block;
    issuer->source = source;
}

/* A file waits for its outputs. A live run drops the rows of one that cannot keep up, and goes on
 * dropping until its queue is half empty, so that the gap is one stretch. */
static bool reserve_rows(struct issuer *issuer, unsigned output, size_t bytes, struct room *room)
{
    struct writer *writer = issuer->writers[output];
    bool *is_shedding = &issuer->is_shedding[output];
    if (*is_shedding && queue_fill(&writer->queue) > 0.5)
        return false;
    int64_t give_up_ns = clock_monotonic_ns() + queue_patience_ns;
    for (int64_t wait_ns = 0; !queue_reserve(&writer->queue, bytes, wait_ns, room);
         wait_ns = NS_PER_MS) {
        if (jobs_failed(issuer->jobs, NULL))
            return false;
        if (issuer->capture->is_live &&
            (capture_fill(issuer->capture) > 0.5 || clock_monotonic_ns() > give_up_ns)) {
            log_repeating(LEVEL_WARNING,
                          "the output %s cannot keep up, and its rows are dropped; use a faster "
                          "disk or a longer integration",
                          writer->path);
            *is_shedding = true;
            return false;
        }
    }
    *is_shedding = false;
    return true;
}

static void address_rows(struct issuer *issuer, struct job *job, bool is_last)
{
    struct counters counters = issuer_counters(issuer);
    job->n_outputs = issuer->config->n_outputs;
    for (unsigned i = 0; i < job->n_outputs; i++) {
        struct batch_output *output = &job->batch.outputs[i];
        struct parcel *parcel = &job->parcels[i];
        size_t bytes = output->n_rows * issuer->series[i]->layout.bytes;
        *parcel = (struct parcel){.ends_series = is_last, .counters = counters};
        if (bytes && reserve_rows(issuer, i, bytes, &parcel->room)) {
            parcel->n_rows = output->n_rows;
            output->rows = parcel->room.rows;
            issuer->has_rows[i] = true;
        } else if (bytes) {
            writer_count_dropped(issuer->writers[i], output->n_rows);
        }
        if (parcel->n_rows || (is_last && issuer->has_rows[i]))
            parcel->series = series_ref(issuer->series[i]);
        job->writers[i] = issuer->writers[i];
    }
}

/* Ends the current job with a batch of `n_frames`, which may be none. */
static bool issue(struct issuer *issuer, uint32_t n_frames, bool is_last, int64_t settled)
{
    for (unsigned i = 0; i <= issuer->capture->n_feeds; i++)
        upload(issuer, &issuer->pending[i]);
    struct job *job = current_job(issuer);
    if (!job)
        return false;

    for (unsigned i = 0; i < issuer->capture->n_feeds; i++)
        job->release[i] = issuer->released[i] = issuer->capture->feeds[i].ring.reading;
    job->keep_bit = issuer->keep_bit;
    job->n_outputs = 0;
    job->batch = (struct batch){0};
    if (n_frames || is_last) {
        job->first_frame = issuer->framer.next_frame;
        framer_batch(&issuer->framer, n_frames, is_last, job->notes, &job->batch);
        address_rows(issuer, job, is_last);
    }
    if (issuer->is_running)
        issuer->keep_bit = MIN(framer_next_bit(&issuer->framer), settled);

    struct error err;
    if (issuer->engine->ops->submit(issuer->engine, (unsigned)(job - issuer->jobs->slots),
                                    &job->batch, &err) < 0) {
        jobs_fail(issuer->jobs, &err);
        return false;
    }
    jobs_issue(issuer->jobs);
    return true;
}

static void issue_frames(struct issuer *issuer, int64_t settled, uint32_t least)
{
    uint32_t most = issuer->plan.recipe.shape.max_frames;
    uint64_t ready;
    while ((ready = framer_ready(&issuer->framer, settled)) >= least &&
           issue(issuer, (uint32_t)MIN(ready, most), false, settled))
        continue;
}

/* Whole bytes only: the last one may be shared with a packet that is yet to be placed. */
static int64_t settled_bits(struct issuer *issuer)
{
    return issuer->is_running ? sequencer_settled(issuer->sequencer) / 8 * 8 : 0;
}

void issuer_flush(struct issuer *issuer, bool more)
{
    int64_t settled = settled_bits(issuer);
    if (issuer->is_running)
        issue_frames(issuer, settled, more ? issuer->plan.recipe.shape.max_frames : 1);
    /* Blocks go back through a job even when it has no frames. */
    bool has_blocks = false;
    for (unsigned i = 0; i < issuer->capture->n_feeds; i++)
        has_blocks |= issuer->released[i] != issuer->capture->feeds[i].ring.reading;
    if (has_blocks)
        issue(issuer, 0, false, settled);
}

/* Waits until the timeline can take samples up to `end` without overwriting any still needed. */
static void make_room(struct issuer *issuer, int64_t end)
{
    int64_t capacity = 8 * (int64_t)issuer->plan.recipe.timeline_bytes - 64;
    if (end > issuer->keep_bit + capacity) {
        int64_t settled = settled_bits(issuer);
        issue_frames(issuer, settled, 1);
        issue(issuer, 0, false, settled);
    }
    for (int under_way = jobs_wait(issuer->jobs, UINT_MAX); under_way >= 0;) {
        int64_t oldest = under_way ? jobs_current(issuer->jobs, (unsigned)under_way)->keep_bit
                                   : issuer->keep_bit;
        issuer->room_bit = oldest + capacity;
        if (end <= issuer->room_bit)
            return;
        if (!under_way) {
            jobs_fail(issuer->jobs, &(struct error){"internal error: the timeline is too short"});
            return;
        }
        under_way = jobs_wait(issuer->jobs, (unsigned)under_way - 1);
    }
}

/* The sequencer's copy of a held packet is neither pinned nor lasting. */
static const uint8_t *pin_copy(struct issuer *issuer, const uint8_t *payload, size_t bytes)
{
    if (issuer->spare_used + bytes > issuer->engine->block_bytes) {
        if (!issue(issuer, 0, false, issuer->keep_bit) || jobs_wait(issuer->jobs, 0) < 0)
            return NULL;
        issuer->spare_used = 0;
    }
    uint8_t *copy = memcpy(issuer->spare + issuer->spare_used, payload, bytes);
    issuer->spare_used += bytes;
    return copy;
}

static void place(void *user, unsigned lane, int64_t position, const uint8_t *payload,
                  uint32_t bits)
{
    struct issuer *issuer = user;
    if (!issuer->is_running)
        return;
    if (position + bits > issuer->room_bit)
        make_room(issuer, position + bits);
    struct pending *pending = &issuer->pending[issuer->source];
    if ((uintptr_t)payload - (uintptr_t)pending->block >= issuer->engine->block_bytes) {
        pending = &issuer->pending[issuer->capture->n_feeds];
        payload = pin_copy(issuer, payload, (bits + 7) / 8);
    }
    if (pending->runs.count == MAX_RUNS)
        upload(issuer, pending);
    if (payload)
        runs_add(&pending->runs, lane, position, payload, bits);
}

static void missing(void *user, unsigned lane, struct range bits)
{
    struct issuer *issuer = user;
    if (issuer->is_running)
        framer_add_hole(&issuer->framer, lane, bits);
}

static void announce(const struct segment *segment)
{
    char text[256] = "";
    text_append(text, sizeof(text), "%u signal%s of %s at %s, tuned to %s, from %s (%s)",
                segment->n_signals, segment->n_signals > 1 ? "s" : "",
                format_label(segment->format).text,
                quantity_label((double)segment->rate_hz, "S/s", 12).text,
                quantity_label(segment->signals[0].frequency_hz, "Hz", 12).text,
                clock_label_utc(segment->start_ns).text, segment->time_source);
    if (segment->number == 0)
        log_info("%s", text);
    else
        log_repeating(LEVEL_INFO, "segment %u, since %s: %s", segment->number, segment->reason,
                      text);
}

static void begin(void *user, const struct segment *found)
{
    struct issuer *issuer = user;
    struct segment segment = *found;
    struct error err;
    segment.number = issuer->segments++;
    announce(&segment);
    if (jobs_wait(issuer->jobs, 0) < 0)
        return;
    if (issuer_rehearse(issuer, &segment, &err) < 0) {
        jobs_fail(issuer->jobs, &err);
        return;
    }
    framer_forget(&issuer->framer);
    framer_begin(&issuer->framer, &issuer->plan, &issuer->window, 0);
    memset(issuer->has_rows, 0, sizeof(issuer->has_rows));
    issuer->keep_bit = issuer->room_bit = 0;
    issuer->spare_used = 0;
    issuer->is_running = true;
}

static void end(void *user, int64_t position)
{
    struct issuer *issuer = user;
    if (!issuer->is_running)
        return;
    issue_frames(issuer, position, 1);
    issue(issuer, 0, true, position);
    issuer->is_running = false;
}

struct sequencer_sink issuer_sink(struct issuer *issuer)
{
    return (struct sequencer_sink){issuer, begin, place, missing, end};
}
