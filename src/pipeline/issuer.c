#include "pipeline/issue.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"

#include <stdlib.h>

struct counters issuer_counters(const struct issuer *issuer)
{
    struct counters counters = sequencer_counters(issuer->sequencer);
    capture_add_losses(issuer->capture, &counters);
    return issuer->setup.config->slice.count ? cuts_counters(&issuer->cuts, &counters) : counters;
}

void issuer_select(struct issuer *issuer, unsigned source, const uint8_t *block, int64_t arrival_ns)
{
    struct pending *pending = &issuer->pending[source];
    if (pending->block != block)
        issue_upload(issuer, pending);
    pending->block = block;
    issuer->source = source;
    if (!issuer->arrival_ns && issuer->capture->is_live)
        issuer->arrival_ns = arrival_ns;
}

void issuer_flush(struct issuer *issuer, bool more)
{
    int64_t settled = issue_settled(issuer);
    if (issuer->is_running)
        issue_frames(issuer, settled, more ? issuer->provision.plan.batch_frames : 1);
    if (!issuer->is_running || !framer_ready(&issuer->framer, settled))
        issuer->arrival_ns = 0;
    /* Blocks go back through a job even when it has no frames. */
    bool has_blocks = false;
    for (unsigned i = 0; i < issuer->capture->n_feeds; i++)
        has_blocks |= issuer->released[i] != issuer->capture->feeds[i].ring.reading;
    if (has_blocks)
        issue_batch(issuer, 0, false, settled);
    issue_snapshots(issuer, settled, issuer->keep_bit);
}

/* The sequencer's copy of a held packet is neither pinned nor lasting. */
static const uint8_t *pin_copy(struct issuer *issuer, const uint8_t *payload, size_t bytes)
{
    if (issuer->spare_used + bytes > issuer->engine->block_bytes) {
        if (!issue_batch(issuer, 0, false, issue_settled(issuer)) || jobs_wait(issuer->jobs, 0) < 0)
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
        issue_make_room(issuer, position + bits);
    if (position >= issuer->levels.due[lane])
        levels_measure(&issuer->levels, &issuer->provision.plan, lane, position, payload, bits);
    struct pending *pending = &issuer->pending[issuer->source];
    if ((uintptr_t)payload - (uintptr_t)pending->block >= issuer->engine->block_bytes) {
        pending = &issuer->pending[issuer->capture->n_feeds];
        payload = pin_copy(issuer, payload, (bits + 7) / 8);
    }
    if (pending->runs.count == MAX_RUNS)
        issue_upload(issuer, pending);
    if (payload)
        runs_add(&pending->runs, lane, position, payload, bits);
}

static void missing(void *user, unsigned lane, struct range bits)
{
    struct issuer *issuer = user;
    if (!issuer->is_running)
        return;
    holes_add(&issuer->framer.holes, &issuer->provision.plan, lane, bits);
    recorder_add_hole(&issuer->recorder, lane, bits);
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

static void warn_of_empty_rows(const struct plan *plan)
{
    for (unsigned i = 0; i < plan->config->n_outputs; i++) {
        const struct output_config *output = &plan->config->outputs[i];
        if (!plan->recipe.shape.layouts[i].bins)
            log_repeating(LEVEL_WARNING,
                          "no bin has its centre in the band of %s, which gets no rows until the "
                          "tuning changes",
                          output->path);
        else if (output->products & PRODUCT_BIT(PRODUCT_KURTOSIS) && plan->outputs[i].average < 2)
            log_repeating(LEVEL_WARNING,
                          "kurtosis needs at least two frames in a row, so in %s it is NaN; raise "
                          "its integration",
                          output->path);
    }
}

static int check_alignment(const struct config *config, const struct segment *segment,
                           struct error *err)
{
    if (config->fft.align == ALIGN_COUNTER && !segment->is_counted)
        return config_refuse(
            config, &config->fft.align, err,
            "these packets have neither a count of samples nor a running timestamp to align to");
    return 0;
}

/* Starts the segment at its first frame, from sample `from` of the timeline on. Returns where. */
static int64_t align(struct segment *segment, const struct config *config, int64_t from)
{
    int64_t lead_in = framer_lead_in(config, segment->first_count, from);
    segment_skip(segment, lead_in);
    if (config->fft.align != ALIGN_COUNTER)
        segment->start_rest_ns = 0;
    return from + lead_in;
}

static int provide(struct issuer *issuer, const struct setup *setup, struct error *err)
{
    atomic_store(&issuer->is_planning, true);
    int rc = provision_make(&issuer->provision, setup, &issuer->segment, err);
    atomic_store(&issuer->is_planning, false);
    return rc;
}

static void confine_to_slice(struct issuer *issuer)
{
    if (issuer->setup.config->slice.count && issuer->is_running)
        framer_confine(&issuer->framer, cuts_samples(&issuer->cuts, issuer->segments));
}

/* Frame 0 begins at sample `origin` of the timeline. */
static void begin_rows(struct issuer *issuer, int64_t origin)
{
    announce(&issuer->segment);
    warn_of_empty_rows(&issuer->provision.plan);
    framer_begin(&issuer->framer, &issuer->provision.plan, &issuer->provision.window,
                 issuer->segment.first_count, origin);
    recorder_begin(&issuer->recorder, &issuer->provision.plan, issuer->provision.series[0], origin);
    memset(issuer->has_rows, 0, sizeof(issuer->has_rows));
    issuer->room_bit = 0;
    issuer->spare_used = 0;
    issuer->is_running = true;
    confine_to_slice(issuer);
}

static void begin(void *user, const struct segment *segment)
{
    struct issuer *issuer = user;
    struct error err;
    if (jobs_wait(issuer->jobs, 0) < 0)
        return;
    issuer->segment = *segment;
    issuer->segment.number = issuer->segments++;
    int64_t origin = align(&issuer->segment, issuer->setup.config, 0);
    if (check_alignment(issuer->setup.config, segment, &err) < 0 ||
        provide(issuer, &issuer->setup, &err) < 0) {
        /* A config that has worked is not wrong, and a restart may well get past this. */
        err.usage &= issuer->segments == 1;
        jobs_fail(issuer->jobs, &err);
        return;
    }
    holes_clear(&issuer->framer.holes);
    holes_clear(&issuer->recorder.holes);
    levels_begin(&issuer->levels, &issuer->provision.plan, segment, issuer->capture->is_live);
    issuer->keep_bit = 0;
    begin_rows(issuer, origin);
}

static void end(void *user, int64_t position)
{
    struct issuer *issuer = user;
    if (!issuer->is_running)
        return;
    issue_frames(issuer, position, 1);
    issue_batch(issuer, 0, true, position);
    issue_snapshots(issuer, position, INT64_MAX);
    issuer->is_running = false;
}

static void mark(void *user, enum slice_mark which, int64_t position)
{
    struct issuer *issuer = user;
    struct cut cut = {true, issuer->segments, INT64_MAX};
    if (issuer->is_running) {
        /* Brings the count of missing samples up to date, however the packets were batched. */
        issue_settled(issuer);
        cut.sample = plan_samples_in(&issuer->provision.plan, position);
        cut.time_ns = segment_time_ns(&issuer->segment, cut.sample - issuer->framer.origin);
    }
    cut.counters = sequencer_counters(issuer->sequencer);
    *(which == MARK_BEGIN ? &issuer->cuts.begin : &issuer->cuts.end) = cut;
    confine_to_slice(issuer);
}

bool issuer_has_done_slice(const struct issuer *issuer)
{
    return issuer->cuts.end.is_passed &&
           (!issuer->is_running || !framer_has_rows_ahead(&issuer->framer));
}

void issuer_finish(struct issuer *issuer)
{
    if (issuer_has_done_slice(issuer))
        end(issuer, issue_settled(issuer));
    else
        sequencer_finish(issuer->sequencer);
}

int issuer_reload(struct issuer *issuer, const struct setup *setup, struct error *err)
{
    bool was_running = issuer->is_running;
    struct segment *segment = &issuer->segment;
    if (setup->config->slice.count)
        return error_usage(err, "a slice must be done with one config");
    if ((was_running && (config_check_signal_count(setup->config, segment->n_signals, err) < 0 ||
                         check_alignment(setup->config, segment, err) < 0)) ||
        provision_check(&issuer->provision, setup, segment, 0, err) < 0)
        return -1;

    end(issuer, issue_settled(issuer));
    if (jobs_wait(issuer->jobs, 0) < 0)
        return error_set(err, "the run has failed");
    int64_t from = was_running ? framer_next_sample(&issuer->framer) : 0;
    if (was_running) {
        segment_skip(segment, from - issuer->framer.origin);
        segment->number = issuer->segments++;
        segment->reason = "the config was reloaded";
    }
    const struct segment unaligned = *segment;
    int64_t origin = align(segment, setup->config, from);
    struct error worse;
    int rc = provide(issuer, setup, err);
    if (rc == 0) {
        issuer->setup = *setup;
        sequencer_reconfigure(issuer->sequencer, setup->config);
    } else {
        *segment = unaligned;
        origin = align(segment, issuer->setup.config, from);
        if (provide(issuer, &issuer->setup, &worse) < 0) {
            jobs_fail(issuer->jobs, &worse);
            return -1;
        }
    }
    if (was_running)
        begin_rows(issuer, origin);
    return rc;
}

void issuer_open(struct issuer *issuer, struct engine *engine, struct jobs *jobs,
                 struct capture *capture, struct snapshots *snapshots, const struct view *view)
{
    const struct config *config = capture->config;
    issuer->engine = issuer->provision.engine = engine;
    issuer->jobs = issuer->provision.jobs = jobs;
    issuer->capture = capture;
    issuer->recorder.snapshots = issuer->provision.snapshots = snapshots;
    issuer->view = view;
    issuer->pending = memory_new(capture->n_feeds + 1, sizeof(*issuer->pending));
    issuer->sequencer = sequencer_create(&(struct sequencer_setup){
        .config = config,
        .choice = &capture->choice,
        .n_sources = capture->n_feeds,
        .is_live = capture->is_live,
        .has_arrivals = capture->has_arrivals,
        .sink = {issuer, begin, place, missing, end, mark},
    });
    bool per_source = choice_usual(&capture->choice)->counting(&config->input).per_source;
    plan_guess_segment(&issuer->segment, config, per_source ? capture->n_feeds : 1);
}

void issuer_close(struct issuer *issuer)
{
    sequencer_destroy(issuer->sequencer);
    provision_free(&issuer->provision);
    holes_clear(&issuer->framer.holes);
    holes_clear(&issuer->recorder.holes);
    free(issuer->recorder.asked);
    free(issuer->pending);
}
