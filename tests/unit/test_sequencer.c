/* Seeded property tests of the sequencer.
 *
 * A simulated sender makes one or more runs, restarting between them. Its record gives the expected
 * result: each run is a segment, packet i of a run belongs i packets after the run's start, and
 * packets that never arrived are missing. Every payload identifies its packet, so the test can
 * check where it was placed. */
#include "unit.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/random.h"
#include "sequencer/sequencer.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SEEDS = 1500,
    RUNS = 4,
    SUBSTREAMS = 3,
    PACKETS = 700,
    PACKET_BITS = 32 * 100,
    /* Packets without loss on each side of a burst, so that enough packets confirm the jump. */
    LOSSLESS_PACKETS = 48,
};

struct identity {
    uint32_t run, substream, index, is_stray;
};

struct arrival {
    double order;
    struct identity identity;
    struct packet packet;
};

struct trial {
    uint64_t seed, random;
    bool is_vita;
    unsigned counter_bits, reorder, n_substreams, n_runs;

    struct arrival *arrivals;
    size_t n_arrivals;
    bool sent[RUNS][SUBSTREAMS][PACKETS];
    int64_t end[RUNS]; /* one past the highest index that arrives */
    struct counters expected;

    struct sequencer *sequencer;
    int run;
    int64_t watermark, reach_bits;
    enum outcome {
        UNKNOWN,
        PLACED,
        MISSING
    } outcomes[SUBSTREAMS][PACKETS];
};

static unsigned random_below(struct trial *trial, unsigned limit)
{
    return (unsigned)(random_next(&trial->random) % limit);
}

#define EXPECT(trial, condition)                                                                   \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %ju, run %d: %s", (uintmax_t)(trial)->seed, (trial)->run, #condition);  \
    } while (0)

static void send_packet(struct trial *trial, struct identity identity, uint64_t count, double order)
{
    /* Runs are an hour apart by the sender's clock, and a packet lasts 100 us. */
    struct timestamp timestamp = {.fraction = identity.index * UINT64_C(100000000) +
                                              random_below(trial, 60000000),
                                  .seconds = 3600 * (identity.run + 1) + 1000 * identity.is_stray,
                                  .kind = TIMESTAMP_PICOSECONDS};
    trial->arrivals[trial->n_arrivals++] = (struct arrival){
        .order = 2.0 * PACKETS * identity.run + order,
        .identity = identity,
        .packet = {.count = count & low_bits(trial->counter_bits),
                   .timestamp = trial->is_vita ? timestamp : (struct timestamp){0},
                   .bits = PACKET_BITS,
                   .substream = identity.substream,
                   .fingerprint = identity.run * PACKETS + identity.index},
    };
    trial->expected.received++;
}

static void send_substream(struct trial *trial, uint32_t run, uint32_t substream,
                           uint64_t first_count)
{
    /* Loss and shuffling each take up to a third of the window, so that together they fit. */
    double shuffle = trial->reorder / 3.0 * random_uniform(&trial->random);
    double loss = random_below(trial, 2) * 0.2 * random_uniform(&trial->random);
    unsigned in_a_row = 0, burst_at = 200 + random_below(trial, 100);
    unsigned burst =
        random_below(trial, 3) ? 0 : random_below(trial, trial->counter_bits == 8 ? 90 : 250);
    /* A jump that lands on count 0 is taken for a restart. */
    burst += ((first_count + burst_at + burst) & low_bits(trial->counter_bits)) == 0;

    for (uint32_t index = 0; index < PACKETS; index++) {
        bool near_burst =
            index + LOSSLESS_PACKETS > burst_at && index < burst_at + burst + LOSSLESS_PACKETS;
        bool is_lost = near_burst
                           ? index >= burst_at && index < burst_at + burst
                           : in_a_row < trial->reorder / 3 && random_uniform(&trial->random) < loss;
        in_a_row = is_lost ? in_a_row + 1 : 0;
        if (is_lost && index > 0)
            continue;
        struct identity identity = {run, substream, index};
        trial->sent[run][substream][index] = true;
        trial->end[run] = MAX(trial->end[run], index + 1);
        trial->expected.packets++;
        send_packet(trial, identity, first_count + index,
                    index + shuffle * random_uniform(&trial->random));
        if (random_below(trial, 30) == 0) {
            send_packet(trial, identity, first_count + index,
                        index + shuffle * random_uniform(&trial->random));
            trial->expected.dropped[DROP_DUPLICATE]++;
        }
        if (random_below(trial, 200) == 0 && (trial->is_vita || trial->counter_bits > 16)) {
            identity.is_stray = 1 + random_below(trial, 100000);
            send_packet(trial, identity,
                        first_count + index + (trial->is_vita ? 5 : 1000 * identity.is_stray),
                        index);
            trial->expected.dropped[DROP_STRAY]++;
        }
    }
}

static int compare_arrivals(const void *a, const void *b)
{
    double left = ((const struct arrival *)a)->order, right = ((const struct arrival *)b)->order;
    return (left > right) - (left < right);
}

static void make_traffic(struct trial *trial)
{
    static const unsigned widths[] = {4, 8, 16, 32, 64}, windows[] = {0, 3, 16, 64};
    trial->counter_bits = widths[random_below(trial, COUNT_OF(widths))];
    trial->is_vita = trial->counter_bits == 4;
    trial->reorder = windows[random_below(trial, COUNT_OF(windows))];
    trial->n_substreams = 1 + random_below(trial, SUBSTREAMS);
    /* With 8 bits, a restart cannot be told from loss. */
    trial->n_runs = trial->counter_bits == 8 ? 1 : 1 + random_below(trial, RUNS);
    trial->arrivals = memory_new((size_t)3 * RUNS * SUBSTREAMS * PACKETS, sizeof(struct arrival));

    /* The first run wraps. Each later one starts well behind where the last ended. */
    uint64_t count = UINT64_MAX - random_below(trial, 150);
    for (uint32_t run = 0; run < trial->n_runs; run++, count -= random_below(trial, 5000))
        for (uint32_t substream = 0; substream < trial->n_substreams; substream++)
            send_substream(trial, run, substream, count);
    qsort(trial->arrivals, trial->n_arrivals, sizeof(struct arrival), compare_arrivals);
}

static void check_begin(struct trial *trial, const struct segment *segment)
{
    trial->run++;
    trial->watermark = 0;
    trial->reach_bits = segment->reach_bits;
    memset(trial->outcomes, 0, sizeof(trial->outcomes));
    EXPECT(trial, trial->run < (int)trial->n_runs && segment->n_substreams == trial->n_substreams);
}

static void check_data(struct trial *trial, unsigned substream, int64_t position,
                       const uint8_t *payload, int64_t bits)
{
    struct identity identity;
    memcpy(&identity, payload, sizeof(identity));
    EXPECT(trial, (int)identity.run == trial->run && identity.substream == substream &&
                      !identity.is_stray);
    EXPECT(trial, position == (int64_t)identity.index * PACKET_BITS && bits == PACKET_BITS);
    EXPECT(trial,
           position >= trial->watermark && trial->outcomes[substream][identity.index] == UNKNOWN);
    EXPECT(trial, position + bits <= trial->watermark + trial->reach_bits);
    trial->outcomes[substream][identity.index] = PLACED;
}

static void check_gap(struct trial *trial, unsigned substream, struct range bits)
{
    EXPECT(trial, bits.begin >= trial->watermark && bits.end <= (int64_t)PACKETS * PACKET_BITS);
    for (int64_t index = bits.begin / PACKET_BITS; index * PACKET_BITS < bits.end; index++) {
        EXPECT(trial, !trial->sent[trial->run][substream][index]);
        trial->outcomes[substream][index] = MISSING;
    }
}

static void check_watermark(struct trial *trial, int64_t position)
{
    EXPECT(trial, position >= trial->watermark);
    for (unsigned substream = 0; substream < trial->n_substreams; substream++)
        for (int64_t index = trial->watermark / PACKET_BITS; index < position / PACKET_BITS;
             index++)
            EXPECT(trial, trial->outcomes[substream][index] != UNKNOWN);
    trial->watermark = position;
}

static void check_events(struct trial *trial)
{
    for (const struct seq_event *event; (event = sequencer_pop(trial->sequencer));) {
        struct range bits = event->bits;
        if (event->kind == SEQ_BEGIN)
            check_begin(trial, event->segment);
        else if (event->kind == SEQ_DATA)
            check_data(trial, event->substream, bits.begin, event->payload, bits.end - bits.begin);
        else if (event->kind == SEQ_GAP)
            check_gap(trial, event->substream, bits);
        else
            check_watermark(trial, bits.end);
        if (event->kind == SEQ_END)
            EXPECT(trial, bits.end == trial->end[trial->run] * PACKET_BITS);
    }
}

static const struct config *make_config(const struct trial *trial)
{
    char reorder[32], bits[48];
    snprintf(reorder, sizeof(reorder), "input.reorder=%u", trial->reorder);
    snprintf(bits, sizeof(bits), "input.header.counter.bits=%u", trial->counter_bits);
    char *settings[] = {"input.format=ci16_be", "input.sample_rate=1M",
                        "input.header.counter.bytes=8", reorder, bits};
    const struct config *config;
    struct error err;
    struct config_request request = {.settings = {settings, COUNT_OF(settings)}};
    assert_int_equal(config_load(&config, &request, &err), 0);
    return config;
}

static void run_trial(struct trial *trial)
{
    make_traffic(trial);
    const struct config *config = make_config(trial);
    struct protocol_probe probe = {{trial->is_vita ? &protocol_vita49 : &protocol_counter}, 1, 1};
    trial->sequencer = sequencer_create(&(struct sequencer_setup){
        .config = config,
        .probe = &probe,
        .n_sources = 1,
    });
    for (size_t i = 0; i < trial->n_arrivals; i++) {
        uint8_t payload[PACKET_BITS / 8] = {0};
        struct packet packet = trial->arrivals[i].packet;
        packet.payload = memcpy(payload, &trial->arrivals[i].identity, sizeof(struct identity));
        packet.arrival_ns = (int64_t)i;
        sequencer_push(trial->sequencer, &packet);
        check_events(trial);
        if (random_below(trial, 10) == 0)
            sequencer_report_watermark(trial->sequencer);
        check_events(trial);
        struct counters now = sequencer_counters(trial->sequencer);
        EXPECT(trial, now.received == now.packets + now.held + counters_dropped(&now));
    }
    sequencer_finish(trial->sequencer);
    check_events(trial);

    struct counters counters = sequencer_counters(trial->sequencer);
    uint64_t span = 0;
    for (unsigned run = 0; run < trial->n_runs; run++)
        span += (uint64_t)trial->end[run] * trial->n_substreams;
    EXPECT(trial, !sequencer_error(trial->sequencer) && trial->run + 1 == (int)trial->n_runs);
    EXPECT(trial, counters.packets == trial->expected.packets && counters.held == 0);
    EXPECT(trial, counters.samples_missing == (span - counters.packets) * PACKET_BITS / 32);
    EXPECT(trial, !memcmp(counters.dropped, trial->expected.dropped, sizeof(counters.dropped)));
    sequencer_destroy(trial->sequencer);
    config_unref(config);
    free(trial->arrivals);
}

static void sequencer_matches_the_senders_record(void **state)
{
    static struct trial trial;
    for (uint64_t seed = 0; seed < unit_setting("WIREFFT_SCENARIOS", SEEDS); seed++) {
        trial = (struct trial){.seed = seed, .random = seed, .run = -1};
        run_trial(&trial);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(sequencer_matches_the_senders_record)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
