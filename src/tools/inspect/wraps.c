#include "tools/inspect/wraps.h"

#include "base/clock.h"
#include "protocol/field.h"

#include <math.h>
#include <stdlib.h>

static const uint64_t earliest_date_s = 946684800;

/* Returns the low bits of the counter that regular steps change. */
static unsigned count_varying_bits(const struct counter_guess *counter, const struct pairs *pairs)
{
    uint64_t varying = 1;
    for (const struct pair *pair = pairs->items; pair < pairs->items + pairs->count; pair++)
        if (counter_steps(counter, pair_change(pair, counter->field)) == 1)
            varying |= field_read(&counter->field, pair->before) ^
                       field_read(&counter->field, pair->after);
    return 64 - (unsigned)__builtin_clzll(varying);
}

/* Whether the counter goes from its upper half to its start, with `bits` as its width. */
static bool goes_back(const struct counter_guess *counter, const struct pair *pair, unsigned bits)
{
    int64_t steps = counter_steps(counter, pair_change(pair, counter->field));
    uint64_t before = field_read(&counter->field, pair->before),
             after = field_read(&counter->field, pair->after) & low_bits(bits);
    return (steps < -4 || steps > NEAR_STEPS) && after <= 4 * (uint64_t)counter->step &&
           before > after;
}

/* Whether a byte changes about as seldom as the counter goes back. */
static bool is_slow(const struct pairs *pairs, size_t offset, size_t n_resets)
{
    size_t changes = 0;
    for (size_t i = 0; i < pairs->count; i++)
        changes += pairs->items[i].after[offset] != pairs->items[i].before[offset];
    return changes <= n_resets + MIN(2 * n_resets, pairs->count / 50);
}

/* Returns the lowest byte of a field that rises by one just where the counter goes back, or -1. */
static int64_t find_rising_byte(const struct pairs *pairs, const struct pairs *resets)
{
    for (size_t at = 0; at < MIN(pairs->packet_bytes / 2, SEARCHED_BYTES); at++) {
        size_t rises = 0;
        for (size_t i = 0; i < resets->count; i++)
            rises += (uint8_t)(resets->items[i].after[at] - resets->items[i].before[at]) == 1;
        if (rises == resets->count && is_slow(pairs, at, rises))
            return (int64_t)at;
    }
    return -1;
}

/* Adds higher bytes to the lowest, up to 4, as far as they are not the counter's or the signal
 * id's. */
static struct header_field grow_seconds(struct header_field seconds,
                                        const struct numbering *numbering,
                                        const struct pairs *pairs, const struct pairs *resets)
{
    for (; seconds.bytes < 4; seconds.bytes++) {
        int64_t at =
            seconds.order == ORDER_BIG ? seconds.offset - 1 : seconds.offset + seconds.bytes;
        if (at < 0 || field_has_byte(numbering->signal, at) ||
            !is_slow(pairs, (size_t)at, resets->count) ||
            resets->items->after[at] <
                resets->items->before[at] - 255 * (resets->items->before[at] == 255))
            break;
        seconds.offset = MIN(seconds.offset, at);
    }
    return seconds;
}

/* A counter that has not carried may have been given the wrong byte order. */
static struct header_field find_seconds(const struct numbering *numbering,
                                        const struct pairs *pairs, const struct pairs *resets)
{
    int64_t lowest = find_rising_byte(pairs, resets);
    if (lowest < 0)
        return (struct header_field){0};
    int order = numbering->counter.field.order;
    struct header_field same = grow_seconds((struct header_field){lowest, 1, .order = order},
                                            numbering, pairs, resets),
                        other = grow_seconds((struct header_field){lowest, 1, .order = !order},
                                             numbering, pairs, resets);
    return other.bytes > same.bytes ? other : same;
}

/* Takes bytes off the field's top. */
static void narrow(struct header_field *field, int64_t bytes)
{
    field->offset += field->order == ORDER_BIG ? field->bytes - bytes : 0;
    field->bytes = bytes;
    field->bits = field->bits + field->shift < 8 * bytes ? field->bits : 0;
}

static void keep_apart(struct header_field *counter, struct header_field seconds)
{
    for (int64_t significance = counter->bytes - 1; significance > 0; significance--)
        if (field_has_byte(seconds, field_byte_offset(counter, significance)))
            narrow(counter, significance);
}

/* Whether packets arrive so evenly that a wait shows how many were lost. */
static bool is_paced(const struct counter_guess *counter, const struct pairs *pairs,
                     double packet_s)
{
    size_t uneven = 0;
    for (const struct pair *pair = pairs->items; pair < pairs->items + pairs->count && packet_s > 0;
         pair++)
        uneven += counter_steps(counter, pair_change(pair, counter->field)) == 1 &&
                  rint((double)pair->wait_ns * 1e-9 / packet_s) != 1;
    return packet_s > 0 && !uneven;
}

/* A second that lost packets at its end seems shorter, unless `packet_s` is there to count them.
 * One may also have a sample more than the next. */
static double measure_second(const struct counter_guess *counter, const struct pairs *resets,
                             double packet_s, uint64_t *first)
{
    double longest = 0, sum = 0, count = 0;
    uint64_t lowest = UINT64_MAX;
    for (int pass = 0; pass < 2; pass++) {
        for (const struct pair *pair = resets->items; pair < resets->items + resets->count;
             pair++) {
            double steps =
                packet_s > 0 ? fmax(1, rint((double)pair->wait_ns * 1e-9 / packet_s)) : 1;
            double ticks = steps * (double)counter->step -
                           (double)field_read(&counter->field, pair->after) +
                           (double)field_read(&counter->field, pair->before);
            bool is_whole = pass && ticks > longest - (double)counter->step / 2;
            longest = fmax(longest, ticks);
            sum += is_whole ? ticks : 0;
            count += is_whole;
            lowest = MIN(lowest, field_read(&counter->field, pair->after));
        }
    }
    *first = counter->step == 1 && lowest == 1;
    return sum / count;
}

/* Before any second has ended, seconds show only by being the time of arrival. */
static struct header_field find_date(struct flow_group data, const struct counter_guess *counter,
                                     double packet_s)
{
    const struct kept_datagram *last = data.items[data.count - 1];
    int64_t arrival_s = last->arrival_ns / NS_PER_S, now_s = clock_utc_ns() / NS_PER_S;
    for (int64_t at = 0; at + 4 <= (int64_t)MIN(last->bytes / 2, SEARCHED_BYTES) && packet_s > 0;
         at++) {
        struct header_field seconds = {at, 4, .order = counter->field.order},
                            within = counter->field;
        int64_t value = (int64_t)field_read(&seconds, last->data);
        keep_apart(&within, seconds);
        if ((llabs(value - arrival_s) < 60 || llabs(value - now_s) < 60) &&
            value > (int64_t)earliest_date_s &&
            (uint64_t)value == field_read(&seconds, data.items[0]->data) &&
            ldexp(packet_s, (int)field_bits(&within)) >= (double)counter->step &&
            (double)field_read(&within, last->data) / (double)counter->step * packet_s < 1.01)
            return seconds;
    }
    return (struct header_field){0};
}

static void explain_resets(struct wrap_guess *guess, struct numbering *numbering,
                           const struct pairs *pairs, const struct pairs *resets, double packet_s)
{
    struct counter_guess *counter = &numbering->counter, within = *counter;
    struct header_field seconds = find_seconds(numbering, pairs, resets);
    keep_apart(&within.field, seconds);
    /* Bytes that are not zero when it begins again belong to another field. */
    while (within.field.bytes > 1 &&
           field_read(&within.field, resets->items->after) > 4 * (uint64_t)counter->step)
        narrow(&within.field, within.field.bytes - 1);
    uint64_t first;
    bool shows_losses = is_paced(counter, pairs, packet_s);
    double ticks = measure_second(&within, resets, shows_losses ? packet_s : 0, &first),
           period_s = ticks / (double)counter->step * packet_s;
    unsigned bits = (unsigned)ceil(log2(fmax(ticks, 1)));
    bool is_date =
        seconds.bytes == 4 && field_read(&seconds, pairs->items->before) >= earliest_date_s;
    if (seconds.bytes && (fabs(period_s - 1) < 0.1 || (is_date && ticks != ldexp(1, (int)bits)))) {
        *counter = within;
        *guess = (struct wrap_guess){first, seconds, ticks, !shows_losses && resets->count < 3};
    } else if (ldexp(1, (int)bits) - ticks - (double)first <=
                   (ticks > 100.0 * (double)counter->step ? 2.0 * (double)counter->step : 0) &&
               bits > 1 && bits < field_bits(&counter->field)) {
        counter->field.bits = bits;
        narrow(&counter->field, (counter->field.shift + bits + 7) / 8);
        guess->first = first && ticks + 1 == ldexp(1, (int)bits) && bits >= 8;
    } else {
        guess->n_unexplained = resets->count;
    }
}

struct wrap_guess wraps_explain(struct flow_group data, struct numbering *numbering,
                                double packet_s)
{
    struct counter_guess *counter = &numbering->counter;
    struct pairs pairs = pairs_make(data, numbering->signal, data.count),
                 resets = pairs_make(data, numbering->signal, data.count);
    struct wrap_guess guess = {0};
    unsigned bits = count_varying_bits(counter, &pairs);
    size_t n_skips = 0, n_wraps = 0;
    resets.count = 0;
    for (const struct pair *pair = pairs.items; pair < pairs.items + pairs.count; pair++) {
        if (goes_back(counter, pair, bits))
            resets.items[resets.count++] = *pair;
        if (field_read(&counter->field, pair->before) == low_bits(field_bits(&counter->field))) {
            n_wraps++;
            n_skips += field_read(&counter->field, pair->after) == 1;
        }
    }
    if (resets.count) {
        explain_resets(&guess, numbering, &pairs, &resets, packet_s);
    } else {
        guess.first = counter->step == 1 && n_wraps && n_skips == n_wraps;
        guess.seconds = find_date(data, counter, packet_s);
        keep_apart(&counter->field, guess.seconds);
    }
    free(pairs.items);
    free(resets.items);
    return guess;
}
