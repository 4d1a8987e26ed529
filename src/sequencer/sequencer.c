#include "sequencer/sequencer.h"

#include "base/memory.h"
#include "sequencer/probe.h"
#include "sequencer/router.h"

#include <stdlib.h>

struct sequencer {
    struct sequencer_setup setup;
    struct counters counters;
    struct events events;
    struct held_pool pool;
    struct probe probe;
    struct router router;

    /* The requests that are left for sequencer_pop. */
    enum flush flush;
    const struct packet *pushed;
};

struct sequencer *sequencer_create(const struct sequencer_setup *setup)
{
    struct sequencer *seq = memory_new(1, sizeof(*seq));
    seq->setup = *setup;
    probe_open(&seq->probe, &seq->setup, &seq->counters, &seq->pool);
    router_open(&seq->router, &seq->setup, &seq->counters, &seq->events, &seq->pool);
    return seq;
}

void sequencer_destroy(struct sequencer *seq)
{
    if (!seq)
        return;
    probe_close(&seq->probe);
    router_close(&seq->router);
    held_pool_clear(&seq->pool);
    free(seq->events.items);
    free(seq);
}

struct counters sequencer_counters(const struct sequencer *seq)
{
    const struct router *router = &seq->router;
    struct counters counters = seq->counters;
    counters.held = held_received(&seq->probe.queue) + held_received(&router->acquiring.queue) +
                    held_received(&router->probation.queue) + held_received(&router->replay);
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

static int64_t last_arrival_ns(const struct sequencer *seq)
{
    return MAX(MAX(seq->probe.last_arrival_ns, seq->router.acquiring.last_arrival_ns),
               seq->router.placer.last_arrival_ns);
}

double sequencer_clock_offset_s(const struct sequencer *seq)
{
    const struct placer *placer = &seq->router.placer;
    if (!placer->is_running || seq->router.is_acquiring || !seq->setup.has_arrival_times)
        return NAN;
    int64_t samples = placer->end / segment_stride_bits(&placer->segment);
    return (double)((long double)segment_time_ns(&placer->segment, samples) -
                    last_arrival_ns(seq)) *
           1e-9;
}

void sequencer_reconfigure(struct sequencer *seq, const struct config *config)
{
    struct substream_table *table = &seq->router.table;
    config_unref(table->config);
    table->config = config_ref(config);
    if (seq->router.placer.is_running)
        substream_table_fix_signals(table, &seq->router.placer.segment);
}

static void request_flush(struct sequencer *seq, enum flush flush)
{
    struct router *router = &seq->router;
    if (seq->probe.queue.count && !router_is_done(router))
        router->has_failed = probe_choose(&seq->probe, router->table.config, &router->error) < 0;
    seq->flush = flush;
}

void sequencer_advance_time(struct sequencer *seq, int64_t published_until_ns)
{
    struct router *router = &seq->router;
    if (seq->setup.is_live &&
        (router->placer.is_running || router->acquiring.queue.count || seq->probe.queue.count) &&
        !router_is_done(router) &&
        (double)published_until_ns - (double)last_arrival_ns(seq) >
            (double)seq->setup.config->input.max_gap * 1e9 &&
        !acquire_queue_needs_context(&router->acquiring, published_until_ns))
        request_flush(seq, FLUSH_AT_SILENCE);
}

void sequencer_push(struct sequencer *seq, const struct packet *packet)
{
    sequencer_advance_time(seq, packet->arrival_ns);
    seq->pushed = packet;
}

void sequencer_report_watermark(struct sequencer *seq)
{
    placer_report_watermark(&seq->router.placer);
}

void sequencer_finish(struct sequencer *seq)
{
    request_flush(seq, FLUSH_AT_END);
}

static void route(struct sequencer *seq, const struct packet *packet)
{
    struct substream_table *table = &seq->router.table;
    if (table->protocol != seq->probe.protocol)
        substream_table_set_protocol(table, seq->probe.protocol, seq->setup.n_sources);
    router_add(&seq->router, packet);
}

static void accept_pushed(struct sequencer *seq)
{
    struct router *router = &seq->router;
    const struct packet *packet = seq->pushed;
    seq->pushed = NULL;
    seq->counters.received += packet->kind != PACKET_METADATA && packet->kind != PACKET_MARKER;
    if (packet->kind == PACKET_MARKER)
        placer_pass_marker(&router->placer, (enum slice_marker)packet->count);
    else if (packet->kind == PACKET_UNPARSED ||
             (packet->kind == PACKET_METADATA && !seq->probe.protocol))
        router->has_failed =
            probe_add(&seq->probe, packet, router->table.config, &router->error) < 0;
    else
        route(seq, packet);
}

/* Does the next piece of work, the oldest first. Returns false if none is left. */
static bool step(struct sequencer *seq)
{
    struct packet parsed;
    if (router_step(&seq->router))
        return true;
    if (!sequencer_is_done(seq) && probe_next(&seq->probe, &parsed)) {
        route(seq, &parsed);
    } else if (seq->flush) {
        if (seq->flush == FLUSH_AT_END)
            acquire_queue_needs_context(&seq->router.acquiring, last_arrival_ns(seq));
        router_flush(&seq->router, seq->flush);
        seq->flush = FLUSH_NONE;
    } else if (seq->pushed && !sequencer_is_done(seq)) {
        accept_pushed(seq);
    } else {
        return false;
    }
    return true;
}

const struct seq_event *sequencer_pop(struct sequencer *seq)
{
    const struct seq_event *event;
    while (!(event = events_take(&seq->events)) && step(seq))
        continue;
    return event;
}
