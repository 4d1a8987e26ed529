#include "tools/inspect/header.h"

#include "protocol/field.h"

#include <math.h>
#include <stdlib.h>

enum {
    SEARCHED_BYTES = 128,
    NO_SIGNAL = -1,
    MAX_IDS = 64,
    NEAR_STEPS = 64, /* the most steps by which loss or reordering may move a counter */
    /* Two bytes this far apart lie at the same place within a sample, whatever the sample width. */
    SAMPLE_PERIOD = 240,
};

static int compare_int64(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Fills `changes` with the sorted differences in the field between consecutive packets of one
 * signal, and returns their number. The byte at `signal_at` is the signal id; with NO_SIGNAL all
 * packets belong to one signal. */
static size_t list_changes(const struct packet_set *packet_set, struct header_field field,
                           int signal_at, int64_t *changes)
{
    const uint8_t *last[256] = {0};
    size_t count = 0;
    for (size_t i = 0; i < packet_set->count; i++) {
        const uint8_t *packet = packet_set->packets[i],
                      **before = &last[signal_at < 0 ? 0 : packet[signal_at]];
        int spare_bits = 64 - 8 * (int)field.bytes;
        if (*before)
            changes[count++] = (int64_t)((field_read(&field, packet) - field_read(&field, *before))
                                         << spare_bits) >>
                               spare_bits;
        *before = packet;
    }
    qsort(changes, count, sizeof(*changes), compare_int64);
    return count;
}

/* Returns the most common of the sorted values that are at least `minimum`, and stores its count in
 * `times`. */
static int64_t most_common(const int64_t *sorted, size_t count, int64_t minimum, size_t *times)
{
    int64_t best = 0;
    *times = 0;
    for (size_t at = 0, end = 0; at < count; at = end) {
        while (end < count && sorted[end] == sorted[at])
            end++;
        if (sorted[at] >= minimum && end - at > *times) {
            best = sorted[at];
            *times = end - at;
        }
    }
    return best;
}

/* Counts the distinct values of the byte at `offset` in packets `begin` to `end` - 1. */
static unsigned count_values(const struct packet_set *packet_set, size_t offset, size_t begin,
                             size_t end)
{
    bool seen[256] = {0};
    unsigned count = 0;
    for (size_t i = begin; i < end; i++) {
        count += !seen[packet_set->packets[i][offset]];
        seen[packet_set->packets[i][offset]] = true;
    }
    return count;
}

/* True if the step equals the payload's number of samples or bytes, for some plausible header
 * length and sample size. */
static bool fits_payload(const struct packet_set *packet_set, struct header_field field,
                         int64_t step)
{
    static const int64_t stride_bits[] = {1, 2, 4, 8, 10, 12, 16, 20, 24, 32, 64, 128};
    for (size_t i = 0; i < COUNT_OF(stride_bits) && step <= 8L * MAX_DATAGRAM; i++) {
        int64_t header = (int64_t)packet_set->bytes - step * stride_bits[i] / 8;
        if (header >= field.offset + field.bytes && header <= SEARCHED_BYTES)
            return true;
    }
    return false;
}

/* Scores how much the field looks like a counter, and returns 0 if it is not one. A part of the
 * real counter also counts up, as does the counter together with a neighbouring byte, so the score
 * must rank the exact field above those. */
static double score_counter(const struct packet_set *packet_set, struct header_field field,
                            int signal_at, int64_t *step)
{
    int64_t changes[HEADER_MAX_PACKETS];
    size_t count = list_changes(packet_set, field, signal_at, changes), steps, near = 0,
           unchanged = 0;
    *step = most_common(changes, count, 1, &steps);
    double advance = 0;
    for (size_t i = 0; i < count && steps; i++) {
        bool is_near =
            changes[i] % *step == 0 && fabs((double)changes[i]) <= NEAR_STEPS * (double)*step;
        near += is_near;
        unchanged += changes[i] == 0;
        advance += is_near ? (double)changes[i] / (double)*step : 0;
    }
    if (steps < 3 || 10 * near < 9 * count || 2 * (steps + unchanged) < count ||
        unchanged > MAX_IDS * steps || 2 * advance < (double)steps)
        return 0;

    size_t top = (size_t)(field.offset + (field.order == ORDER_BIG ? 0 : field.bytes - 1));
    bool top_byte_fits =
        packet_set->packets[0][top] == 0 || count_values(packet_set, top, 0, packet_set->count) > 1;
    double score = 100 - 3 * (double)MIN(count - near, 3) + 30 * (double)steps / (double)count;
    score += *step == 1 ? 30 : fits_payload(packet_set, field, *step) ? 25 : 0;
    score += ldexp(1, 8 * (int)field.bytes) > 256 * (double)*step ? 20 : 0;
    int64_t word = (int64_t)next_power_of_two((size_t)field.bytes);
    /* A narrow counter stored in a wider aligned word has its low byte at that word's boundary. */
    bool is_aligned =
        (field.order == ORDER_BIG ? field.offset + field.bytes : field.offset) % word == 0;
    score += is_aligned                                                             ? 12
             : field.offset % word == 0 || (field.offset + field.bytes) % word == 0 ? 6
                                                                                    : 0;
    return score + (top_byte_fits ? 2 : -2) * (double)field.bytes - 0.01 * (double)field.offset;
}

static double find_counter(const struct packet_set *packet_set, int signal_at,
                           struct header_guess *guess)
{
    static const int64_t widths[] = {8, 6, 4, 3, 2, 1};
    double best = 0;
    for (int64_t offset = 0; offset < SEARCHED_BYTES; offset++) {
        for (size_t kind = 0; kind < 2 * COUNT_OF(widths); kind++) {
            struct header_field field = {offset, widths[kind / 2],
                                         .order = kind % 2 ? ORDER_LITTLE : ORDER_BIG};
            if ((size_t)(offset + field.bytes) >= packet_set->bytes ||
                (signal_at >= offset && signal_at < offset + field.bytes))
                continue;
            int64_t step;
            double score = score_counter(packet_set, field, signal_at, &step);
            if (score > best) {
                best = score;
                guess->counter = field;
                guess->step = (uint64_t)step;
            }
        }
    }
    return best;
}

/* Returns the number of distinct values of the byte if it could be a signal id, or else 0. A signal
 * id takes the same few values in both halves of the packet set. */
static unsigned count_ids(const struct packet_set *packet_set, size_t offset)
{
    size_t count = packet_set->count;
    unsigned ids = count_values(packet_set, offset, 0, count);
    return ids > 1 && ids <= MAX_IDS && count_values(packet_set, offset, 0, count / 2) == ids &&
                   count_values(packet_set, offset, count / 2, count) == ids
               ? ids
               : 0;
}

/* Returns the share of packets in which the byte changes by its most common amount. */
static double regularity(const struct packet_set *packet_set, size_t offset, int signal_at)
{
    int64_t changes[HEADER_MAX_PACKETS];
    size_t times, count = list_changes(packet_set, (struct header_field){(int64_t)offset, 1},
                                       signal_at, changes);
    most_common(changes, count, INT64_MIN, &times);
    return (double)times / (double)MAX(count, 1);
}

/* Estimates the header length. The header extends to the last byte that changes more regularly than
 * the sample bytes further on. The length is then raised by a few bytes if that makes the payload
 * size a multiple of a higher power of two, as payload sizes tend to be. */
static size_t find_header_length(const struct packet_set *packet_set, size_t minimum, int signal_at)
{
    size_t period =
        packet_set->bytes > 2 * (size_t)SAMPLE_PERIOD ? SAMPLE_PERIOD : packet_set->bytes / 32 * 16;
    size_t length = minimum;
    bool do_samples_vary = false;
    for (size_t at = 0; at < SEARCHED_BYTES && at + period < packet_set->bytes && period; at++) {
        double own = regularity(packet_set, at, signal_at),
               later = regularity(packet_set, at + period, signal_at);
        length = own > 0.45 && own > later + 0.35 ? MAX(length, at + 1) : length;
        do_samples_vary |= later < 0.45;
    }
    size_t best = length, end = MIN(length + (do_samples_vary ? 8 : 64), packet_set->bytes);
    for (size_t at = length; at < end; at++)
        if (__builtin_ctzl(packet_set->bytes - at) > __builtin_ctzl(packet_set->bytes - best) &&
            (at % 4 == 0 || at < length + 4) &&
            (at < length + 4 || (packet_set->bytes - best) % 16))
            best = at;
    return best;
}

/* True if the counter advances in nearly every packet once the packets are split by the id at
 * `signal_at`. With a wrong or missing id, the counter repeats its values. */
static bool separates_signals(const struct packet_set *packet_set, struct header_field counter,
                              int signal_at)
{
    int64_t changes[HEADER_MAX_PACKETS];
    size_t count = list_changes(packet_set, counter, signal_at, changes), times, unchanged = 0;
    most_common(changes, count, 1, &times);
    for (size_t i = 0; i < count; i++)
        unchanged += changes[i] == 0;
    return 10 * unchanged < count && 2 * times > count;
}

bool header_guess(const struct packet_set *packet_set, struct header_guess *guess)
{
    *guess = (struct header_guess){0};
    if (packet_set->count < HEADER_MIN_PACKETS)
        return false;
    bool has_counter = find_counter(packet_set, NO_SIGNAL, guess) > 0;
    struct header_field counter = guess->counter;
    /* A sample byte can look like a signal id. So if the counter already advances without an id,
     * search for one only within the estimated header. */
    size_t search_bytes =
        has_counter && separates_signals(packet_set, counter, NO_SIGNAL)
            ? find_header_length(packet_set, (size_t)(counter.offset + counter.bytes), NO_SIGNAL)
            : MIN(SEARCHED_BYTES / 2, packet_set->bytes - 1);

    int signal_at = NO_SIGNAL;
    for (int at = 0; (size_t)at < search_bytes && signal_at == NO_SIGNAL; at++) {
        if ((at >= counter.offset && at < counter.offset + counter.bytes) ||
            !count_ids(packet_set, (size_t)at))
            continue;
        struct header_guess with_id = *guess;
        if (find_counter(packet_set, at, &with_id) > 0 &&
            separates_signals(packet_set, with_id.counter, at)) {
            *guess = with_id;
            guess->signal = (struct header_field){at, 1};
            signal_at = at;
        }
    }
    if (!guess->counter.bytes)
        return false;
    guess->bytes = find_header_length(
        packet_set, (size_t)MAX(guess->counter.offset + guess->counter.bytes, signal_at + 1),
        signal_at);
    return true;
}
