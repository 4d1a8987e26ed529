#include "sequencer/sequencer.h"

#include "base/memory.h"
#include "sequencer/intake.h"
#include "sequencer/probe.h"
#include "sequencer/router.h"
#include "sequencer/shots.h"

#include <stdlib.h>

struct sequencer {
    struct sequencer_setup setup;
    struct counters counters;
    struct events events;
    struct held_pool pool;
    struct probe probe;
    struct intake intake;
    struct shots shots;
    struct router router;

    /* The work that is left for sequencer_pop: a parsed packet, a time that a live source has
     * reached, a request to catch up, and the end of the input. */
    bool has_packet, has_time, must_catch_up, has_ended;
    struct packet packet;
    int64_t time_ns;
};

struct sequencer *sequencer_create(const struct sequencer_setup *setup)
{
    struct sequencer *seq = memory_new(1, sizeof(*seq));
    seq->setup = *setup;
    probe_open(&seq->probe, &seq->setup, &seq->counters, &seq->pool);
    seq->intake.setup = &seq->setup;
    seq->intake.counters = &seq->counters;
    shots_open(&seq->shots, &seq->setup, &seq->counters, &seq->pool);
    router_open(&seq->router, &seq->setup, &seq->counters, &seq->events, &seq->pool);
    return seq;
}

void sequencer_destroy(struct sequencer *seq)
{
    if (!seq)
        return;
    probe_close(&seq->probe);
    shots_close(&seq->shots);
    router_close(&seq->router);
    held_pool_clear(&seq->pool);
    free(seq->events.items);
    free(seq);
}

struct counters sequencer_counters(const struct sequencer *seq)
{
    const struct router *router = &seq->router;
    struct counters counters = seq->counters;
    counters.held = held_received(&seq->probe.queue) + held_received(&seq->shots.queue) +
                    held_received(&router->acquiring.queue) +
                    held_received(&router->probation.queue) + held_received(&router->replay) +
                    (seq->has_packet && packet_is_counted(&seq->packet));
    placer_add_counts(&router->placer, &counters);
    return counters;
}

bool sequencer_is_done(const struct sequencer *seq)
{
    return router_is_done(&seq->router);
}

const struct error *sequencer_error(const struct sequencer *seq)
{
    return seq->router.has_failed ? &seq->router.error : NULL;
}

void sequencer_set_utc_offset(struct sequencer *seq, int64_t offset_ns)
{
    seq->router.acquiring.timebase.utc_offset_ns = offset_ns;
}

struct seq_progress sequencer_progress(const struct sequencer *seq)
{
    const struct placer *placer = &seq->router.placer;
    if (!placer->is_running)
        return (struct seq_progress){.is_silent = true};
    struct seq_progress progress = {.has_all = true,
                                    .samples = placer->samples_before +
                                               placer->lead / segment_stride_bits(&placer->segment),
                                    .arrival_ns = placer->lead_arrival_ns};
    for (unsigned i = 0; i < placer->segment.n_substreams; i++)
        progress.has_all &= placer_is_sending(placer, &placer->substreams[i]);
    return progress;
}

double sequencer_clock_offset_s(const struct sequencer *seq)
{
    const struct placer *placer = &seq->router.placer;
    if (!placer->is_running || seq->router.is_acquiring || !seq->setup.has_arrival_times ||
        placer->segment.has_record_times)
        return NAN;
    int64_t samples = placer->end / segment_stride_bits(&placer->segment);
    return (double)((long double)segment_time_ns(&placer->segment, samples) -
                    placer->last_arrival_ns - seq->router.acquiring.timebase.utc_offset_ns) *
           1e-9;
}

void sequencer_tune(struct sequencer *seq, const struct config *config, struct segment *segment)
{
    substream_table_tune(&seq->router.table, &config->input, segment);
}

void sequencer_reconfigure(struct sequencer *seq, const struct config *config)
{
    struct substream_table *table = &seq->router.table;
    config_unref(table->config);
    table->config = config_ref(config);
    if (seq->router.placer.is_running)
        substream_table_fix_signals(table, &seq->router.placer.segment);
}

static struct probe_context probe_context(struct sequencer *seq)
{
    struct router *router = &seq->router;
    return (struct probe_context){router->table.config, router->acquiring.timebase.has_run,
                                  &router->error};
}

/* Takes `packet` a step further. It stays pending if the router has other work to do first. */
static void route_pending(struct sequencer *seq)
{
    struct router *router = &seq->router;
    struct packet *packet = &seq->packet, description;
    if (seq->setup.has_arrival_times && packet_is_counted(packet) &&
        !router_is_recent(router, packet->arrival_ns) &&
        router_advance_time(router, packet->arrival_ns))
        return;
    const struct protocol_ops *protocol = probe_protocol(&seq->probe);
    if (router->table.protocol != protocol) {
        if (router->placer.is_running || router->acquiring.queue.count) {
            router_flush(router, FLUSH_AT_NEW_PROTOCOL);
            return;
        }
        substream_table_set_protocol(&router->table, protocol, seq->setup.n_sources);
        intake_set_protocol(&seq->intake, protocol);
    }
    enum intake_result result =
        intake_check(&seq->intake, packet, router_silence_ns(router), &description, &router->error);
    seq->has_packet = result == INTAKE_DESCRIBED;
    router->has_failed = result == INTAKE_FAILED;
    if (result == INTAKE_DESCRIBED)
        router_add(router, &description);
    else if (result == INTAKE_PASSED &&
             (!seq->shots.is_used || packet->kind != PACKET_DATA || shots_add(&seq->shots, packet)))
        router_add(router, packet);
}

/* Kept out of line, so that the short cut for the usual packet stays small. */
__attribute__((noinline)) static void push_through_stages(struct sequencer *seq,
                                                          const struct packet *packet)
{
    struct router *router = &seq->router;
    if (packet->kind == PACKET_MARKER) {
        placer_pass_marker(&router->placer, (enum slice_marker)packet->count);
        return;
    }
    seq->counters.received += packet_is_counted(packet);
    int64_t last_ns = MAX(router_last_arrival_ns(router), seq->probe.last_arrival_ns);
    bool is_silent =
        seq->setup.has_arrival_times && packet->arrival_ns > last_ns + router_silence_ns(router);
    if (probe_wants(&seq->probe, packet, is_silent)) {
        struct probe_context context = probe_context(seq);
        router->has_failed = probe_add(&seq->probe, packet, &context) < 0;
        return;
    }
    seq->packet = *packet;
    seq->has_packet = true;
    route_pending(seq);
}

void sequencer_push(struct sequencer *seq, const struct packet *packet)
{
    struct router *router = &seq->router;
    if (router_is_done(router))
        return;
    if (packet->kind == PACKET_DATA && !router->is_acquiring && !seq->shots.is_used &&
        probe_is_settled(&seq->probe, packet) &&
        (!seq->setup.has_arrival_times || router_is_recent(router, packet->arrival_ns)) &&
        intake_is_plain(&seq->intake, packet, router->max_gap_ns)) {
        seq->counters.received++;
        router_add(router, packet);
    } else {
        push_through_stages(seq, packet);
    }
}

static void settle_probe(struct sequencer *seq, bool is_final)
{
    struct probe_context context = probe_context(seq);
    if (seq->probe.queue.count && !sequencer_is_done(seq))
        seq->router.has_failed = probe_settle(&seq->probe, is_final, &context) < 0;
}

void sequencer_advance_time(struct sequencer *seq, int64_t published_until_ns)
{
    if (!seq->setup.is_live || published_until_ns == INT64_MIN)
        return;
    if (published_until_ns - seq->probe.last_arrival_ns > IDLE_NS)
        settle_probe(seq, false);
    /* What the probe still holds has not reached the router. */
    bool is_holding = seq->probe.queue.count && !seq->probe.is_releasing;
    seq->time_ns =
        is_holding ? held_first(&seq->probe.queue)->packet.arrival_ns : published_until_ns;
    seq->has_time = true;
}

void sequencer_catch_up(struct sequencer *seq)
{
    settle_probe(seq, false);
    seq->must_catch_up = true;
}

void sequencer_report_watermark(struct sequencer *seq)
{
    placer_report_watermark(&seq->router.placer);
}

void sequencer_finish(struct sequencer *seq)
{
    settle_probe(seq, true);
    seq->has_ended = true;
}

/* Does the next piece of work, the oldest first. Returns false if none is left. */
static bool step(struct sequencer *seq)
{
    if (router_step(&seq->router))
        return true;
    bool is_done = sequencer_is_done(seq);
    const struct packet *shot = is_done ? NULL : shots_next(&seq->shots, seq->has_ended);
    if (shot) {
        router_add(&seq->router, shot);
    } else if (!is_done &&
               (seq->has_packet || (seq->has_packet = probe_next(&seq->probe, &seq->packet)))) {
        route_pending(seq);
    } else if (!is_done && seq->has_time) {
        seq->has_time = router_advance_time(&seq->router, seq->time_ns);
    } else if (!is_done && seq->must_catch_up) {
        seq->must_catch_up = router_catch_up(&seq->router);
    } else if (seq->has_ended) {
        seq->has_ended = false;
        router_flush(&seq->router, FLUSH_AT_END);
    } else {
        return false;
    }
    return true;
}

/* It is kept out of line, so that the usual packet, which leaves no work, costs no call. */
__attribute__((noinline)) static const struct seq_event *work_until_event(struct sequencer *seq)
{
    const struct seq_event *event = NULL;
    while (!event && step(seq))
        event = events_take(&seq->events);
    return event;
}

const struct seq_event *sequencer_pop(struct sequencer *seq)
{
    const struct seq_event *event = events_take(&seq->events);
    bool has_work = seq->has_packet || seq->has_time || seq->must_catch_up || seq->has_ended ||
                    seq->probe.is_parsing || seq->probe.is_releasing || seq->shots.n_due ||
                    router_has_work(&seq->router);
    return event || !has_work ? event : work_until_event(seq);
}
