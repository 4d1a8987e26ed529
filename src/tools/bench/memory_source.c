#include "tools/bench/memory_source.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Headers are a packet apart, further than the processor looks ahead by itself. */
    PREFETCH_PACKETS = 12
};

struct memory {
    struct traffic *traffic;
    uint64_t *numbers; /* of the packet in each slot, in the first lap */
    size_t n_slots, per_block, header_bytes, packet_bytes;
    uint64_t lap, laps_done;
    size_t slot;
    uint8_t scratch[MAX_DATAGRAM];
};

static int memory_check(struct source *source, struct error *err)
{
    return 0;
}

static int memory_open(struct source *source, struct error *err)
{
    struct memory *memory = memory_new(1, sizeof(*memory));
    memory->traffic = source->user;
    source->state = memory;
    return 0;
}

/* With several sources each takes its turn, so that source N has lane N. */
static void lay_out(struct memory *memory, const struct block_writer *block_writer)
{
    struct traffic *traffic = memory->traffic;
    const struct schedule *schedule = traffic->schedule;
    const struct ring *ring = block_writer->ring;
    struct outgoing first = schedule_describe(schedule, 0);
    memory->header_bytes = schedule->protocol->write_header(&first, memory->scratch);
    memory->packet_bytes = memory->header_bytes + schedule->waveform.packet_bytes;
    memory->per_block = MIN(ring->block_bytes / memory->packet_bytes, ring->max_packets);

    uint64_t n_sources = block_writer->parser.input->sources.count,
             n_substreams = schedule->signal.n_substreams;
    size_t room = memory->per_block * ring->n_blocks;
    memory->lap = MAX(room * n_sources / n_substreams, 1) * n_substreams;
    atomic_store(&traffic->lap, memory->lap);
    memory->numbers = memory_new(memory->lap, sizeof(uint64_t));
    for (uint64_t number = block_writer->parser.source; number < memory->lap; number += n_sources) {
        double draw = traffic_draw(traffic, number);
        if (draw < traffic->faults)
            continue;
        size_t slot = memory->n_slots++;
        memory->numbers[slot] = number;
        if (draw < 2 * traffic->faults && slot > 3) {
            memory->numbers[slot] = memory->numbers[slot - 3];
            memory->numbers[slot - 3] = number;
        }
    }
    memory->n_slots = MIN(memory->n_slots, room);
}

static int memory_receive(struct source *source, struct block_writer *block_writer,
                          struct error *err)
{
    struct memory *memory = source->state;
    const struct schedule *schedule = memory->traffic->schedule;
    if (!memory->numbers)
        lay_out(memory, block_writer);
    size_t room, n_blocks = block_writer->ring->n_blocks,
                 block = atomic_load(&block_writer->ring->sealed) % n_blocks;
    uint8_t *at = block_writer_reserve(block_writer, 1, &room);
    if (!at || atomic_load(&block_writer->stop_ns))
        return 0;

    /* The slots are spread evenly, so that a lap of packets is a lap of the ring. */
    size_t end = (block + 1) * memory->n_slots / n_blocks;
    for (; memory->slot < end; memory->slot++, at += memory->packet_bytes) {
        uint64_t number = memory->laps_done * memory->lap + memory->numbers[memory->slot];
        struct outgoing packet = schedule_describe(schedule, number);
        if (memory->slot + PREFETCH_PACKETS < end) {
            __builtin_prefetch(at + PREFETCH_PACKETS * memory->packet_bytes, 1);
            __builtin_prefetch(
                at + PREFETCH_PACKETS * memory->packet_bytes + memory->header_bytes + 15, 1);
        }
        schedule->protocol->write_header(&packet, at);
        if (!memory->laps_done)
            memcpy(at + memory->header_bytes, traffic_payload(memory->traffic, number),
                   schedule->waveform.packet_bytes);
        block_writer_add(block_writer, at, memory->packet_bytes,
                         (int64_t)(memory->laps_done * memory->lap + memory->slot));
    }
    block_writer_seal(block_writer);
    if (memory->slot == memory->n_slots && block + 1 == n_blocks) {
        memory->slot = 0;
        memory->laps_done++;
    }
    return 1;
}

static void memory_close(struct source *source)
{
    struct memory *memory = source->state;
    free(memory->numbers);
    free(memory);
}

const struct source_ops source_memory = {
    .has_packets = true,
    .has_arrivals = true,
    .check = memory_check,
    .open = memory_open,
    .receive = memory_receive,
    .close = memory_close,
};
