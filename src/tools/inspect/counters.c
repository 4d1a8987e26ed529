#include "tools/inspect/counters.h"

#include "base/memory.h"
#include "protocol/field.h"

#include <math.h>
#include <stdlib.h>

struct pairs pairs_make(struct flow_group group, struct header_field signal, size_t most)
{
    struct pairs pairs = {memory_new(MIN(group.count, most) + 1, sizeof(struct pair)), 0,
                          group.items[0]->bytes};
    const struct kept_datagram *last[MAX_IDS];
    uint64_t ids[MAX_IDS];
    for (size_t i = 0; i < group.count && pairs.count < most; i++) {
        const uint8_t *packet = group.items[i]->data;
        uint64_t id = field_read(&signal, packet);
        unsigned at = 0;
        while (at < pairs.n_ids && ids[at] != id)
            at++;
        if (at == MAX_IDS)
            return (struct pairs){pairs.items};
        if (at < pairs.n_ids)
            pairs.items[pairs.count++] = (struct pair){
                last[at]->data, packet, group.items[i]->arrival_ns - last[at]->arrival_ns};
        pairs.n_ids += at == pairs.n_ids;
        ids[at] = id;
        last[at] = group.items[i];
    }
    return pairs;
}

int64_t pair_change(const struct pair *pair, struct header_field field)
{
    unsigned spare_bits = 64 - field_bits(&field);
    return (int64_t)((field_read(&field, pair->after) - field_read(&field, pair->before))
                     << spare_bits) >>
           spare_bits;
}

double pairs_steadiness(const struct pairs *pairs, size_t offset)
{
    unsigned times[256] = {0}, most = 0;
    for (size_t i = 0; i < pairs->count; i++) {
        uint8_t change = (uint8_t)(pairs->items[i].after[offset] - pairs->items[i].before[offset]);
        times[change] += change != 0;
        most = MAX(most, times[change]);
    }
    return most / (double)MAX(pairs->count, 1);
}

/* A fast clock need not tick a whole number of times in a packet. */
int64_t counter_steps(const struct counter_guess *counter, int64_t change)
{
    if (change == counter->step)
        return 1;
    long double steps = roundl((long double)change / counter->step),
                error = change - steps * counter->step;
    return fabsl(error) <= (counter->step > 4096 && fabsl(steps) < 1000 ? 1 + fabsl(steps) : 0)
               ? (int64_t)fminl(steps, 0x1p62L)
               : INT64_MAX;
}

size_t counter_misfits(const struct counter_guess *counter, const struct pairs *pairs)
{
    size_t count = 0;
    for (size_t i = 0; i < pairs->count; i++)
        count += counter_steps(counter, pair_change(&pairs->items[i], counter->field)) != 1;
    return count;
}

bool counter_fits_payload(const struct counter_guess *counter, size_t packet_bytes)
{
    static const int64_t stride_bits[] = {2,  4,  8,  10, 12, 14,  16, 20,
                                          24, 28, 32, 48, 64, 128, 256};
    for (size_t i = 0;
         i < COUNT_OF(stride_bits) && counter->step >= 8 && counter->step <= 8L * MAX_DATAGRAM;
         i++) {
        int64_t rest = (int64_t)packet_bytes - counter->step * stride_bits[i] / 8;
        if (rest >= counter->field.offset + counter->field.bytes &&
            rest <= MIN(SEARCHED_BYTES, (int64_t)packet_bytes / 3))
            return true;
    }
    return false;
}

/* Returns the change that most pairs have, if there is one (Boyer-Moore majority vote). */
static int64_t usual_change(const struct pairs *pairs, struct header_field field)
{
    struct counter_guess usual = {field, 1};
    size_t lead = 0;
    for (size_t i = 0; i < pairs->count; i++) {
        int64_t change = pair_change(&pairs->items[i], field);
        if (change <= 0)
            continue;
        usual.step = lead ? usual.step : change;
        lead = counter_steps(&usual, change) == 1 ? lead + 1 : lead - 1;
    }
    return usual.step;
}

/* Two counters side by side rise steadily as one number too. But in one counter, the low bytes were
 * seen to carry into the higher ones that the step reaches. */
static bool has_carried(const struct counter_guess *counter, size_t n_pairs)
{
    for (int bits = 8; bits < 8 * counter->field.bytes && counter->step >> bits; bits += 8) {
        double low = (double)((uint64_t)counter->step & low_bits((unsigned)bits));
        if (low > 0 && low * (double)n_pairs < ldexp(1, bits))
            return false;
    }
    return true;
}

/* A part of the real counter also counts up, as does the counter together with a constant byte, so
 * the score must rank the exact field above those. */
static double score_shape(const struct counter_guess *counter, const struct pairs *pairs)
{
    struct header_field field = counter->field;
    size_t top = (size_t)field_byte_offset(&field, field.bytes - 1);
    bool top_byte_fits = pairs->items->before[top] == 0;
    for (size_t i = 0; i < pairs->count && !top_byte_fits; i++)
        top_byte_fits = pairs->items[i].before[top] != pairs->items[i].after[top];
    int64_t word = (int64_t)next_power_of_two((size_t)field.bytes);
    /* A narrow counter stored in a wider aligned word has its low byte at that word's boundary. */
    bool is_aligned =
        (field.order == ORDER_BIG ? field.offset + field.bytes : field.offset) % word == 0;
    double score = counter->step == 1                                   ? 30
                   : counter_fits_payload(counter, pairs->packet_bytes) ? 25
                                                                        : 0;
    score += ldexp(1, 8 * (int)field.bytes) > 256 * (double)counter->step ? 20 : 0;
    score += is_aligned                                                             ? 12
             : field.offset % word == 0 || (field.offset + field.bytes) % word == 0 ? 6
                                                                                    : 0;
    score -= counter->step > UINT32_MAX ? 40 : 0;
    return score + (top_byte_fits ? 2 : -2) * (double)field.bytes - 0.01 * (double)field.offset;
}

/* The score is 0 unless the field is a counter. */
static struct counter_guess judge(const struct pairs *pairs, struct header_field field)
{
    struct counter_guess counter = {field, usual_change(pairs, field)};
    size_t regular = 0, near = 0;
    for (size_t i = 0; i < pairs->count && i - regular <= pairs->count / 2; i++) {
        int64_t steps = counter_steps(&counter, pair_change(&pairs->items[i], field));
        regular += steps == 1;
        near += steps >= -NEAR_STEPS && steps <= NEAR_STEPS;
    }
    counter.regularity = (double)regular / (double)pairs->count;
    if (regular >= 3 && counter.regularity > 0.5 && has_carried(&counter, pairs->count))
        counter.score = 100 + 100 * counter.regularity - 6 * (double)MIN(pairs->count - near, 2) -
                        300 * (1 - (double)near / (double)pairs->count) +
                        score_shape(&counter, pairs);
    return counter;
}

static int compare_scores(const void *a, const void *b)
{
    double left = ((const struct counter_guess *)a)->score,
           right = ((const struct counter_guess *)b)->score;
    return (left < right) - (left > right);
}

struct counters_found counters_find(const struct pairs *pairs)
{
    static const int64_t widths[] = {8, 6, 5, 4, 3, 2, 1};
    struct counter_guess *all = memory_new(2 * COUNT_OF(widths) * SEARCHED_BYTES, sizeof(*all));
    int64_t end = (int64_t)MIN(pairs->packet_bytes - 1, SEARCHED_BYTES);
    bool is_steady[SEARCHED_BYTES] = {0}, is_taken[SEARCHED_BYTES] = {0};
    for (int64_t at = 0; at < end; at++)
        is_steady[at] = pairs_steadiness(pairs, (size_t)at) > 0.4;
    size_t count = 0;
    for (int64_t offset = 0; offset < end; offset++) {
        for (size_t kind = 0; kind < 2 * COUNT_OF(widths); kind++) {
            struct header_field field = {offset, widths[kind / 2],
                                         .order = kind % 2 ? ORDER_LITTLE : ORDER_BIG};
            if (offset + field.bytes <= end &&
                memchr(is_steady + offset, true, (size_t)field.bytes))
                count += (all[count] = judge(pairs, field)).score > 0;
        }
    }
    /* The top of a counter rises nearly evenly too, if the step is close to a multiple of its
     * lowest byte. So a field that has a few more misfits than the most regular one ranks below it.
     */
    double most = 0;
    for (size_t i = 0; i < count; i++)
        most = fmax(most, all[i].regularity);
    for (size_t i = 0; i < count; i++)
        all[i].score -= all[i].regularity < most - 1.5 / (double)pairs->count ? 100 : 0;
    qsort(all, count, sizeof(*all), compare_scores);
    struct counters_found found = {0};
    for (const struct counter_guess *counter = all;
         counter < all + count && found.count < MAX_COUNTERS; counter++) {
        struct header_field field = counter->field;
        if (memchr(is_taken + field.offset, true, (size_t)field.bytes))
            continue;
        memcpy(is_taken + field.offset, is_steady + field.offset, (size_t)field.bytes);
        found.items[found.count++] = *counter;
    }
    free(all);
    return found;
}
