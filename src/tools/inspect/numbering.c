#include "tools/inspect/numbering.h"

#include "base/clock.h"
#include "protocol/field.h"

#include <stdlib.h>

enum {
    MIN_PACKETS = 8,
    SEARCHED_PAIRS = 600,
    CARRY_PAIRS = 300, /* of one signal, among which a counter's lowest byte is sure to carry */
};

/* Of two counters, the one of samples is the better: it shows a pause in the sender, and a status
 * packet does not move it. A clock is taken only if it is seen to tell more. */
static bool is_better(const struct counter_guess *other, const struct counter_guess *best,
                      const struct pairs *pairs)
{
    if (best->step != 1 || other->step == 1 || other->regularity < best->regularity - 0.05)
        return false;
    bool differs = false;
    for (size_t i = 0; i < pairs->count; i++) {
        int64_t steps = counter_steps(other, pair_change(&pairs->items[i], other->field));
        if (steps == INT64_MAX)
            return false;
        differs |= steps != pair_change(&pairs->items[i], best->field);
    }
    return counter_fits_payload(other, pairs->packet_bytes) ||
           (differs && other->step <= UINT32_MAX && other->field.bytes >= 4);
}

static bool has_steady_byte(const struct pairs *pairs)
{
    for (size_t at = 0; at < MIN(pairs->packet_bytes, SEARCHED_BYTES); at++)
        if (pairs_steadiness(pairs, at) > 0.6)
            return true;
    return false;
}

static struct numbering try_signal(struct flow_group group, struct header_field signal, size_t most)
{
    struct pairs pairs = pairs_make(group, signal, most);
    struct numbering numbering = {signal, pairs.n_ids};
    if (pairs.count >= 3 * (size_t)MAX(pairs.n_ids, 1) &&
        (!signal.bytes || (pairs.n_ids > 1 && has_steady_byte(&pairs))))
        numbering.all = counters_find(&pairs);
    for (unsigned i = 0; i < numbering.all.count; i++)
        if (i == 0 || is_better(&numbering.all.items[i], &numbering.counter, &pairs))
            numbering.counter = numbering.all.items[i];
    free(pairs.items);
    return numbering;
}

/* Whether the field's values recur as ids do: the first is back soon, and comes about as often as
 * any. */
static bool recurs(struct flow_group group, struct header_field field)
{
    size_t count = MIN(group.count, SEARCHED_PAIRS), times = 0, changes = 0, last = 0;
    uint64_t first = field_read(&field, group.items[0]->data);
    for (size_t i = 1; i < count; i++) {
        uint64_t value = field_read(&field, group.items[i]->data);
        times += value == first;
        last = value == first ? i : last;
        changes += value != field_read(&field, group.items[i - 1]->data);
    }
    /* A counter that restarts with each second recurs too, but more slowly. */
    int64_t span_ns = group.items[last]->arrival_ns - group.items[0]->arrival_ns;
    return times >= 2 && changes >= 4 && 4 * times <= 3 * count && 2 * last >= count &&
           span_ns / (int64_t)times < NS_PER_S * 3 / 4;
}

/* Whether an id may part packets that count up steadily without one. */
static bool may_share_counter(struct flow_group group, const struct numbering *plain,
                              const struct numbering *parted)
{
    for (unsigned i = 0; i < plain->all.count; i++) {
        const struct counter_guess *counter = &plain->all.items[i];
        if (counter->regularity >= plain->counter.regularity - 0.01 &&
            (field_has_byte(counter->field, parted->signal.offset) ||
             field_has_byte(counter->field, parted->signal.offset + parted->signal.bytes - 1) ||
             counter_fits_payload(counter, group.items[0]->bytes)))
            return false;
    }
    return parted->counter.regularity > 0.8;
}

static void consider(struct flow_group group, struct header_field signal,
                     const struct numbering *plain, struct numbering *best)
{
    if (!recurs(group, signal))
        return;
    struct numbering parted = try_signal(group, signal, SEARCHED_PAIRS);
    double regularity = parted.counter.regularity;
    parted.is_shared = regularity < plain->counter.regularity + 0.01;
    if (!parted.counter.step || (parted.is_shared && !may_share_counter(group, plain, &parted)))
        return;
    if (!best->signal.bytes || regularity > best->counter.regularity + 0.1 ||
        (parted.is_shared && best->is_shared && parted.n_ids > best->n_ids &&
         regularity > best->counter.regularity - 0.1))
        *best = parted;
}

/* Takes in the next bytes that depend on the id alone, so that ids keep their order. */
static void widen_signal(struct numbering *numbering, struct flow_group group)
{
    struct header_field *signal = &numbering->signal;
    struct pairs pairs = pairs_make(group, *signal, SEARCHED_PAIRS);
    signal->order = numbering->counter.field.order;
    for (bool belongs = true; belongs && signal->bytes < 4; signal->bytes += belongs) {
        size_t at = (size_t)(signal->offset + signal->bytes);
        belongs = at + 1 < pairs.packet_bytes && !flow_group_is_constant(group, at) &&
                  !field_has_byte(numbering->counter.field, (int64_t)at);
        for (size_t i = 0; i < pairs.count && belongs; i++)
            belongs = pairs.items[i].before[at] == pairs.items[i].after[at];
    }
    free(pairs.items);
}

/* Keeps the id's bits out of the counter. */
static void trim_counter(struct numbering *numbering)
{
    struct counter_guess *counter = &numbering->counter;
    struct header_field *field = &counter->field, signal = numbering->signal;
    for (int64_t significance = field->bytes; significance-- > 0;) {
        if (!field_has_byte(signal, field_byte_offset(field, significance)))
            continue;
        int64_t low = 8 * significance + signal.shift, high = low + (signal.bits ? signal.bits : 8);
        if (high < 63 && counter->step % (INT64_C(1) << high) == 0) {
            field->shift = counter->step & (counter->step - 1)
                               ? high
                               : __builtin_ctzll((uint64_t)counter->step);
            counter->step >>= field->shift;
            field->bits -= field->bits ? field->shift : 0;
            return;
        }
        field->bits = low;
    }
}

struct numbering numbering_find(struct flow_group group, size_t id_bytes)
{
    if (group.count < MIN_PACKETS || group.items[0]->bytes < 4)
        return (struct numbering){0};
    struct numbering plain = try_signal(group, (struct header_field){0}, SEARCHED_PAIRS),
                     best = plain;
    int64_t end = (int64_t)MIN(group.items[0]->bytes / 2, id_bytes);
    for (int64_t width = 1; width <= 2; width++)
        for (int64_t at = 0; at + width <= end; at++)
            consider(group, (struct header_field){at, width}, &plain, &best);
    for (int64_t bits = 1; bits <= 5 && best.counter.regularity < 0.8; bits++)
        for (int64_t bit = 0; bit < 8 * MIN(end, MAX_ID_BYTES / 2); bit++)
            if (bit % 8 + bits <= 8)
                consider(group, (struct header_field){bit / 8, 1, bit % 8, bits}, &plain, &best);
    struct numbering final =
        try_signal(group, best.signal, MAX(SEARCHED_PAIRS, CARRY_PAIRS * (size_t)best.n_ids));
    final.is_shared = best.is_shared;
    best = final.counter.step ? final : best;
    if (best.signal.bytes && !best.signal.bits)
        widen_signal(&best, group);
    trim_counter(&best);
    return best;
}

size_t numbering_misfits(const struct numbering *numbering, struct flow_group group)
{
    if (!numbering->counter.step)
        return group.count;
    struct pairs pairs = pairs_make(group, numbering->signal, group.count);
    size_t count =
        pairs.n_ids ? counter_misfits(&numbering->counter, &pairs) + pairs.n_ids : group.count;
    free(pairs.items);
    return count;
}
