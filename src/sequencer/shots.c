#include "sequencer/shots.h"

#include "base/log.h"
#include "protocol/field.h"

void shots_open(struct shots *shots, const struct sequencer_setup *setup, struct counters *counters,
                struct held_pool *pool)
{
    const struct header_config *header = &setup->config->input.header;
    shots->setup = setup;
    shots->counters = counters;
    shots->is_used = header->time.bytes && !header->counter.bytes;
    held_init(&shots->queue, pool);
}

void shots_close(struct shots *shots)
{
    held_release(shots->queue.pool, shots->current);
    held_clear(&shots->queue);
}

/* A short field may wrap between two records, so only a short way back counts as earlier. */
static bool is_earlier(const struct shots *shots, uint64_t ticks, uint64_t than)
{
    uint64_t mask = low_bits(field_bits(&shots->setup->config->input.header.time)),
             back = (than - ticks) & mask;
    return back && back <= mask / 16;
}

static struct shot *shot_at(struct shots *shots, uint64_t count)
{
    return &shots->recent[count % REMEMBERED_SHOTS];
}

static void give_count(struct shots *shots, struct packet *packet)
{
    uint64_t ticks = packet->count, newest = shot_at(shots, shots->next - 1)->ticks;
    bool may_be_known = ticks == newest || is_earlier(shots, ticks, newest);
    for (uint64_t count = shots->next; may_be_known && count-- > shots->first;) {
        const struct shot *shot = shot_at(shots, count);
        if (shot->ticks != ticks)
            continue;
        packet->count = count;
        if (shot->substream != packet->substream || shot->fingerprint == packet->fingerprint)
            return;
        /* Other samples at a known time: the sender's clock has begun again. */
        shots->first = shots->next;
    }
    *shot_at(shots, shots->next) = (struct shot){ticks, packet->substream, packet->fingerprint};
    packet->count = shots->next++;
    shots->first += shots->next - shots->first > REMEMBERED_SHOTS;
}

bool shots_add(struct shots *shots, struct packet *packet)
{
    const struct input_config *input = &shots->setup->config->input;
    int64_t samples = packet->bits / format_sample_bits(input->format) / input->interleave;
    if (samples != input->record_samples) {
        log_repeating(
            LEVEL_WARNING,
            "a packet holds %jd samples, not input.record_samples; without input.header.counter, "
            "each must be one whole record",
            (intmax_t)samples);
        shots->counters->dropped[DROP_MALFORMED]++;
        return false;
    }
    if (shots->setup->is_live) {
        give_count(shots, packet);
        return true;
    }
    bool is_restart =
        shots->next && is_earlier(shots, packet->count, shot_at(shots, shots->next - 1)->ticks);
    struct held *held = held_append(&shots->queue, packet);
    while (!is_restart && held_previous(held) &&
           is_earlier(shots, packet->count, held_previous(held)->packet.count))
        held_move_back(&shots->queue, held);
    shots->n_due = is_restart ? shots->queue.count : shots->queue.count > (size_t)input->reorder;
    return false;
}

const struct packet *shots_next(struct shots *shots, bool is_final)
{
    if (!shots->queue.count || (!shots->n_due && !is_final))
        return NULL;
    shots->n_due -= shots->n_due > 0;
    held_release(shots->queue.pool, shots->current);
    shots->current = held_remove(&shots->queue, held_first(&shots->queue));
    give_count(shots, &shots->current->packet);
    return &shots->current->packet;
}
