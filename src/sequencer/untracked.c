#include "sequencer/untracked.h"

#include "base/log.h"
#include "sequencer/estimate.h"

/* Returns whether a substream can share a segment with the running one's. If not, it is refused
 * from now on. */
static bool check_description(struct untracked *untracked, struct substream_entry *entry,
                              const struct packet *packet)
{
    const struct segment *segment = &untracked->placer->segment;
    struct description own = substream_table_describe(untracked->table, &entry->context);
    struct description others = description_of_segment(segment);
    bool has_room =
        (substream_table_is_fixed(untracked->table) && !segment->n_groups) || entry->is_member ||
        (segment->n_substreams < MAX_SUBSTREAMS &&
         segment->n_signals + segment->n_groups + segment->interleave + (segment->n_groups > 0) <=
             MAX_SIGNALS);
    /* A format that is inferred from the packets is not known before acquisition. */
    if (untracked->table->protocol->infer_format && own.packet_bits &&
        own.packet_bits == untracked->placer->substreams->seq_state.nominal_bits)
        own.format = others.format;
    if (!own.missing && description_matches(&own, &others) && has_room &&
        admission_fits_blocks(untracked->placer, packet, own.heap_bytes))
        return true;
    log_repeating(
        LEVEL_WARNING, "signal %ju is left out: %s",
        (uintmax_t)substream_table_signal(untracked->table, entry->id, own.interleave),
        own.missing ? "no context packet describes it"
        : has_room
            ? segment->n_groups
                  ? "some of its channels differ from the others in rate, packet size or times"
                  : "its rate or format differs from the others'"
            : "there are too many signals");
    entry->is_refused = true;
    entry->refusal = own.missing ? DROP_NO_CONTEXT : DROP_FOREIGN;
    probation_drop_substream(untracked->probation, entry->id, entry->refusal);
    return false;
}

/* Whether the running segment's substreams have stopped while others go on. Where there are arrival
 * times, that is mostly noticed sooner as silence. */
static bool is_starved(struct untracked *untracked, const struct packet *packet)
{
    if (untracked->unplaced_tick != untracked->placer->tick)
        untracked->unplaced_bits = 0;
    untracked->unplaced_tick = untracked->placer->tick;
    untracked->unplaced_bits += packet->bits;
    return untracked->unplaced_bits > 4 * untracked->placer->lag.joining;
}

static void drop_unwanted(struct untracked *untracked, const struct packet *packet)
{
    untracked->counters->dropped[DROP_FOREIGN]++;
    if (untracked->has_warned_of_unwanted || untracked->table->config->input.signals.count)
        return;
    untracked->has_warned_of_unwanted = true;
    log_warning("signal %ju is left out, because the config or an output needs the signals to stay "
                "as they began; name them with input.signals",
                (uintmax_t)substream_table_signal(untracked->table, packet->substream,
                                                  untracked->placer->segment.interleave));
}

bool untracked_add(struct untracked *untracked, const struct packet *packet)
{
    if (!substream_table_wants(untracked->table, packet->substream)) {
        drop_unwanted(untracked, packet);
        return false;
    }
    struct substream_entry *entry = substream_table_find(untracked->table, packet->substream);
    if (!entry || entry->is_refused) {
        untracked->counters->dropped[entry ? entry->refusal : DROP_STRAY]++;
        return false;
    }
    entry->has_sent = true;
    probation_hold(untracked->probation, NULL, packet, &(struct verdict){.cause = DROP_STRAY});
    double apart_s = admission_out_of_step_s(untracked->placer, packet);
    /* Ending an empty segment would replay the same packets forever. */
    if (!untracked->placer->has_placed ||
        (apart_s != 0 && entry->is_out_of_step && !is_starved(untracked, packet)) ||
        probation_count_agreeing(untracked->probation, NULL, packet) < PERSISTENT_PACKETS ||
        !check_description(untracked, entry, packet))
        return false;
    /* Acquisition would take what it sent earlier for its sequence. */
    if (apart_s == 0)
        probation_drop_out_of_step(untracked->probation, entry->id);
    if (apart_s == 0 || entry->is_out_of_step)
        return true;
    entry->is_out_of_step = true;
    log_repeating(
        LEVEL_WARNING,
        "the clock of signal %ju is %.6g s %s the others', so it is missing until it is in "
        "step; raise input.max_gap if it is merely delayed",
        (uintmax_t)substream_table_signal(untracked->table, entry->id,
                                          untracked->placer->segment.interleave),
        fabs(apart_s), apart_s > 0 ? "ahead of" : "behind");
    return false;
}
