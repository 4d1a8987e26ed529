#include "tools/inspect/words.h"

#include "base/memory.h"
#include "engine/sample.h"

#include <math.h>
#include <stdlib.h>

enum {
    JUDGED_BYTES = 32768,
    MAX_STRETCH = 256, /* numbers of one lane from one payload */
    ORDER = 8,
    MAX_CANDIDATES = 2048,
};

/* Guesses whose costs are this close may still be decided by where the payload begins and ends. */
static const double near_cost = 0.012;

size_t words_period(struct format format)
{
    return format.bits >> MIN(__builtin_ctz(format.bits), 3);
}

/* Widths that divide each other span the same bytes, or one would have the better predictor by
 * chance. */
size_t words_lanes(struct format format)
{
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): only a format with a width is scored
    return 64 % format.bits ? 4 : MAX(MIN(64 / format.bits, MAX_LANES), 2);
}

double words_read(struct format format, const uint8_t *payload, size_t begin, int64_t index)
{
    uint64_t bit = (uint64_t)(8 * (int64_t)begin + index * format.bits);
    double value = sample_value(format, sample_code_at(format, payload, UINT64_MAX, bit));
    return fabs(value) < 1e15 ? value : 1e15;
}

static size_t stretch_of(const struct word_guess *guess)
{
    return MIN(8 * (guess->end - guess->begin) / MAX(guess->format.bits, 1) /
                   words_lanes(guess->format),
               MAX_STRETCH);
}

static size_t count_judged(const struct word_guess *guess)
{
    return stretch_of(guess) * words_lanes(guess->format);
}

/* The judged payloads are spread over all, so that a burst among them counts. */
static size_t payload_step(struct payloads payloads, const struct word_guess *guess)
{
    return (payloads.count * count_judged(guess) * guess->format.bits / 8 / JUDGED_BYTES) | 1;
}

double words_fit(struct payloads payloads, const struct word_guess *guess,
                 struct predictor predictors[MAX_LANES])
{
    size_t count = stretch_of(guess), step = payload_step(payloads, guess),
           lanes = words_lanes(guess->format), n_random = 0;
    double complex stretch[MAX_STRETCH];
    double bits = 0;
    for (size_t lane = 0; lane < lanes; lane++) {
        struct predictor *predictor = &predictors[lane];
        *predictor = (struct predictor){(unsigned)MIN(ORDER, count / 4)};
        for (size_t i = 0; i < payloads.count; i += step) {
            for (size_t n = 0; n < count; n++)
                stretch[n] = words_read(guess->format, payloads.items[i], guess->begin,
                                        (int64_t)(n * lanes + lane));
            predictor_add(predictor, stretch, count);
        }
        double left = predictor_solve(predictor);
        bits += log2(2 * M_PI * M_E * left + 1) / 2 / (double)lanes;
        n_random += left * pow(format_scale(guess->format), 2) > 0.28;
    }
    /* Lanes of random bits beside lanes of samples are the low halves of wider words. */
    return bits + (n_random && n_random < lanes ? 0.03 * guess->format.bits : 0);
}

/* Returns the entropy of the bits of a word that are not valid, such as flags or padding. */
static double spare_bits(struct payloads payloads, const struct word_guess *guess)
{
    struct format format = guess->format;
    double ones[32] = {0}, total = 0, bits = 0;
    for (size_t i = 0; i < payloads.count; i += 4 * payload_step(payloads, guess) + 1) {
        for (size_t n = 0; n < count_judged(guess); n++, total++) {
            uint64_t code = sample_code(format, payloads.items[i] + guess->begin, UINT64_MAX, n);
            for (unsigned bit = 0; bit < format.bits; bit++)
                ones[bit] += (double)(code >> bit & 1);
        }
    }
    for (unsigned bit = 0; bit < format.bits; bit++) {
        double share = ones[bit] / total;
        if (bit - format.valid_shift >= format.valid_bits && share > 0 && share < 1)
            bits -= share * log2(share) + (1 - share) * log2(1 - share);
    }
    return bits;
}

/* Whether every value is 0 or has a size that samples could have, and not all are 0. */
static bool are_floats(struct payloads payloads, const struct word_guess *guess)
{
    bool has_any = false;
    for (size_t i = 0; i < payloads.count; i += payload_step(payloads, guess)) {
        for (size_t n = 0; n < count_judged(guess); n++) {
            double size =
                fabs(words_read(guess->format, payloads.items[i], guess->begin, (int64_t)n));
            uint64_t code =
                sample_code(guess->format, payloads.items[i] + guess->begin, UINT64_MAX, n);
            if (code << (65 - guess->format.bits) && (size < 1e-20 || size > 1e10))
                return false;
            has_any |= size != 0;
        }
    }
    return has_any;
}

/* An offset is easy to predict, but a digitiser's samples seldom lie far from its zero. */
static double measure_offset(struct payloads payloads, const struct word_guess *guess)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < payloads.count; i += 4 * payload_step(payloads, guess) + 1)
        for (size_t n = 0; n < count_judged(guess); n++, count++)
            sum += words_read(guess->format, payloads.items[i], guess->begin, (int64_t)n);
    return fabs(sum / count) * format_scale(guess->format);
}

static double measure_cost(struct payloads payloads, const struct word_guess *guess)
{
    struct format format = guess->format;
    struct predictor predictors[MAX_LANES];
    if (format.kind == NUMBER_FLOAT)
        return are_floats(payloads, guess) ? -1 : INFINITY;
    double bits = words_fit(payloads, guess, predictors) +
                  (format.valid_bits ? spare_bits(payloads, guess) : 0);
    /* Where two fit alike, the plainer one is likelier. */
    double oddness = format.valid_bits ? 0.005 + 0.0005 * (format.bits - format.valid_bits) : 0;
    return bits / format.bits + oddness + (format.kind != NUMBER_SIGNED ? 0.001 : 0);
}

static size_t add_integers(struct format *formats, size_t count, struct format format)
{
    for (int variant = 0; variant < (format.bits == 8 ? 2 : 4); variant++) {
        format.kind = variant % 2 == 0 ? NUMBER_SIGNED : NUMBER_UNSIGNED;
        format.big_endian = variant / 2 == 0 && format.bits != 8;
        formats[count++] = format;
    }
    return count;
}

static size_t list_formats(struct format *formats)
{
    static const unsigned widths[] = {16, 8, 12, 10, 14, 24, 32, 4};
    /* A word's width, and a converter's. */
    static const unsigned padded[][2] = {{16, 14}, {16, 12}, {16, 10}, {16, 15}, {16, 13},
                                         {16, 11}, {32, 24}, {32, 18}, {32, 20}};
    size_t count = 0;
    for (unsigned i = 0; i < 4; i++)
        formats[count++] = (struct format){i < 2 ? 32 : 64, NUMBER_FLOAT, .big_endian = i % 2};
    for (size_t i = 0; i < COUNT_OF(widths); i++)
        count = add_integers(formats, count, (struct format){widths[i]});
    for (size_t i = 0; i < COUNT_OF(padded); i++) {
        unsigned spare = padded[i][0] - padded[i][1];
        for (unsigned shift = 0; shift <= spare;
             shift += padded[i][0] == 16 && spare % 2 == 0 && spare <= 4 ? 1 : spare)
            count = add_integers(
                formats, count,
                (struct format){padded[i][0], .valid_bits = padded[i][1], .valid_shift = shift});
    }
    return count;
}

static int compare_costs(const void *a, const void *b)
{
    double left = ((const struct word_guess *)a)->cost,
           right = ((const struct word_guess *)b)->cost;
    return (left > right) - (left < right);
}

size_t words_guess(struct payloads payloads, size_t begin, size_t end, bool is_aligned,
                   struct format format, struct word_guess guesses[MAX_WORD_GUESSES])
{
    struct format formats[256] = {format};
    formats->is_complex = false;
    size_t n_formats = format.bits ? 1 : list_formats(formats), count = 0;
    struct word_guess *all = memory_new(MAX_CANDIDATES, sizeof(*all));
    double least = INFINITY;
    for (size_t i = 0; i < n_formats && (least > -1 || formats[i].kind == NUMBER_FLOAT); i++) {
        for (size_t phase = 0; phase < (is_aligned ? 1 : words_period(formats[i])); phase++) {
            struct word_guess guess = {formats[i], begin + phase, end};
            if (guess.begin >= end || !stretch_of(&guess))
                continue;
            guess.cost = fmin(measure_cost(payloads, &guess), 2);
            if (guess.cost <= least + near_cost && guess.format.kind != NUMBER_FLOAT)
                guess.cost += 0.2 * fmin(measure_offset(payloads, &guess), 0.5);
            least = fmin(least, guess.cost);
            all[count++] = guess;
        }
    }
    qsort(all, count, sizeof(*all), compare_costs);
    size_t near = 0;
    for (; near < MIN(count, MAX_WORD_GUESSES) && all[near].cost <= least + near_cost; near++)
        guesses[near] = all[near];
    free(all);
    return near;
}
