#include "sequencer/router.h"

#include "base/log.h"
#include "sequencer/describe.h"
#include "sequencer/estimate.h"

void router_open(struct router *router, const struct sequencer_setup *setup,
                 struct counters *counters, struct events *events, struct held_pool *pool)
{
    const struct config *config = setup->config;
    router->counters = counters;
    substream_table_init(&router->table, config_ref(config));
    router->placer.input = &config->input;
    router->placer.counters = counters;
    router->placer.events = events;
    router->placer.seconds_left =
        config->duration > 0 && !setup->is_live ? config->duration : INFINITY;
    router->probation = (struct probation){
        .replay = &router->replay, .counters = counters, .placer = &router->placer};
    router->acquiring = (struct acquire_queue){.replay = &router->replay,
                                               .setup = setup,
                                               .table = &router->table,
                                               .counters = counters,
                                               .split.reason = "the input began"};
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
    router->acquiring.split = split;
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
        collisions_add_restart(&router->collisions, jump.substream, jump.flow);
        split_segment(router, (struct split){jump.reason, router->placer.end, jump.substream});
    }
}

/* Samples that are placed but not yet processed may mix both flows, so they are discarded. */
static void fail_on_collision(struct router *router)
{
    struct collision collision = router->collisions.found;
    error_describe(&router->error, true,
                   "two flows, to ports %u and %u, both carry signal %u and do not fit together; "
                   "choose one with input.filter (`wirefft inspect` lists them)",
                   collision.flow & 0xFFFF, collision.other_flow & 0xFFFF, collision.substream);
    placer_discard(&router->placer);
    router->has_failed = true;
}

/* Starts a new segment that includes this substream. If the substream cannot join the others, drops
 * its packets instead. */
static void begin_new_substream(struct router *router, uint32_t id)
{
    const struct segment *segment = &router->placer.segment;
    struct substream_entry *entry = substream_table_find(&router->table, id);
    struct description own = {.missing = CONTEXT_FORMAT};
    struct description others = {.format = segment->format,
                                 .rate_hz = segment->rate_hz,
                                 .interleave = segment->interleave,
                                 .inverted = segment->inverted};
    if (entry)
        own = substream_table_describe(&router->table, &entry->context);
    bool has_room = substream_table_is_fixed(&router->table) ||
                    (segment->n_substreams < MAX_SUBSTREAMS &&
                     segment->n_signals + segment->interleave <= MAX_SIGNALS);

    if (own.missing || !description_matches(&own, &others) || !has_room) {
        enum drop_cause cause = own.missing ? DROP_NO_CONTEXT : DROP_FOREIGN;
        log_repeating(LEVEL_WARNING, "signal %u is left out: %s", id,
                      own.missing ? "no context packet describes it"
                      : has_room  ? "its rate or format differs from the others'"
                                  : "there are too many signals");
        if (entry) {
            entry->is_refused = true;
            entry->refusal = cause;
        }
        probation_drop_substream(&router->probation, id, cause);
        return;
    }
    split_segment(router, (struct split){"a new signal began", router->placer.end,
                                         .has_new_substream = true, .new_substream = id});
}

static void route_untracked(struct router *router, const struct packet *packet)
{
    if (!substream_table_wants(&router->table, packet->substream)) {
        router->counters->dropped[DROP_FOREIGN]++;
        return;
    }
    const struct substream_entry *entry = substream_table_find(&router->table, packet->substream);
    /* Ending an empty segment would replay the same packets forever. */
    if ((entry && entry->is_refused) || !router->placer.has_placed) {
        router->counters->dropped[entry && entry->is_refused ? entry->refusal : DROP_STRAY]++;
        return;
    }
    probation_hold(&router->probation, NULL, packet, DROP_STRAY, false);
    if (probation_count_agreeing(&router->probation, NULL, packet) >= PERSISTENT_PACKETS)
        begin_new_substream(router, packet->substream);
}

static void put_on_probation(struct router *router, struct substream *substream,
                             const struct packet *packet, struct verdict verdict)
{
    struct probation *probation = &router->probation;
    /* Ending an empty segment would replay the same packets forever. */
    if (!router->placer.has_placed) {
        router->counters->dropped[verdict.cause]++;
        return;
    }
    probation_hold(probation, substream, packet, verdict.cause, verdict.is_early);
    if (packet->flow != substream->flow && verdict.cause != DROP_LATE &&
        (verdict.cause == DROP_DUPLICATE ||
         probation_count_agreeing(probation, substream, packet) >= AGREEING_PACKETS) &&
        collisions_add_conflict(&router->collisions, placer_index(&router->placer, substream),
                                substream, packet))
        fail_on_collision(router);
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
        fail_on_collision(router);
        router->counters->dropped[DROP_STRAY]++;
        return true;
    }
    int64_t old_head = substream->seq_state.position;
    struct verdict verdict = placer_take(&router->placer, substream, packet);
    if (verdict.action == VERDICT_ADVANCED && router->probation.queue.count)
        probation_review(&router->probation, substream, old_head);
    else if (verdict.action == VERDICT_HOLD)
        put_on_probation(router, substream, packet, verdict);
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
    if (router->table.has_packing) {
        repacked = *packet;
        describe_repack(&router->table, &repacked, router->repacked);
        packed = &repacked;
    }
    bool is_taken = router->is_acquiring ? placer_take_straggler(&router->placer, packed)
                                         : route_to_segment(router, packed);
    if (!is_taken && acquire_queue_add(&router->acquiring, packet))
        router->resolve = RESOLVE_NOW;
}

static void route_context(struct router *router, const struct packet *packet)
{
    /* A format code applies even if the substream seems unwanted, because its signal ids depend on
     * its channel count. */
    bool is_wanted = packet->format_code || router->table.counting.local ||
                     substream_table_wants(&router->table, packet->substream);
    struct substream_entry *entry =
        is_wanted ? substream_table_find(&router->table, packet->substream) : NULL;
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
    if (effect.change && substream && !router->is_acquiring)
        split_segment(router,
                      (struct split){effect.change, describe_change_position(substream, packet,
                                                                             router->placer.end)});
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

    /* This protocol has no context packets, so what the header lacks will never be known. */
    if (!table->protocol->write_context && !router->acquiring.has_run &&
        substream_table_wants(table, entry->id) &&
        substream_table_describe(table, &entry->context).missing) {
        substream_table_refuse_undescribed(table, entry, &router->error);
        router->has_failed = true;
    }
}

static void route(struct router *router, const struct packet *packet)
{
    if (packet->kind == PACKET_DATA)
        route_data(router, packet);
    else
        route_context(router, packet);
}

void router_add(struct router *router, const struct packet *packet)
{
    if (packet->kind == PACKET_DATA && packet->format_code)
        route_format_code(router, packet);
    if (packet->kind == PACKET_DROP)
        router->counters->dropped[packet->cause]++;
    else if (packet->kind == PACKET_OTHER)
        router->counters->context++;
    else if (router_is_done(router))
        router->counters->received -= packet->kind != PACKET_METADATA;
    else
        route(router, packet);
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
    if (rc <= 0)
        return;
    router->is_acquiring = false;
    probation_begin(&router->probation, router->table.counting);
    collisions_begin(&router->collisions);
}

static void continue_flush(struct router *router)
{
    struct jump jump = {0};
    if (!router_is_done(router) && router->acquiring.queue.count) {
        router->resolve = RESOLVE_FINALLY;
        return;
    }
    if (!router_is_done(router) && (jump = probation_finish(&router->probation)).substream) {
        follow_jump(router, jump);
        return;
    }
    if (router->placer.is_running)
        placer_end(&router->placer);
    router->is_acquiring = true;
    if (router->flush == FLUSH_AT_SILENCE) {
        router->acquiring.follows_silence = true;
        if (router->acquiring.has_run)
            router->acquiring.split.reason = "the input was silent for longer than input.max_gap";
    }
    router->flush = FLUSH_NONE;
}

bool router_step(struct router *router)
{
    release_copies(router);
    bool is_done = router_is_done(router);
    /* Ending the segment is a step of its own, so that the counters read at its end are its own. */
    if (router->resolve && !is_done && router->placer.is_running) {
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
