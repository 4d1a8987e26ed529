#include "sequencer/channel_groups.h"

#include "base/log.h"
#include "config/channels.h"

#include <stdlib.h>

/* No packet has this id, so the channels that are put under it count as missing. */
static const uint32_t absent_id = UINT32_MAX;
static const char advice[] =
    "check input.channels.per_packet, input.channels.order, input.interleave and input.format";

int channel_groups_describe(const struct substream_table *table, const struct estimate *reference,
                            struct segment *segment, struct error *err)
{
    struct channels *channels = &segment->channels;
    *channels = reference->description.channels;
    if (!channels->count)
        return 0;
    if (!segment->format.is_complex)
        return error_usage(err, "input.channels needs complex samples, and these are %s",
                           format_label(segment->format).text);
    if (table->counting.local && !channels->block)
        return error_usage(err, "input.channels.order must begin with time, unless packets with a "
                                "counter show where it repeats");
    const struct seq_state *seq_state = &reference->seq_state;
    int64_t bits = table->counting.local  ? (int64_t)channels->block * seq_state->stride_bits
                   : seq_state->has_heaps ? seq_state->block_bits
                                          : seq_state->nominal_bits,
            least = (int64_t)seq_state->stride_bits * channels_run(&channels->order, AXIS_TIME);
    if (reference->skips && !table->counting.local)
        log_repeating(LEVEL_WARNING,
                      "the counter always steps by more than a packet holds; unless the packets "
                      "between go elsewhere, %s",
                      advice);
    if (reference->overlaps && !table->counting.local)
        return error_usage(err, "the counter steps by less than a packet holds; %s", advice);
    if (bits % least || segment->interleave % channels_run(&channels->order, AXIS_SIGNAL) ||
        channels->per_packet % channels_run(&channels->order, AXIS_CHANNEL))
        return error_usage(
            err,
            "a %s of %jd bytes is no whole number of times of %u channels of %u signals in %s; %s",
            seq_state->has_heaps ? "heap" : "payload", (intmax_t)bits / 8, channels->per_packet,
            segment->interleave, format_label(segment->format).text, advice);
    channels->block = channels->block ? channels->block : (uint32_t)(bits / seq_state->stride_bits);
    return 0;
}

int channel_groups_check(const struct substream_table *table, struct candidate_set *set,
                         bool is_first, struct error *err)
{
    const struct estimate *reference = &set->reference->estimate;
    struct seq_state lowest = reference->seq_state;
    lowest.block_offset = reference->lowest->block_offset;
    for (struct candidate *candidate = set->items; candidate < set->items + set->count;
         candidate++) {
        struct estimate *own = &candidate->estimate;
        if (!own->agreeing ||
            (own->seq_state.block_bits == lowest.block_bits &&
             seq_state_fit_blocks(&lowest, own->lowest, candidate->start) == FIT_OK))
            continue;
        if (is_first && !table->is_live)
            return error_set(
                err,
                "the packets of signal %ju from channel %d differ from the others in size, or "
                "do not begin at the same times; choose with input.signals",
                (uintmax_t)substream_table_signal(table, own->id, own->description.interleave),
                channels_first(&table->config->input, own->id));
        own->agreeing = 0;
    }
    return 0;
}

static int compare_ids(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* Lists the ids of a signal's groups in ascending order, and returns their number. */
static size_t list_groups(const struct input_config *input, const struct candidate_set *set,
                          uint32_t signal_id, uint32_t *ids)
{
    size_t count = 0;
    if (input->channel_starts == 1)
        ids[count++] = signal_id;
    for (const struct candidate *candidate = set->items; candidate < set->items + set->count;
         candidate++)
        if (input->channel_starts > 1 &&
            (candidate->estimate.agreeing || candidate->is_out_of_step) &&
            channels_signal_id(input, candidate->estimate.id) == signal_id)
            ids[count++] = candidate->estimate.id;
    qsort(ids, count, sizeof(*ids), compare_ids);
    return count;
}

/* Returns the substream with this id, which it adds if need be, or NULL if there is no room. */
static struct substream *take_substream(struct segment *segment, struct substream *substreams,
                                        uint32_t id)
{
    struct substream *substream = substreams;
    while (substream < substreams + segment->n_substreams && substream->id != id)
        substream++;
    if (substream < substreams + segment->n_substreams)
        return substream;
    if (segment->n_substreams == MAX_SUBSTREAMS ||
        segment->n_signals + segment->n_substreams == MAX_SIGNALS)
        return NULL;
    *substream = (struct substream){.id = id};
    segment->n_substreams++;
    return substream;
}

static int refuse_too_many(struct error *err)
{
    return error_set(
        err,
        "more than %d channel groups, or %d with their signals; choose with input.signals "
        "or input.channels.count",
        MAX_SUBSTREAMS, MAX_SIGNALS);
}

int channel_groups_assign(const struct substream_table *table, const struct candidate_set *set,
                          struct segment *segment, struct substream *substreams, struct error *err)
{
    const struct input_config *input = &table->config->input;
    const struct channels *channels = &segment->channels;
    unsigned n_absent = 0;
    for (struct signal_info *signal = segment->signals;
         signal < segment->signals + segment->n_signals; signal++) {
        uint32_t ids[COUNT_OF(set->items)];
        size_t count = list_groups(input, set, (uint32_t)(signal->id / segment->interleave), ids);
        int64_t end = 0, n_present = 0;
        signal->substream = MAX_SUBSTREAMS;
        for (size_t i = 0; i < count; i++) {
            struct substream *substream = take_substream(segment, substreams, ids[i]);
            if (!substream)
                return refuse_too_many(err);
            int64_t first = channels_first(input, ids[i]), begin = MAX(first, end);
            if (i && first < end)
                return error_usage(err,
                                   "packets of signal %ju begin at channels %d and %jd, so they "
                                   "cannot hold %u each; set input.channels.per_packet",
                                   (uintmax_t)signal->id, channels_first(input, ids[i - 1]),
                                   (intmax_t)first, channels->per_packet);
            end = MIN(first + channels->per_packet, channels->count);
            substream->n_signals += (unsigned)(end - begin);
            n_present += end - begin;
            signal->substream = MIN(signal->substream, (unsigned)(substream - substreams));
        }
        if (n_present < channels->count && !n_absent)
            log_repeating(LEVEL_WARNING,
                          "only %jd of the %u channels of signal %ju arrive; if that is meant, set "
                          "input.channels.count and input.header.channel.first",
                          (intmax_t)n_present, channels->count, (uintmax_t)signal->id);
        n_absent += channels->count - (unsigned)n_present;
    }
    for (; segment->n_groups < segment->n_substreams; segment->n_groups++) {
        uint32_t id = substreams[segment->n_groups].id;
        segment->signals[segment->n_signals + segment->n_groups] =
            (struct signal_info){(uint64_t)channels_signal_id(input, id) * segment->interleave,
                                 segment->n_groups, .first_channel = channels_first(input, id)};
    }
    struct substream *absent = n_absent ? take_substream(segment, substreams, absent_id) : NULL;
    if (n_absent && !absent)
        return refuse_too_many(err);
    if (absent)
        absent->n_signals = n_absent;
    for (unsigned i = 0; i < segment->n_signals; i++)
        segment->signals[i].substream =
            MIN(segment->signals[i].substream, segment->n_substreams - 1);
    return 0;
}
