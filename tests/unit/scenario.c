#include "scenario.h"

#include "unit.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_DATAGRAMS = 16384,
    MAX_GAP_TICKS = 100,
    MAX_LAG_TICKS = 250,
    OWN_HOST = 0x0A000001,
};

static const int64_t start_s = 1767225600;

enum sender_kind {
    COUNTER,
    TIMED_VITA,
    UNTIMED_VITA,
    VDIF,
    SPEAD,
    GNURADIO,
    RAW,
    SENDER_KINDS
};

static const struct {
    const char *name;
    const struct protocol_ops *protocol;
    const char *settings;
} kinds[] = {
    [COUNTER] = {"counter", &protocol_counter, NULL},
    [TIMED_VITA] = {"timed VITA", &protocol_vita49, "protocol = \"auto\";"},
    [UNTIMED_VITA] = {"untimed VITA", &protocol_vita49, "protocol = \"auto\";"},
    [VDIF] = {"VDIF", &protocol_vdif, "protocol = \"auto\"; leap_seconds = false;"},
    [SPEAD] = {"SPEAD", &protocol_spead, "protocol = \"auto\";"},
    [GNURADIO] = {"GNU Radio", &protocol_gnuradio_sized, "protocol = \"gnuradio\";"},
    [RAW] = {"raw", &protocol_raw, "protocol = \"raw\";"},
};

struct world {
    struct scenario *scenario;
    uint64_t random;
    enum sender_kind kind;
    unsigned counter_bits, n_signals, n_ports, window;

    int64_t tick;
    struct identity now; /* of the next packet */
    uint64_t count;      /* the sender's, which stands still in a pause */
    int64_t clock_ticks; /* the sender's clock less its slot */
    int64_t lag[MAX_SCENARIO_SIGNALS];
    uint32_t unreported_loss;

    /* What the network does to the ticks being sent. */
    unsigned cut_signals; /* a bit for each */
    double loss, duplicates, strays, shuffle_ticks;
    bool has_intruder;
};

static unsigned below(struct world *world, unsigned limit)
{
    return (unsigned)(random_next(&world->random) % limit);
}

static bool chance(struct world *world, double probability)
{
    return probability > 0 && random_uniform(&world->random) < probability;
}

static bool is_short(const struct world *world)
{
    return world->kind == UNTIMED_VITA || (world->kind == COUNTER && world->counter_bits <= 8);
}

static struct datagram_sent *add_datagram(struct world *world, unsigned signal, uint32_t host)
{
    struct scenario *scenario = world->scenario;
    assert_true(scenario->count < MAX_DATAGRAMS);
    struct datagram_sent *datagram = &scenario->datagrams[scenario->count];
    double delay =
        (double)world->lag[signal] + world->shuffle_ticks * random_uniform(&world->random);
    *datagram = (struct datagram_sent){.arrival_ns = start_s * NS_PER_S + world->tick * TICK_NS +
                                                     (int64_t)(delay * TICK_NS),
                                       .order = (uint32_t)scenario->count++,
                                       .host = host,
                                       .port = (uint16_t)(4991 + world->count % world->n_ports)};
    return datagram;
}

static struct tx_packet describe(const struct world *world, const struct input_config *input,
                                 unsigned signal, uint64_t ahead)
{
    bool is_timed = world->kind == TIMED_VITA || world->kind == VDIF;
    uint64_t index = world->count + ahead;
    uint64_t slot = is_timed ? (uint64_t)(world->now.slot + world->clock_ticks) + ahead : index;
    return (struct tx_packet){
        input,   signal,           index, slot * SAMPLES_PER_PACKET, (double)input->sample_rate,
        start_s, 8 * PAYLOAD_BYTES};
}

static void send_context(struct world *world, uint32_t host, uint32_t frequency_hz)
{
    long double frequency = frequency_hz;
    struct input_config input = world->scenario->config->input;
    input.frequency = (struct number_list){&frequency, 1};
    for (unsigned signal = 0; signal < world->n_signals && world->kind == TIMED_VITA; signal++) {
        struct datagram_sent *datagram = add_datagram(world, signal, host);
        struct tx_packet packet = describe(world, &input, signal, 0);
        datagram->bytes = (uint16_t)protocol_vita49.write_context(&packet, datagram->data);
    }
}

static struct datagram_sent *send_data(struct world *world, unsigned signal, uint32_t host,
                                       uint64_t ahead)
{
    struct datagram_sent *datagram = add_datagram(world, signal, host);
    struct tx_packet packet = describe(world, &world->scenario->config->input, signal, ahead);
    size_t header = kinds[world->kind].protocol->write_header(&packet, datagram->data);
    if (world->kind == UNTIMED_VITA) {
        header = 8;
        store_be32(datagram->data,
                   1U << 28 | (uint32_t)(packet.index & 15) << 16 | (2 + PAYLOAD_BYTES / 4));
    }
    struct identity identity = world->now;
    identity.signal = signal;
    identity.is_stray = ahead || host != OWN_HOST;
    if (world->kind == TIMED_VITA || world->kind == VDIF)
        identity.time_ns = start_s * NS_PER_S + (world->now.slot + world->clock_ticks) * TICK_NS;
    /* Samples come first, since their start is what tells a duplicate from other samples. */
    uint64_t samples =
        (uint64_t)identity.slot << 16 ^ identity.run << 8 ^ ahead << 40 ^ host ^ signal;
    store_le64(store_le64(datagram->data + header, random_next(&samples)), random_next(&samples));
    memcpy(datagram->data + header + 16, &identity, sizeof(identity));
    datagram->bytes = (uint16_t)(header + PAYLOAD_BYTES);
    return datagram;
}

static void send_stray(struct world *world, unsigned signal)
{
    /* With a short counter, a stray cannot be told from a packet that is early. */
    if (world->kind != RAW && !is_short(world) && below(world, 2)) {
        send_data(world, signal, OWN_HOST, 1000 + below(world, 30000));
        return;
    }
    struct datagram_sent *junk = add_datagram(world, signal, OWN_HOST + below(world, 2));
    junk->bytes = (uint16_t)(1 + below(world, 3));
}

static void send_tick(struct world *world)
{
    for (unsigned signal = 0; signal < world->n_signals; signal++) {
        if (world->cut_signals >> signal & 1 || chance(world, world->loss)) {
            /* With no header, only loss in this host can be known. */
            world->unreported_loss += world->kind == RAW;
            continue;
        }
        send_data(world, signal, OWN_HOST, 0)->lost_before = world->unreported_loss;
        world->unreported_loss = 0;
        world->scenario->must_be_placed += world->now.must_be_placed;
        if (chance(world, world->duplicates))
            send_data(world, signal, OWN_HOST, 0);
        if (world->has_intruder)
            send_data(world, signal, OWN_HOST + 1, 0);
        if (chance(world, world->strays))
            send_stray(world, signal);
    }
    world->tick++;
    world->now.slot++;
    world->count++;
}

static void send_ticks(struct world *world, unsigned ticks)
{
    while (ticks--)
        send_tick(world);
}

static void send_calm(struct world *world)
{
    world->cut_signals = 0;
    world->loss = world->duplicates = world->strays = world->shuffle_ticks = 0;
    world->has_intruder = false;
    send_ticks(world, RECOVERY_TICKS);
    world->now.must_be_placed = true;
    send_ticks(world, CHECKED_TICKS);
    world->now.must_be_placed = false;
    send_ticks(world, 8);
}

/* Each disturbance returns its size in ticks, for the story. */

static unsigned rough_network(struct world *world)
{
    unsigned ticks = below(world, 150);
    world->loss = below(world, 2) * (is_short(world) ? 0.02 : 0.2);
    world->strays = below(world, 2) * 0.05;
    if (world->kind != RAW) {
        world->duplicates = below(world, 2) * 0.1;
        world->shuffle_ticks = below(world, 2) * (is_short(world) ? 1.5 : world->window / 3.0);
    }
    send_ticks(world, ticks);
    return ticks;
}

static unsigned cut_off(struct world *world, unsigned signals)
{
    unsigned ticks = 1 + below(world, below(world, 2) ? 80 : 400);
    world->cut_signals = signals;
    send_ticks(world, ticks);
    return ticks;
}

static unsigned outage(struct world *world)
{
    return cut_off(world, ~0U);
}

static unsigned outage_of_one(struct world *world)
{
    return cut_off(world, 1U << below(world, world->n_signals));
}

static unsigned second_host(struct world *world)
{
    unsigned ticks = below(world, 150);
    send_context(world, OWN_HOST + 1, 7);
    world->has_intruder = true;
    send_ticks(world, ticks);
    return ticks;
}

static unsigned restart(struct world *world)
{
    /* Only silence shows the restart of a short counter, of none, or of one that was about to wrap.
     */
    bool needs_silence =
        is_short(world) || world->kind == RAW ||
        (world->kind == COUNTER && (world->counter_bits == 16 || -world->count <= world->window));
    unsigned ticks = (needs_silence ? MAX_GAP_TICKS + MAX_LAG_TICKS : 0) + below(world, 200);
    world->tick += ticks;
    world->now.run++;
    world->count = 0;
    world->clock_ticks = -world->now.slot;
    send_context(world, OWN_HOST, world->now.frequency_hz);
    return ticks;
}

/* The sender stops, and its count with it. Timestamps, where there are any, show the pause. */
static unsigned sender_pause(struct world *world)
{
    unsigned ticks = 1 + below(world, below(world, 2) ? 30 : 200);
    /* A short counter that stands still for whole turns looks like one that ran on. */
    unsigned range = 1U << MIN(world->counter_bits, 16);
    while (is_short(world) && ticks > 4 && (ticks + 4) % range <= 8)
        ticks++;
    world->tick += ticks;
    world->now.slot += world->kind == TIMED_VITA || world->kind == VDIF ? ticks : 0;
    return ticks;
}

/* One signal stalls and stays behind. If that is by more than it may, it catches up later,
 * and its packets overtake those still on their way. */
static unsigned lag(struct world *world)
{
    unsigned signal = below(world, world->n_signals);
    if (world->n_signals == 1 || world->lag[0] || world->lag[1] || world->lag[2])
        return 0;
    if (is_short(world) || below(world, 2))
        return (unsigned)(world->lag[signal] = below(world, is_short(world) ? 3 : 200));
    unsigned ticks = MAX_LAG_TICKS + 20 + below(world, 100);
    world->lag[signal] = ticks;
    send_ticks(world, below(world, 100));
    world->lag[signal] = 0;
    send_ticks(world, below(world, 2) * below(world, 200));
    world->cut_signals = 1U << signal;
    send_ticks(world, ticks);
    return ticks;
}

static unsigned sender_clock_step(struct world *world)
{
    if (world->kind != TIMED_VITA && world->kind != VDIF)
        return 0;
    unsigned ticks = 2 * MAX_LAG_TICKS + below(world, 100000);
    world->now.run++;
    world->clock_ticks +=
        world->now.slot + world->clock_ticks > ticks && below(world, 2) ? -(int64_t)ticks : ticks;
    return ticks;
}

static unsigned host_clock_step(struct world *world)
{
    struct scenario *scenario = world->scenario;
    unsigned ticks = 1000 + below(world, 3600000);
    scenario->step_at_ns = start_s * NS_PER_S + world->tick * TICK_NS;
    scenario->step_ns = (below(world, 2) ? 1 : -1) * (int64_t)ticks * TICK_NS;
    return ticks;
}

static unsigned retune(struct world *world)
{
    if (world->kind == TIMED_VITA)
        send_context(world, OWN_HOST, ++world->now.frequency_hz);
    return 0;
}

static const struct {
    const char *name;
    unsigned (*apply)(struct world *world);
} disturbances[] = {
    {"rough network", rough_network},
    {"outage", outage},
    {"outage of one", outage_of_one},
    {"second host", second_host},
    {"restart", restart},
    {"pause", sender_pause},
    {"lag", lag},
    {"sender's clock step", sender_clock_step},
    {"host's clock step", host_clock_step},
    {"retune", retune},
};

static void make_config(struct world *world)
{
    char setting[400] = "", header[200] = "";
    unsigned first = world->counter_bits == 16 ? below(world, 2) : 0;
    text_append(
        header, sizeof(header),
        "header = { bytes = 12; counter = { bytes = 8; bits = %u; first = %u; }; signal = { "
        "offset = 8; bytes = 4; }; };",
        world->counter_bits, first);
    text_append(setting, sizeof(setting),
                "input={ format = \"ci16_be\"; sample_rate = %d; max_gap = 0.1; reorder = %u; %s }",
                1000 * SAMPLES_PER_PACKET, world->window,
                world->kind == COUNTER ? header : kinds[world->kind].settings);
    char *settings[] = {setting};
    struct error err;
    if (config_load(&world->scenario->config, &(struct config_request){.settings = {settings, 1}},
                    &err) < 0)
        fail_msg("%s", err.text);
}

static int compare_arrivals(const void *a, const void *b)
{
    const struct datagram_sent *left = a, *right = b;
    int64_t later = left->arrival_ns - right->arrival_ns;
    later = later ? later : (int64_t)left->order - right->order;
    return (later > 0) - (later < 0);
}

void scenario_make(struct scenario *scenario, uint64_t seed)
{
    static const unsigned widths[] = {4, 6, 8, 16, 32, 64};
    struct world world = {scenario, seed, .now.frequency_hz = 1000};
    *scenario = (struct scenario){
        .is_live = below(&world, 2),
        .datagrams = memory_resize(NULL, MAX_DATAGRAMS, sizeof(struct datagram_sent))};
    world.kind = below(&world, 3) ? (enum sender_kind)below(&world, SENDER_KINDS) : COUNTER;
    world.counter_bits = world.kind == COUNTER ? widths[below(&world, COUNT_OF(widths))] : 4;
    world.n_signals = world.kind >= GNURADIO ? 1 : 1 + below(&world, world.kind == SPEAD ? 2 : 3);
    world.n_ports = world.kind == RAW || below(&world, 4) ? 1 : 4;
    world.window = below(&world, 2) ? 64 : 16;
    /* The count soon wraps, unless its protocol gives it too many bits for that. */
    world.count =
        world.kind == COUNTER ? (uint64_t)0 - 1 - below(&world, 500) : below(&world, 5000);
    world.count %= world.counter_bits == 16 ? 65535 : UINT64_MAX;
    world.clock_ticks = below(&world, 5000);
    make_config(&world);
    text_append(scenario->story, sizeof(scenario->story),
                "%s %s, %u bits, %u signals, %u ports, reorder %u",
                scenario->is_live ? "live" : "captured", kinds[world.kind].name, world.counter_bits,
                world.n_signals, world.n_ports, world.window);

    send_context(&world, OWN_HOST, world.now.frequency_hz);
    if (world.n_signals > 1 && below(&world, 3) == 0)
        text_append(scenario->story, sizeof(scenario->story), "; late start %u",
                    outage_of_one(&world));
    send_calm(&world);
    for (unsigned left = 1 + below(&world, MAX_DISTURBANCES); left; left--) {
        unsigned which = below(&world, COUNT_OF(disturbances));
        int64_t slot = world.now.slot;
        unsigned size = disturbances[which].apply(&world);
        text_append(scenario->story, sizeof(scenario->story), "; at %jd %s %u", (intmax_t)slot,
                    disturbances[which].name, size);
        send_calm(&world);
    }
    qsort(scenario->datagrams, scenario->count, sizeof(struct datagram_sent), compare_arrivals);
}

void scenario_free(struct scenario *scenario)
{
    config_unref(scenario->config);
    free(scenario->datagrams);
}
