#include "pipeline/issuer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <stdlib.h>

/* How long a live run waits for a full output queue, as long as the ring has room to spare. */
static const int64_t queue_patience_ns = 200 * NS_PER_MS;

struct counters issuer_counters(const struct issuer *issuer)
{
    struct counters counters = sequencer_counters(issuer->sequencer);
    capture_add_losses(issuer->capture, &counters);
    return counters;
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

void issuer_select(struct issuer *issuer, unsigned source, const uint8_t *block, int64_t arrival_ns)
{
    struct pending *pending = &issuer->pending[source];
    if (pending->block != block)
        upload(issuer, pending);
    pending->block = block;
    issuer->source = source;
    if (!issuer->arrival_ns && issuer->capture->is_live)
        issuer->arrival_ns = arrival_ns;
}

/* A file waits for its outputs. A live run drops the rows of one that cannot keep up, and goes on
 * dropping until its queue is half empty, so that the gap is one stretch. */
static bool reserve_rows(struct issuer *issuer, unsigned output, size_t bytes, struct room *room)
{
    struct writer *writer = issuer->setup.writers[output];
    if (writer->is_shedding && queue_fill(&writer->queue) > 0.5)
        return false;
    int64_t give_up_ns = clock_monotonic_ns() + queue_patience_ns;
    for (int64_t wait_ns = 0; !queue_reserve(&writer->queue, bytes, wait_ns, room);
         wait_ns = NS_PER_MS) {
        atomic_fetch_add(&issuer->turns, 1);
        if (jobs_failed(issuer->jobs, NULL))
            return false;
        if (issuer->capture->is_live &&
            (capture_fill(issuer->capture) > 0.5 || clock_monotonic_ns() > give_up_ns)) {
            log_repeating(LEVEL_WARNING,
                          "the output %s cannot keep up, and its rows are dropped; use a faster "
                          "disk or a longer integration",
                          writer->path);
            writer->is_shedding = true;
            return false;
        }
    }
    writer->is_shedding = false;
    return true;
}

static void address_rows(struct issuer *issuer, struct job *job, bool is_last)
{
    struct counters counters = issuer_counters(issuer);
    job->n_outputs = issuer->setup.config->n_outputs;
    for (unsigned i = 0; i < job->n_outputs; i++) {
        struct batch_output *output = &job->batch.outputs[i];
        struct parcel *parcel = &job->parcels[i];
        size_t bytes = output->n_rows * issuer->provision.series[i]->layout.bytes;
        *parcel = (struct parcel){.ends_series = is_last, .counters = counters};
        if (bytes && reserve_rows(issuer, i, bytes, &parcel->room)) {
            parcel->n_rows = output->n_rows;
            output->rows = parcel->room.rows;
            issuer->has_rows[i] = true;
        } else if (bytes) {
            ledger_count_dropped(&issuer->setup.writers[i]->ledger, output->n_rows);
        }
        if (parcel->n_rows || (is_last && issuer->has_rows[i]))
            parcel->series = series_ref(issuer->provision.series[i]);
        job->writers[i] = issuer->setup.writers[i];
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
    job->arrival_ns = is_last ? 0 : issuer->arrival_ns;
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
    atomic_fetch_add(&issuer->turns, 1);
    return true;
}

static void issue_frames(struct issuer *issuer, int64_t settled, uint32_t least)
{
    uint32_t most = issuer->provision.plan.recipe.shape.max_frames;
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
        issue_frames(issuer, settled, more ? issuer->provision.plan.recipe.shape.max_frames : 1);
    if (!issuer->is_running || !framer_ready(&issuer->framer, settled))
        issuer->arrival_ns = 0;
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
    int64_t capacity = 8 * (int64_t)issuer->provision.plan.recipe.timeline_bytes - 64;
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
    uint8_t *copy = memcpy(issuer->provision.spare + issuer->spare_used, payload, bytes);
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
    if (position >= issuer->levels.due[lane])
        levels_measure(&issuer->levels, &issuer->provision.plan, lane, position, payload, bits);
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
    text_append(text, sizeof(text), "%u signal%s of %s at %s, tuned to %s%s, from %s (%s)",
                segment->n_signals, segment->n_signals > 1 ? "s" : "",
                format_label(segment->format).text,
                quantity_label((double)segment->rate_hz, "S/s", 12).text,
                quantity_label(segment->signals[0].frequency_hz, "Hz", 12).text,
                segment->inverted ? " and inverted" : "", clock_label_utc(segment->start_ns).text,
                segment->time_source);
    if (segment->number == 0)
        log_info("%s", text);
    else
        log_repeating(LEVEL_INFO, "segment %u, since %s: %s", segment->number, segment->reason,
                      text);
}

static int provide(struct issuer *issuer, const struct setup *setup, struct error *err)
{
    atomic_store(&issuer->is_planning, true);
    int rc = provision_make(&issuer->provision, setup, &issuer->segment, err);
    atomic_store(&issuer->is_planning, false);
    return rc;
}

/* Frame 0 begins at sample `origin` of the timeline. */
static void begin_rows(struct issuer *issuer, int64_t origin)
{
    announce(&issuer->segment);
    framer_begin(&issuer->framer, &issuer->provision.plan, &issuer->provision.window, origin);
    memset(issuer->has_rows, 0, sizeof(issuer->has_rows));
    issuer->room_bit = 0;
    issuer->spare_used = 0;
    issuer->is_running = true;
}

static void begin(void *user, const struct segment *segment)
{
    struct issuer *issuer = user;
    struct error err;
    if (jobs_wait(issuer->jobs, 0) < 0)
        return;
    issuer->segment = *segment;
    issuer->segment.number = issuer->segments++;
    if (provide(issuer, &issuer->setup, &err) < 0) {
        /* A config that has worked is not wrong, and a restart may well get past this. */
        err.usage &= issuer->segments == 1;
        jobs_fail(issuer->jobs, &err);
        return;
    }
    framer_forget(&issuer->framer);
    levels_begin(&issuer->levels, &issuer->provision.plan, segment, issuer->capture->is_live);
    issuer->keep_bit = 0;
    begin_rows(issuer, 0);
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

int issuer_reload(struct issuer *issuer, const struct setup *setup, struct error *err)
{
    bool was_running = issuer->is_running;
    struct segment *segment = &issuer->segment;
    if ((was_running && config_check_signal_count(setup->config, segment->n_signals, err) < 0) ||
        provision_check(&issuer->provision, setup, segment, 0, err) < 0)
        return -1;

    end(issuer, settled_bits(issuer));
    if (jobs_wait(issuer->jobs, 0) < 0)
        return error_set(err, "the run has failed");
    int64_t origin = was_running ? framer_next_sample(&issuer->framer) : 0;
    if (was_running) {
        segment->start_ns = segment_time_ns(segment, origin - issuer->framer.origin);
        segment->number = issuer->segments++;
        segment->reason = "the config was reloaded";
    }

    struct error worse;
    int rc = provide(issuer, setup, err);
    if (rc == 0) {
        issuer->setup = *setup;
        sequencer_reconfigure(issuer->sequencer, setup->config);
    } else if (provide(issuer, &issuer->setup, &worse) < 0) {
        jobs_fail(issuer->jobs, &worse);
        return -1;
    }
    if (was_running)
        begin_rows(issuer, origin);
    return rc;
}

void issuer_open(struct issuer *issuer, struct engine *engine, struct jobs *jobs,
                 struct capture *capture)
{
    const struct config *config = capture->config;
    issuer->engine = issuer->provision.engine = engine;
    issuer->jobs = issuer->provision.jobs = jobs;
    issuer->capture = capture;
    issuer->pending = memory_new(capture->n_feeds + 1, sizeof(*issuer->pending));
    issuer->sequencer = sequencer_create(&(struct sequencer_setup){
        .config = config,
        .choice = &capture->choice,
        .n_sources = capture->n_feeds,
        .is_live = capture->is_live,
        .has_arrivals = capture->has_arrivals,
        .sink = {issuer, begin, place, missing, end},
    });
    bool per_source = choice_usual(&capture->choice)->counting(&config->input).per_source;
    plan_guess_segment(&issuer->segment, config, per_source ? capture->n_feeds : 1);
}

void issuer_close(struct issuer *issuer)
{
    sequencer_destroy(issuer->sequencer);
    provision_free(&issuer->provision);
    framer_forget(&issuer->framer);
    free(issuer->pending);
}
