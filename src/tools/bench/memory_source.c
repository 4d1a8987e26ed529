#include "tools/bench/memory_source.h"

#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Headers lie a whole packet apart, which is too far for the hardware prefetcher. */
    PREFETCH_PACKETS = 12
};

struct memory_state {
    struct traffic *traffic;
    uint64_t *numbers; /* the packet number in each slot during the first pass */
    size_t n_slots, per_block, header_bytes, packet_bytes;
    uint64_t period; /* packet numbers in one pass through the ring, over all sources */
    uint64_t passes_done;
    size_t slot;
    int64_t due_ns; /* of the next block, if the run is paced */
    uint8_t scratch[MAX_DATAGRAM];
};

static int memory_check(struct source *source, struct error *err)
{
    return 0;
}

static int memory_open(struct source *source, struct error *err)
{
    struct memory_state *state = memory_new(1, sizeof(*state));
    state->traffic = source->user;
    source->state = state;
    return 0;
}

/* Assigns a packet number to each slot (the space for one packet in the ring), leaving out lost
 * packets and swapping reordered ones. Several sources take the packet numbers round-robin, so that
 * source N sends substream N. */
static void assign_slots(struct memory_state *state, const struct block_writer *block_writer)
{
    struct traffic *traffic = state->traffic;
    const struct schedule *schedule = traffic->schedule;
    const struct ring *ring = block_writer->ring;
    struct tx_packet first = schedule_describe(schedule, 0);
    state->header_bytes = schedule->protocol->write_header(&first, state->scratch);
    state->packet_bytes =
        state->header_bytes + schedule->waveform.packet_bytes + (size_t)first.input->header.trailer;
    state->per_block = MIN(ring->block_bytes / state->packet_bytes, ring->max_packets);

    uint64_t n_sources = block_writer->parser.input->sources.count,
             n_substreams = schedule->signal.n_substreams;
    size_t max_slots = state->per_block * ring->n_blocks;
    state->period = MAX(max_slots * n_sources / n_substreams, 1) * n_substreams;
    atomic_store(&traffic->period, state->period);
    state->numbers = memory_new(state->period, sizeof(uint64_t));
    for (uint64_t number = block_writer->parser.source; number < state->period;
         number += n_sources) {
        double draw = traffic_random(traffic, number);
        if (draw < traffic->faults)
            continue;
        size_t slot = state->n_slots++;
        state->numbers[slot] = number;
        if (draw < 2 * traffic->faults && slot > 3) {
            state->numbers[slot] = state->numbers[slot - 3];
            state->numbers[slot - 3] = number;
        }
    }
    state->n_slots = MIN(state->n_slots, max_slots);
}

/* A delay is made up for, as a digitiser's backlog would be. The first pass is slow, and so does
 * not count. */
static void keep_pace(struct memory_state *state, size_t n_packets)
{
    const struct traffic *traffic = state->traffic;
    if (traffic->bits_per_s == 0)
        return;
    clock_sleep_until(state->due_ns);
    state->due_ns = (state->passes_done ? state->due_ns : clock_monotonic_ns()) +
                    (int64_t)(8e9 * (double)(n_packets * traffic->schedule->waveform.packet_bytes) /
                              traffic->bits_per_s);
}

static int memory_receive(struct source *source, struct block_writer *block_writer,
                          struct error *err)
{
    struct memory_state *state = source->state;
    const struct schedule *schedule = state->traffic->schedule;
    if (!state->numbers)
        assign_slots(state, block_writer);
    size_t free_bytes, n_blocks = block_writer->ring->n_blocks,
                       block = atomic_load(&block_writer->ring->sealed) % n_blocks;
    uint8_t *at = block_writer_reserve(block_writer, 1, &free_bytes);
    if (!at || atomic_load(&block_writer->stop_ns))
        return 0;

    /* Spread the slots evenly over the blocks, so that one period of packets takes exactly one pass
     * through the ring. */
    size_t end = (block + 1) * state->n_slots / n_blocks;
    keep_pace(state, (end - state->slot) * block_writer->parser.input->sources.count);
    for (; state->slot < end; state->slot++, at += state->packet_bytes) {
        uint64_t number = state->passes_done * state->period + state->numbers[state->slot];
        struct tx_packet packet = schedule_describe(schedule, number);
        if (state->slot + PREFETCH_PACKETS < end) {
            __builtin_prefetch(at + PREFETCH_PACKETS * state->packet_bytes, 1);
            __builtin_prefetch(
                at + PREFETCH_PACKETS * state->packet_bytes + state->header_bytes + 15, 1);
        }
        schedule->protocol->write_header(&packet, at);
        if (!state->passes_done)
            memcpy(at + state->header_bytes, traffic_payload(state->traffic, number),
                   schedule->waveform.packet_bytes);
        block_writer_add(block_writer, at, state->packet_bytes,
                         (int64_t)(state->passes_done * state->period + state->slot));
    }
    block_writer_seal(block_writer);
    if (state->slot == state->n_slots && block + 1 == n_blocks) {
        state->slot = 0;
        state->passes_done++;
    }
    return 1;
}

static void memory_close(struct source *source)
{
    struct memory_state *state = source->state;
    free(state->numbers);
    free(state);
}

const struct source_ops source_memory = {
    .has_packets = true,
    .has_arrival_times = true,
    .check = memory_check,
    .open = memory_open,
    .receive = memory_receive,
    .close = memory_close,
};
