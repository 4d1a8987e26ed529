#include "capture/udp_round.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Readers that share a round take about this much at a time, so that they end together. */
    SHARED_BATCH_BYTES = 256 << 10,
    /* The capture thread gets help once messages have waited this long. */
    BEHIND_NS = 300000,
};

int udp_round_open(struct udp_round *round, unsigned n_readers, struct error *err)
{
    for (unsigned i = 0; i < (n_readers > 1 ? MAX_BATCHES : 1); i++)
        round->batches[i] = memory_new(1, sizeof(struct udp_batch));
    return n_readers > 1 ? read_pool_open(&round->pool, n_readers, err) : 0;
}

void udp_round_close(struct udp_round *round)
{
    read_pool_close(round->pool);
    for (unsigned i = 0; i < MAX_BATCHES; i++)
        free(round->batches[i]);
}

static void plan_batches(struct udp_round *round, uint8_t *space, size_t slots, size_t slot_bytes)
{
    size_t each = MIN(SHARED_BATCH_BYTES / slot_bytes, BATCH_MESSAGES);
    round->n_batches = (unsigned)MIN(MIN(round->backlog, slots) / each, MAX_BATCHES);
    if (round->n_batches < 2) {
        round->n_batches = 1;
        each = MIN(slots, BATCH_MESSAGES);
    }
    for (unsigned i = 0; i < round->n_batches; i++) {
        struct udp_batch *batch = round->batches[i];
        batch->slots = space ? space + i * each * slot_bytes : NULL;
        batch->slot_bytes = slot_bytes;
        batch->asked = (unsigned)each;
        batch->clock = round->clock;
    }
}

static void read_batch(void *user, unsigned index)
{
    struct udp_round *round = user;
    udp_batch_receive(round->batches[index], round->fd);
}

/* Blocks go to the GPU with the unused space between messages. So a message moves up to the one
 * before it if the round would otherwise be less than half full. */
static void pack(struct udp_round *round, uint8_t *space)
{
    size_t end = 0, bytes = 0;
    for (unsigned i = 0; i < round->n_batches; i++) {
        struct udp_batch *batch = round->batches[i];
        for (struct udp_message *message = batch->messages;
             message < batch->messages + batch->count; message++) {
            bytes += message->bytes;
            if ((size_t)(message->data - space) + message->bytes > 2 * bytes)
                message->data = memmove(space + end, message->data, message->bytes);
            end = (size_t)(message->data - space) + message->bytes;
        }
    }
}

static void merge(struct udp_round *round)
{
    /* The batches that have messages left, by their next arrival. Only as many overlap in time as
     * there are readers, so a batch moves back just a few places. */
    struct cursor {
        const struct udp_message *next, *end;
    } cursors[MAX_BATCHES], *first = cursors + MAX_BATCHES;
    round->count = 0;
    for (unsigned unsorted = round->n_batches;;) {
        struct cursor cursor;
        if (unsorted) {
            const struct udp_batch *batch = round->batches[--unsorted];
            cursor = (struct cursor){batch->messages, batch->messages + batch->count};
        } else if (first < cursors + MAX_BATCHES) {
            cursor = *first++;
            round->messages[round->count++] = cursor.next++;
        } else {
            return;
        }
        if (cursor.next == cursor.end)
            continue;
        struct cursor *at = --first;
        for (; at + 1 < cursors + MAX_BATCHES && at[1].next->arrival_ns < cursor.next->arrival_ns;
             at++)
            *at = at[1];
        *at = cursor;
    }
}

/* Returns 0 if too many timestamps are equal to give the order, as when the kernel has split a
 * bundle of datagrams or its clock is coarse. */
static size_t estimate_backlog(const struct udp_round *round, unsigned n_ties)
{
    if (!round->pool || !round->is_full || round->count < 2 || 4 * n_ties >= round->count)
        return 0;
    int64_t span_ns = round->clock.last_ns - round->messages[0]->arrival_ns,
            age_ns = clock_monotonic_ns() - round->clock.last_ns;
    return age_ns < BEHIND_NS || !span_ns ? 0 : (size_t)(age_ns * round->count / span_ns);
}

int udp_round_read(struct udp_round *round, uint8_t *space, size_t space_bytes, size_t slot_bytes)
{
    plan_batches(round, space, space ? space_bytes / slot_bytes : BATCH_MESSAGES, slot_bytes);
    bool is_shared = round->n_batches > 1, has_spilt = false;
    if (is_shared)
        read_pool_begin(round->pool, (struct read_task){read_batch, round, round->n_batches}, true);
    else
        read_batch(round, 0);

    unsigned n_ties = 0;
    int failure = 0;
    round->is_full = true;
    for (unsigned i = 0; i < round->n_batches; i++) {
        const struct udp_batch *batch = round->batches[i];
        if (is_shared)
            read_pool_await(round->pool, i);
        has_spilt |= batch->has_spilt;
        n_ties += batch->n_ties;
        failure = MAX(failure, batch->failure);
        round->is_full &= batch->count == batch->asked;
        if (batch->count && batch->clock.last_ns >= round->clock.last_ns)
            round->clock = batch->clock;
    }
    /* A message that spilt is copied into the block, over the slots of the others. */
    for (unsigned i = 0; i < round->n_batches && has_spilt; i++)
        udp_batch_leave_slots(round->batches[i]);
    if (space && !has_spilt)
        pack(round, space);
    merge(round);
    round->backlog = estimate_backlog(round, n_ties);
    errno = failure;
    return failure ? -1 : 0;
}
