#include "sequencer/signals.h"

#include "config/channels.h"
#include "sequencer/channel_groups.h"

#include <stdlib.h>

static int compare_ids(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Writes the segment's signal ids to `ids`, in output order. Returns their number, or -1. */
static int list_signals(struct substream_table *table, const struct candidate_set *set,
                        uint64_t *ids, struct error *err)
{
    uint64_t interleave = set->reference->estimate.description.interleave;
    size_t n_substreams = table->n_fixed_substreams ? table->n_fixed_substreams : set->count;
    unsigned count = 0;
    for (; count < table->n_wanted; count++)
        ids[count] = table->wanted[count];
    for (size_t i = 0; i < n_substreams && !table->n_wanted; i++) {
        if (!table->n_fixed_substreams && !set->items[i].estimate.agreeing &&
            !set->items[i].is_out_of_step)
            continue;
        uint64_t first =
            table->n_fixed_substreams
                ? i * interleave
                : substream_table_signal(table, set->items[i].estimate.id, (unsigned)interleave);
        /* Each channel group of a signal has its id. */
        bool is_listed = false;
        for (unsigned at = 0; at < count; at += (unsigned)interleave)
            is_listed |= ids[at] == first;
        for (uint64_t interleave_index = 0; !is_listed && interleave_index < interleave;
             interleave_index++) {
            if (count == MAX_SIGNALS)
                return error_set(err, "more than %d signals; choose with input.signals",
                                 MAX_SIGNALS);
            ids[count++] = first + interleave_index;
        }
    }
    if (!table->n_wanted)
        qsort(ids, count, sizeof(*ids), compare_ids);

    return (int)count;
}

static int assign_substreams(struct segment *segment, struct substream *substreams,
                             struct error *err)
{
    for (struct signal_info *signal = segment->signals;
         signal < segment->signals + segment->n_signals; signal++) {
        uint32_t id = (uint32_t)(signal->id / segment->interleave);
        while (signal->substream < segment->n_substreams && substreams[signal->substream].id != id)
            signal->substream++;
        if (signal->substream == MAX_SUBSTREAMS)
            return error_set(err, "more than %d signal ids; choose with input.signals",
                             MAX_SUBSTREAMS);
        if (signal->substream == segment->n_substreams)
            substreams[segment->n_substreams++] = (struct substream){.id = id};
        substreams[signal->substream].n_signals++;
    }
    return 0;
}

int signals_assign(struct substream_table *table, const struct candidate_set *set,
                   struct segment *segment, struct substream *substreams, struct error *err)
{
    const struct config *config = table->config;
    uint64_t ids[MAX_SIGNALS], interleave = segment->interleave;
    int count = list_signals(table, set, ids, err);
    if (count < 0)
        return -1;
    size_t needed = MAX(config_listed_signals(config), 2);
    if (config_check_signal_count(config, (size_t)count, err) < 0)
        return (size_t)count < needed && !substream_table_is_fixed(table) ? 0 : -1;

    segment->may_be_sub_bands = table->protocol->has_sub_bands && !config->input.frequency.count;
    for (int i = 0; i < count; i++) {
        const struct substream_entry *entry = substream_table_find(
            table, (uint32_t)(ids[i] / interleave * config->input.channel_starts));
        struct context context = entry ? entry->context : (struct context){0};
        struct description description = substream_table_describe(table, &context);
        substream_table_report_overrides(table, &context);
        segment->signals[segment->n_signals++] = (struct signal_info){
            .id = ids[i],
            .interleave_index = (unsigned)(ids[i] % interleave),
            .reference_db = description.reference_db,
        };
    }
    if ((segment->channels.count ? channel_groups_assign(table, set, segment, substreams, err)
                                 : assign_substreams(segment, substreams, err)) < 0)
        return -1;
    substream_table_tune(table, &config->input, segment);
    return 1;
}
