#include "tools/inspect/edges.h"

#include <math.h>

enum {
    MAX_PACKETS = 512,
    MAX_HEADER = 128,
    MAX_TRAILER = 64,
    /* Words this far apart are compared, so that signals of different levels do not mix. */
    CYCLE = 8,
    REFERENCE_WORDS = 256,
    TRIED_BYTES = 16, /* that are tried inside the edges */
};

/* What is measured of one place over many packets. */
enum {
    SPREAD,
    CHANGE,           /* from packet to packet */
    PREDICTION_ERROR, /* against the words beside it */
    MEASURES
};

struct survey {
    struct payloads packets;
    const struct word_guess *word;
    struct predictor predictors[MAX_LANES];
    int64_t cycle;
    double low[CYCLE][MEASURES], high[CYCLE][MEASURES];
};

/* A word is predicted from those on its `side`, 1 or -1. */
static void measure(const struct survey *survey, int64_t index, int64_t side,
                    double measures[MEASURES])
{
    const struct word_guess *word = survey->word;
    int64_t lanes = (int64_t)words_lanes(word->format);
    const struct predictor *predictor = &survey->predictors[(index % lanes + lanes) % lanes];
    double sum = 0, squares = 0, changes = 0, errors = 0, last = 0,
           count = (double)survey->packets.count;
    for (size_t i = 0; i < survey->packets.count; i++) {
        const uint8_t *packet = survey->packets.items[i];
        double value = words_read(word->format, packet, word->begin, index), error = value;
        for (int64_t lag = 1; lag <= predictor->order; lag++)
            error += creal(predictor->coefficients[lag]) *
                     words_read(word->format, packet, word->begin, index + side * lag * lanes);
        sum += value;
        squares += value * value;
        changes += i ? (value - last) * (value - last) : 0;
        errors += error * error;
        last = value;
    }
    measures[SPREAD] = fmax(squares / count - pow(sum / count, 2), 0);
    measures[CHANGE] = changes / count;
    measures[PREDICTION_ERROR] = errors / count;
}

static int64_t count_words(const struct word_guess *word)
{
    return (int64_t)(8 * (word->end - word->begin) / word->format.bits);
}

static double margin(const struct survey *survey)
{
    return 1.15 + 5 / sqrt((double)survey->packets.count);
}

static void begin_survey(struct survey *survey)
{
    int64_t words = MIN(count_words(survey->word), REFERENCE_WORDS);
    words_fit(survey->packets, survey->word, survey->predictors);
    survey->cycle = words >= 8L * CYCLE ? CYCLE : 2;
    for (int64_t index = 0; index < words; index++) {
        double measures[MEASURES], *low = survey->low[index % survey->cycle],
                                   *high = survey->high[index % survey->cycle];
        measure(survey, index, 2 * index < count_words(survey->word) ? 1 : -1, measures);
        for (int i = 0; i < MEASURES; i++) {
            low[i] = index < survey->cycle ? measures[i] : fmin(low[i], measures[i]);
            high[i] = fmax(high[i], measures[i]);
        }
    }
    /* A tone that repeats with the packets gives each place a spread of its own, and a short
     * stretch shows only some of those. */
    for (int64_t lane = 0; lane < survey->cycle && words < REFERENCE_WORDS; lane++) {
        double *low = survey->low[lane], *high = survey->high[lane];
        for (int i = SPREAD; i <= CHANGE; i++) {
            bool is_locked = high[i] > low[i] * pow(margin(survey), 2);
            low[i] = is_locked ? fmin(low[i], low[PREDICTION_ERROR] / 2) : low[i];
            high[i] = is_locked ? INFINITY : high[i];
        }
    }
}

static bool is_sample(const struct survey *survey, int64_t index)
{
    double measures[MEASURES];
    int64_t lane = (index % survey->cycle + survey->cycle) % survey->cycle;
    measure(survey, index, index < 0 ? 1 : -1, measures);
    for (int i = 0; i < MEASURES; i++)
        if (measures[i] > survey->high[lane][i] * margin(survey) + 1e-30 ||
            measures[i] < survey->low[lane][i] / margin(survey))
            return false;
    return true;
}

/* Whether a checksum, or a constant, would have passed for a sample. */
static bool is_inconclusive(const struct survey *survey)
{
    double random = pow(format_scale(survey->word->format), -2) / 3;
    return survey->low[0][SPREAD] == 0 ||
           (survey->word->format.kind != NUMBER_FLOAT &&
            survey->high[0][PREDICTION_ERROR] * margin(survey) > 0.9 * random);
}

/* Returns how far samples reach from the judged bytes, in whole periods, towards `limit`. A place
 * that fails the test by chance is outweighed by a few beyond it. */
static size_t find_edge(const struct survey *survey, size_t limit)
{
    const struct word_guess *word = survey->word;
    int64_t period = (int64_t)words_period(word->format),
            per_period = 8 * period / word->format.bits;
    int64_t side = limit <= word->begin ? -1 : 1,
            at = side < 0 ? 0 : count_words(word) / per_period, edge = at;
    for (int64_t penalty = 0;
         side * ((int64_t)limit - (int64_t)word->begin - (at + side) * period) >= 0; at += side) {
        bool passes = true;
        for (int64_t i = 0; i < per_period; i++)
            passes &= is_sample(survey, (side < 0 ? at - 1 : at) * per_period + i);
        penalty = passes ? MAX(penalty - period, 0) : penalty + 4 * MAX(period, 2);
        edge = penalty ? edge : at + side;
    }
    return word->begin + (size_t)(edge * period);
}

/* Payloads, headers and trailers tend to have round lengths, and counters to count the samples. */
static double score_lengths(const struct edge_guess *guess, size_t bytes,
                            const struct edge_hints *hints)
{
    int64_t payload = (int64_t)(bytes - guess->header - guess->trailer),
            words = 8 * payload / guess->format.bits, step = hints->step;
    double score = !(words & (words - 1))                ? 6
                   : words % 64 == 0 || words % 100 == 0 ? 4
                   : words % 16 == 0 || words % 10 == 0  ? 2
                                                         : 0;
    score += words % 2 ? -3 : 0;
    score +=
        step >= 16 && (step % payload == 0 || 2 * step % words == 0 || words % step == 0) ? 6 : 0;
    score += guess->header % 4 == 0 ? 1.5 : guess->header % 2 == 0 ? 1 : 0;
    score += !guess->trailer ? 3 : guess->trailer % 4 == 0 ? 2.5 : guess->trailer % 2 == 0 ? 2 : 0;
    return score + (guess->format.bits == 8 || guess->format.big_endian == hints->is_big_endian
                        ? (hints->is_order_known ? 2 : 0.25)
                        : 0);
}

static void rank(struct edge_guess guesses[2], struct edge_guess guess)
{
    if (guess.score > guesses[1].score)
        guesses[1] = guess;
    if (guess.score > guesses[0].score) {
        guesses[1] = guesses[0];
        guesses[0] = guess;
    }
}

static void try_word(struct payloads packets, const struct word_guess *word,
                     const struct edge_hints *hints, struct edge_guess guesses[2])
{
    struct survey survey = {packets, word};
    begin_survey(&survey);
    size_t period = words_period(word->format);
    size_t begin =
               hints->header >= 0 ? (size_t)hints->header : find_edge(&survey, hints->least_header),
           end = hints->trailer >= 0 ? packets.bytes - (size_t)hints->trailer
                                     : find_edge(&survey, packets.bytes);
    /* What it costs to leave out a byte that looks like a sample's. */
    double penalty_per_byte = is_inconclusive(&survey) ? 0.1 : 6;
    size_t tried = survey.low[0][SPREAD] == 0 ? MAX_HEADER / 2 : TRIED_BYTES;
    for (size_t header = begin; header <= begin + (hints->header < 0 ? tried : 0);
         header += period) {
        for (size_t cut = 0;
             cut <= (hints->trailer < 0 ? TRIED_BYTES : 0) && header + period + cut <= end;
             cut += period) {
            struct edge_guess guess = {header, packets.bytes - end + cut, word->format, word->cost};
            guess.score = score_lengths(&guess, packets.bytes, hints) -
                          penalty_per_byte * (double)(header - begin + cut) - 1000 * word->cost -
                          0.5 * (double)(begin + packets.bytes - end);
            rank(guesses, guess);
        }
    }
}

void edges_guess(struct payloads packets, const struct edge_hints *hints,
                 struct edge_guess guesses[2])
{
    struct word_guess words[MAX_WORD_GUESSES];
    size_t begin = hints->header >= 0
                       ? (size_t)hints->header
                       : MAX(MIN(packets.bytes / 3, MAX_HEADER), hints->least_header),
           trailer =
               hints->trailer >= 0 ? (size_t)hints->trailer : MIN(packets.bytes / 8, MAX_TRAILER);
    guesses[0] = guesses[1] = (struct edge_guess){.score = -INFINITY};
    size_t count = begin + trailer < packets.bytes
                       ? words_guess(packets, begin, packets.bytes - trailer, hints->header >= 0,
                                     hints->format, words)
                       : 0;
    packets.count = MIN(packets.count, MAX_PACKETS);
    for (size_t i = 0; i < count; i++)
        try_word(packets, &words[i], hints, guesses);
}
