#include "sequencer/router.h"

#include "base/log.h"
#include "sequencer/describe.h"
#include "sequencer/estimate.h"

void router_open(struct router *router, const struct sequencer_setup *setup,
                 struct counters *counters, struct events *events, struct held_pool *pool)
{
    const struct config *config = setup->config;
    router->counters = counters;
    substream_table_init(&router->table, config_ref(config), setup->is_live);
    /* A capture's times have the jitter of the host that made it, which its reader cannot help. */
    router->max_gap_ns =
        MAX((int64_t)(config->input.max_gap * 1e9L), setup->is_live ? 0 : 20 * NS_PER_MS);
    router->placer.input = &config->input;
    router->placer.counters = counters;
    router->placer.events = events;
    router->placer.timebase = &router->acquiring.timebase;
    router->placer.seconds_left =
        config->duration > 0 && !setup->is_live ? config->duration : INFINITY;
    router->probation = (struct probation){
        .replay = &router->replay, .counters = counters, .placer = &router->placer};
    router->acquiring = (struct acquire_queue){.replay = &router->replay,
                                               .setup = setup,
                                               .table = &router->table,
                                               .counters = counters,
                                               .timebase = {setup, .record_clock.setup = setup},
                                               .split.reason = "the input began"};
    router->untracked =
        (struct untracked){&router->table, &router->placer, &router->probation, counters};
    held_init(&router->probation.queue, pool);
    held_init(&router->acquiring.queue, pool);
    held_init(&router->replay, pool);
    router->is_acquiring = true;
}

static void release_copies(struct router *router)
{
    for (size_t i = 0; i < COUNT_OF(router->in_use); i++) {
        if (router->in_use[i])
            held_release(router->replay.pool, router->in_use[i]);
        router->in_use[i] = NULL;
    }
}

void router_close(struct router *router)
{
    release_copies(router);
    placer_close(&router->placer);
    held_clear(&router->probation.queue);
    held_clear(&router->acquiring.queue);
    held_clear(&router->replay);
    config_unref(router->table.config);
}

static void split_segment(struct router *router, struct split split)
{
    router->is_acquiring = true;
    acquire_queue_begin(&router->acquiring, &router->placer, split);
    placer_prepare_end(&router->placer, &split);
    probation_requeue(&router->probation);
}

static void follow_jump(struct router *router, struct jump jump)
{
    if (jump.first) {
        router->collisions.conflicts[placer_index(&router->placer, jump.substream)].count = 0;
        router->in_use[1] = jump.first;
        placer_take_at(&router->placer, jump.substream, &jump.first->packet, jump.position);
    } else if (jump.substream) {
        collisions_add_restart(&router->collisions, jump.substream, &jump.origin);
        split_segment(router, (struct split){jump.reason, router->placer.end, jump.substream});
    }
}

/* A live run keeps to the flow that came first. A capture can be read again with a filter, so its
 * run stops, and discards the samples that may mix both flows. */
static void handle_collision(struct router *router, struct substream *substream, int64_t now_ns)
{
    struct collision collision = router->collisions.found;
    struct origin flow = collision.flow, newcomer = collision.newcomer;
    uintmax_t signal = substream_table_signal(&router->table, collision.substream,
                                              router->placer.segment.interleave);
    char flows[96] = "";
    if (flow.port != newcomer.port || flow.sender_port == newcomer.sender_port)
        text_append(flows, sizeof(flows), "to ports %u and %u", flow.port, newcomer.port);
    else
        text_append(flows, sizeof(flows), "from source ports %u and %u", flow.sender_port,
                    newcomer.sender_port);
    if (origin_equal(&flow, &newcomer)) {
        log_repeating(LEVEL_WARNING,
                      "signal %ju keeps repeating its counts with other samples, which are dropped "
                      "as stray; if the packets hold several signals, set input.header.signal",
                      signal);
    } else if (router->table.is_live) {
        log_repeating(
            LEVEL_WARNING,
            "two senders, %s, both send signal %ju; the second is dropped as foreign, and "
            "the last rows before this may hold samples of both",
            flows, signal);
        collisions_block(&router->collisions, now_ns);
        if (substream_find_flow(substream, &newcomer) < substream->n_flows)
            split_segment(
                router, (struct split){"a second sender was found", router->placer.end, substream});
    } else {
        error_describe(&router->error, true,
                       "two flows, %s, both carry signal %ju and do not fit together; choose one "
                       "with input.filter (`wirefft inspect` lists them)",
                       flows, signal);
        placer_discard(&router->placer);
        router->has_failed = true;
    }
}

static void route_untracked(struct router *router, const struct packet *packet)
{
    if (untracked_add(&router->untracked, packet))
        split_segment(router, (struct split){"a new signal began", router->placer.end,
                                             .has_new_substream = true,
                                             .new_substream = packet->substream});
}

static void put_on_probation(struct router *router, struct substream *substream,
                             const struct packet *packet, const struct verdict *verdict)
{
    struct probation *probation = &router->probation;
    /* Ending an empty segment would replay the same packets forever. */
    if (!router->placer.has_placed) {
        router->counters->dropped[verdict->cause]++;
        return;
    }
    probation_hold(probation, substream, packet, verdict);
    /* A flow that has fitted so far may merely be delayed. */
    bool contradicts = verdict->is_conflict ||
                       (substream_find_flow(substream, &packet->origin) == substream->n_flows &&
                        verdict->cause != DROP_LATE &&
                        probation_count_agreeing(probation, substream, packet) >= AGREEING_PACKETS);
    if (contradicts &&
        collisions_add_conflict(&router->collisions, placer_index(&router->placer, substream),
                                substream, packet))
        handle_collision(router, substream, packet->arrival_ns);
    else
        follow_jump(router, probation_find_jump(probation, substream, packet));
}

/* Returns false if the packet belongs to the next segment, whose acquisition has then begun. */
static bool route_to_segment(struct router *router, const struct packet *packet)
{
    struct substream *substream = placer_find_tracked(&router->placer, packet->substream);
    if (!substream) {
        route_untracked(router, packet);
        return true;
    }
    if (router->collisions.has_displaced &&
        collisions_check_displaced(&router->collisions, substream, packet)) {
        handle_collision(router, substream, packet->arrival_ns);
        router->counters->dropped[DROP_STRAY]++;
        return true;
    }
    int64_t old_head = substream->seq_state.position;
    struct verdict verdict = admission_take(&router->placer, substream, packet);
    if (verdict.action == VERDICT_ADVANCED && router->probation.queue.count)
        probation_review(&router->probation, substream, old_head);
    else if (verdict.action == VERDICT_HOLD)
        put_on_probation(router, substream, packet, &verdict);
    else if (verdict.action == VERDICT_SPLIT)
        split_segment(router, (struct split){verdict.reason, verdict.position,
                                             verdict.is_broken ? substream : NULL});
    return verdict.action != VERDICT_SPLIT;
}

static void route_data(struct router *router, const struct packet *packet)
{
    /* Queue the original packet, not the repacked one, because its context may still change. */
    struct packet repacked;
    const struct packet *packed = packet;
    if (router->table.must_convert) {
        repacked = *packet;
        describe_convert(&router->table, &repacked, router->repacked);
        packed = &repacked;
    }
    bool is_taken = router->is_acquiring ? admission_take_straggler(&router->placer, packed)
                                         : route_to_segment(router, packed);
    if (!is_taken && acquire_queue_add(&router->acquiring, packet))
        router->resolve = RESOLVE_NOW;
}

static void route_context(struct router *router, const struct packet *packet)
{
    /* Context is kept even if the substream seems unwanted, because its signal ids depend on its
     * channel count. */
    struct substream_entry *entry = substream_table_find(&router->table, packet->substream);
    struct substream *substream = placer_find_tracked(&router->placer, packet->substream);
    struct context_effect effect = {0};
    /* While packets are being held, the sender may have restarted with an earlier time. */
    if (entry && (!substream || probation_streak(&router->probation, substream) ||
                  !describe_is_stale(substream, entry, packet)))
        effect = describe_apply(&router->table, entry, packet);
    if (effect.must_queue)
        acquire_queue_add_change(&router->acquiring, packet);
    else
        router->counters->context += packet->kind == PACKET_CONTEXT;
    if (!effect.change || !substream)
        return;
    int64_t position = describe_change_position(substream, packet, router->placer.end);
    if (!router->is_acquiring)
        split_segment(router, (struct split){effect.change, position});
    placer_cut_off(substream, position);
}

/* Applies a data packet's format code as if it were a context packet of its own. */
static void route_format_code(struct router *router, const struct packet *packet)
{
    struct substream_table *table = &router->table;
    struct substream_entry *entry = substream_table_find(table, packet->substream);
    if (!entry || entry->format_code == packet->format_code)
        return;
    struct packet metadata = *packet;
    metadata.kind = PACKET_METADATA;
    metadata.bits = 0;
    route_context(router, &metadata);
    entry->format_code = packet->format_code;
}

/* Kept out of line, so that the short cut in router_add stays small. */
__attribute__((noinline)) static void route(struct router *router, const struct packet *packet)
{
    if (router->collisions.n_blocks && packet_is_counted(packet) &&
        collisions_is_blocked(&router->collisions, packet, router_silence_ns(router)))
        router->counters->dropped[DROP_FOREIGN]++;
    else if (packet->kind == PACKET_DATA)
        route_data(router, packet);
    else
        route_context(router, packet);
}

void router_add(struct router *router, const struct packet *packet)
{
    if (packet->kind == PACKET_DATA && packet->format_code)
        route_format_code(router, packet);
    bool is_plain = packet->kind == PACKET_DATA && !router->is_acquiring &&
                    !router->table.must_convert && !router->collisions.n_blocks &&
                    !router->collisions.has_displaced;
    struct substream *substream =
        is_plain ? placer_find_tracked(&router->placer, packet->substream) : NULL;
    if (!substream || !placer_take_expected(&router->placer, substream, packet))
        route(router, packet);
    else if (router->probation.queue.count)
        probation_review(&router->probation, substream,
                         substream->seq_state.position - packet->bits);
}

/* A triggered sender is never silent. But its next packets may be far off, so a live run goes on
 * with those that it has. */
static bool advance_between_records(struct router *router, int64_t now_ns)
{
    const int64_t patience_ns = 50 * NS_PER_MS;
    const struct held *oldest =
        held_first(router->is_acquiring ? &router->acquiring.queue : &router->probation.queue);
    bool is_due = oldest && now_ns - oldest->packet.arrival_ns > patience_ns;
    if (router->is_acquiring) {
        if (is_due && acquire_queue_may_resolve(&router->acquiring))
            router->resolve = RESOLVE_NOW;
        return router->resolve;
    }
    placer_age(&router->placer, now_ns, patience_ns);
    struct jump jump = is_due ? probation_find_last_jump(&router->probation) : (struct jump){0};
    follow_jump(router, jump);
    return jump.substream;
}

bool router_advance_time(struct router *router, int64_t now_ns)
{
    if (router->placer.input->record_samples)
        return router->table.is_live && advance_between_records(router, now_ns);
    struct acquire_queue *acquiring = &router->acquiring;
    int64_t idle_ns = now_ns - router_last_arrival_ns(router),
            silence_ns = router_silence_ns(router);
    /* The clock of the host that made a capture may have been set back. */
    if (idle_ns < -silence_ns && !router->table.is_live)
        router->placer.last_arrival_ns = acquiring->last_arrival_ns = now_ns;
    bool is_idle = router->table.is_live && idle_ns > IDLE_NS + 2 * acquiring->packet_ns;
    if ((idle_ns <= silence_ns && !is_idle) ||
        (!router->placer.is_running && !acquiring->queue.count) ||
        acquire_queue_needs_context(acquiring, now_ns))
        return false;
    if (idle_ns > silence_ns)
        router_flush(router, FLUSH_AT_SILENCE);
    else if (acquire_queue_may_resolve(acquiring))
        router->resolve = RESOLVE_NOW;
    return router->flush || router->resolve;
}

bool router_catch_up(struct router *router)
{
    if (router->is_acquiring && acquire_queue_may_resolve(&router->acquiring))
        router->resolve = RESOLVE_NOW;
    else
        placer_catch_up(&router->placer);
    return router->resolve;
}

void router_flush(struct router *router, enum flush flush)
{
    router->flush = flush;
    /* With no segment running, a lone packet before the silence is as likely to be a stray as one
     * after it. */
    router->acquiring.follows_silence |= flush == FLUSH_AT_SILENCE && !router->placer.is_running;
}

static void resolve(struct router *router)
{
    int rc = acquire_queue_resolve(&router->acquiring, &router->placer,
                                   router->resolve == RESOLVE_FINALLY, &router->error);
    router->resolve = RESOLVE_LATER;
    router->has_failed |= rc < 0;
    /* What arrives on the wire may change, so it never keeps a service from being restarted. */
    router->error.usage &= !router->table.is_live;
    if (rc <= 0)
        return;
    router->is_acquiring = false;
    probation_begin(&router->probation, router->table.counting);
    collisions_begin(&router->collisions);
}

static void continue_flush(struct router *router)
{
    if (!router_is_done(router) && router->acquiring.queue.count) {
        router->resolve = RESOLVE_FINALLY;
        return;
    }
    struct jump jump =
        router_is_done(router) ? (struct jump){0} : probation_finish(&router->probation);
    if (jump.substream) {
        follow_jump(router, jump);
        return;
    }
    if (router->placer.is_running) {
        acquire_queue_note_end(&router->acquiring, &router->placer, true);
        placer_end(&router->placer);
    }
    router->is_acquiring = true;
    if (router->flush != FLUSH_AT_END) {
        router->acquiring.follows_silence = true;
        if (router->acquiring.timebase.has_run)
            router->acquiring.split =
                (struct split){router->flush == FLUSH_AT_SILENCE
                                   ? "the input was silent for longer than input.max_gap"
                                   : "the protocol changed"};
    } else if (!router->acquiring.timebase.has_run && router->acquiring.short_bytes &&
               !router->table.is_live && !router->has_failed) {
        router->error = router->acquiring.shortage;
        router->has_failed = true;
    }
    router->flush = FLUSH_NONE;
}

bool router_step(struct router *router)
{
    release_copies(router);
    bool is_done = router_is_done(router);
    /* Ending the segment is a step of its own, so that the counters read at its end are its own. */
    if (router->resolve && !is_done && router->placer.is_running) {
        acquire_queue_note_end(&router->acquiring, &router->placer, false);
        placer_end(&router->placer);
    } else if (router->resolve && !is_done) {
        resolve(router);
    } else if (router->replay.count && !is_done) {
        router->in_use[0] = held_remove(&router->replay, held_first(&router->replay));
        route(router, &router->in_use[0]->packet);
    } else if (router->flush) {
        continue_flush(router);
    } else {
        return false;
    }
    return true;
}
