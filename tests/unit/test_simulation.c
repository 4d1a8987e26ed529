/* A seeded simulation of senders and networks, from the bytes on the wire to the sequencer's
 * events. It checks that every sample placed is at its true position and time, that every packet is
 * accounted for, and that output resumes within RECOVERY_TICKS of each disturbance.
 *
 * WIREFFT_SCENARIOS is how many scenarios to run, and WIREFFT_FIRST_SEED where to begin. */
#include "scenario.h"
#include "unit.h"

#include "sequencer/sequencer.h"

struct observer {
    const struct scenario *scenario;
    struct sequencer *sequencer;
    const char *fault; /* the first check that failed */
    int64_t fault_slot;

    struct segment segment;
    struct signal_info signals[MAX_SIGNALS];
    bool has_data;
    struct identity first; /* of the segment, as if it were at position 0 */
    int64_t last_slot, watermark;
    int64_t covered[MAX_SCENARIO_SIGNALS]; /* bits placed or reported as gaps */
    size_t placed, placed_of_required;
};

#define CHECK(observer, condition)                                                                 \
    do {                                                                                           \
        if (!(condition) && !(observer)->fault) {                                                  \
            (observer)->fault = #condition;                                                        \
            (observer)->fault_slot = (observer)->last_slot;                                        \
        }                                                                                          \
    } while (0)

static void check_data(struct observer *observer, const struct seq_event *event)
{
    const struct segment *segment = &observer->segment;
    struct identity own;
    CHECK(observer, event->bits.end - event->bits.begin == 8L * PAYLOAD_BYTES &&
                        event->bits.begin % (8L * PAYLOAD_BYTES) == 0);
    if (observer->fault)
        return;
    memcpy(&own, event->payload + 16, sizeof(own));
    int64_t packets = event->bits.begin / (8L * PAYLOAD_BYTES);
    observer->last_slot = own.slot;
    if (!observer->has_data) {
        observer->first = own;
        observer->first.slot -= packets;
    }
    observer->has_data = true;
    CHECK(observer, !own.is_stray && own.signal == segment->signals[event->substream].id);
    CHECK(observer, own.run == observer->first.run && own.slot == observer->first.slot + packets);
    CHECK(observer,
          !own.time_ns || own.time_ns == segment_time_ns(segment, packets * SAMPLES_PER_PACKET));
    CHECK(observer, segment->signals[event->substream].frequency_hz == 0 ||
                        segment->signals[event->substream].frequency_hz == own.frequency_hz);
    CHECK(observer, event->bits.begin >= observer->watermark &&
                        event->bits.end <= observer->watermark + segment->reach_bits);
    observer->placed++;
    observer->placed_of_required += own.must_be_placed;
}

static void check_events(struct observer *observer)
{
    for (const struct seq_event *event; (event = sequencer_pop(observer->sequencer));) {
        if (event->kind == SEQ_BEGIN) {
            CHECK(observer, event->segment->n_substreams <= MAX_SCENARIO_SIGNALS);
            observer->segment = segment_copy(event->segment, observer->signals);
            observer->has_data = false;
            observer->watermark = 0;
            memset(observer->covered, 0, sizeof(observer->covered));
        } else if (event->kind == SEQ_DATA || event->kind == SEQ_GAP) {
            observer->covered[event->substream % MAX_SCENARIO_SIGNALS] +=
                event->bits.end - event->bits.begin;
            if (event->kind == SEQ_DATA)
                check_data(observer, event);
        } else {
            CHECK(observer, event->bits.end >= observer->watermark);
            observer->watermark = event->bits.end;
        }
        for (unsigned i = 0;
             event->kind == SEQ_END && !observer->fault && i < observer->segment.n_substreams; i++)
            CHECK(observer, observer->covered[i] == event->bits.end);
    }
}

static void deliver(struct observer *observer, const struct datagram_sent *datagram)
{
    const struct scenario *scenario = observer->scenario;
    /* A live source has monotonic times, so a step changes only what makes UTC of them. */
    int64_t step_ns = datagram->arrival_ns >= scenario->step_at_ns ? scenario->step_ns : 0;
    int64_t arrival_ns = datagram->arrival_ns + (scenario->is_live ? 0 : step_ns);
    sequencer_set_utc_offset(observer->sequencer, scenario->is_live ? step_ns : 0);
    if (datagram->order % 7 == 0) {
        sequencer_advance_time(observer->sequencer, arrival_ns);
        check_events(observer);
        sequencer_report_watermark(observer->sequencer);
        check_events(observer);
    }
    sequencer_push(
        observer->sequencer,
        &(struct packet){datagram->data, .arrival_ns = arrival_ns, .bits = 8U * datagram->bytes,
                         .lost_before = datagram->lost_before,
                         .origin = {datagram->host, .port = datagram->port, .is_captured = true},
                         .kind = PACKET_UNPARSED});
    check_events(observer);
}

static bool run_scenario(uint64_t seed)
{
    static struct observer observer;
    struct scenario scenario;
    struct protocol_probe probe;
    struct error err;
    scenario_make(&scenario, seed);
    assert_int_equal(protocol_probe_init(&probe, scenario.config, (struct source_caps){true}, &err),
                     0);
    observer = (struct observer){&scenario,
                                 sequencer_create(&(struct sequencer_setup){
                                     scenario.config, &probe, 1, scenario.is_live, true}),
                                 .segment.signals = observer.signals};
    for (size_t i = 0; i < scenario.count; i++)
        deliver(&observer, &scenario.datagrams[i]);
    /* What must be placed may not wait for the end of the input. */
    CHECK(&observer, observer.placed_of_required == scenario.must_be_placed);
    sequencer_finish(observer.sequencer);
    check_events(&observer);

    struct counters counters = sequencer_counters(observer.sequencer);
    const struct error *error = sequencer_error(observer.sequencer);
    CHECK(&observer, !error && counters.received == scenario.count && counters.held == 0);
    CHECK(&observer, counters.packets == observer.placed &&
                         counters.received ==
                             counters.packets + counters.context + counters_dropped(&counters));
    if (observer.fault)
        print_message("seed %ju: %s\n    at slot %jd, not %s %s\n", (uintmax_t)seed, scenario.story,
                      (intmax_t)observer.fault_slot, observer.fault, error ? error->text : "");
    sequencer_destroy(observer.sequencer);
    scenario_free(&scenario);
    return !observer.fault;
}

static void samples_are_placed_truly_and_output_resumes(void **state)
{
    uint64_t first = unit_setting("WIREFFT_FIRST_SEED", 0), failures = 0;
    uint64_t count = unit_setting("WIREFFT_SCENARIOS", 1500);
    for (uint64_t seed = first; seed < first + count; seed++)
        failures += !run_scenario(seed);
    print_message("%ju of %ju scenarios failed\n", (uintmax_t)failures, (uintmax_t)count);
    assert_int_equal(failures, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_are_placed_truly_and_output_resumes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
