#include "tools/inspect/status.h"

#include "base/memory.h"
#include "protocol/field.h"

#include <math.h>
#include <stdlib.h>

enum {
    TYPE_BYTES = 64, /* a packet's type lies within these */
    MAX_TYPES_TRIED = 6,
    MAX_STATUS_RUN = 8,
};

/* A byte that has one value but in a few scattered packets. */
struct type_byte {
    struct header_match match;
    uint64_t odd_hash; /* of which packets those are */
    unsigned votes;    /* how many bytes single out the same ones */
};

/* Whether the second halves of the packets that lack the match hold other bytes than the rest's. */
static bool look_different(struct flow_group group, struct header_match match)
{
    double shares[2][17] = {0}, totals[2] = {0}, distance = 0;
    for (size_t i = 0; i < group.count; i++) {
        const struct kept_datagram *packet = group.items[i];
        bool is_odd = packet->data[match.field.offset] != match.value;
        for (size_t at = packet->bytes / 2; at < packet->bytes && totals[is_odd] < 1e5;
             at++, totals[is_odd]++)
            shares[is_odd][packet->data[at] ? packet->data[at] / 16 : 16]++;
    }
    for (size_t bin = 0; bin < COUNT_OF(shares[0]); bin++)
        distance += fabs(shares[0][bin] / totals[0] - shares[1][bin] / totals[1]);
    return distance > 0.8 + 4 / sqrt(totals[1]);
}

static bool read_type_byte(struct flow_group group, size_t offset, struct type_byte *type)
{
    size_t times[256] = {0}, run = 0, changes = 0;
    uint8_t usual = 0;
    for (size_t i = 0; i < group.count; i++)
        if (++times[group.items[i]->data[offset]] > times[usual])
            usual = group.items[i]->data[offset];
    *type = (struct type_byte){{{(int64_t)offset, 1}, usual}, .votes = 1};
    for (size_t i = 0; i < group.count && run <= MAX_STATUS_RUN; i++) {
        run = group.items[i]->data[offset] == usual ? 0 : run + 1;
        changes += i && group.items[i]->data[offset] != group.items[i - 1]->data[offset];
        type->odd_hash =
            run ? (type->odd_hash + i + 1) * UINT64_C(0x9E3779B97F4A7C15) : type->odd_hash;
    }
    /* A byte that changes once, near an end, is more likely a high byte of a count. */
    return changes && 10 * times[usual] > 6 * group.count && run <= MAX_STATUS_RUN &&
           (changes > 1 || look_different(group, type->match));
}

static int compare_votes(const void *a, const void *b)
{
    const struct type_byte *left = a, *right = b;
    return left->votes != right->votes
               ? (int)right->votes - (int)left->votes
               : (int)(left->match.field.offset - right->match.field.offset);
}

static size_t list_type_bytes(struct flow_group group, struct type_byte types[TYPE_BYTES])
{
    size_t count = 0;
    for (size_t offset = 0; offset < MIN(group.items[0]->bytes / 2, TYPE_BYTES); offset++) {
        if (!read_type_byte(group, offset, &types[count]))
            continue;
        size_t same = 0;
        while (types[same].odd_hash != types[count].odd_hash)
            same++;
        types[same].votes += same < count;
        count += same == count;
    }
    qsort(types, count, sizeof(*types), compare_votes);
    return MIN(count, MAX_TYPES_TRIED);
}

struct flow_group status_find_data(struct flow_group flow, struct numbering *numbering)
{
    struct flow_group sized = flow_group_of_usual_size(flow), best = sized;
    const struct numbering whole = *numbering = numbering_find(sized, MAX_ID_BYTES);
    struct type_byte types[TYPE_BYTES];
    size_t count = sized.count ? list_type_bytes(sized, types) : 0;
    double fewest = (double)numbering_misfits(&whole, sized);
    for (const struct type_byte *type = types; type < types + count; type++) {
        struct flow_group part = flow_group_where(sized, type->match.field, type->match.value);
        struct numbering own =
            whole.counter.regularity > 0.95 ? whole : numbering_find(part, MAX_ID_BYTES);
        /* Leaving out a packet that took a count makes a gap, which is no fault if it held no
         * samples. */
        double misfits =
            (double)numbering_misfits(&own, part) -
            (look_different(sized, type->match) ? 1.5 * (double)(sized.count - part.count) : 0);
        bool is_best = own.counter.step && misfits < fewest;
        free(!is_best ? part.items : best.items != sized.items ? best.items : NULL);
        best = is_best ? part : best;
        fewest = is_best ? misfits : fewest;
    }
    if (best.items != sized.items) {
        free(sized.items);
        *numbering = numbering_find(best, MAX_ID_BYTES);
    }
    return best;
}

/* Whether a packet has a place in the sequence between two packets of samples. */
static bool takes_count(const struct numbering *numbering, const struct kept_datagram *packet,
                        const struct kept_datagram *before, const struct kept_datagram *after)
{
    struct header_field field = numbering->counter.field;
    if (!before || packet->bytes <= (size_t)(field.offset + field.bytes))
        return false;
    int64_t change = pair_change(&(struct pair){before->data, packet->data}, field);
    return change > 0 && change <= numbering->counter.step &&
           (!after || pair_change(&(struct pair){packet->data, after->data}, field) > 0) &&
           numbering->n_ids <= 1;
}

/* Returns the packets that are not `data`, but for shorter ones that a count of samples takes in.
 */
static struct flow_group list_others(struct flow_group flow, struct flow_group data,
                                     const struct numbering *numbering, size_t *n_counted)
{
    struct flow_group others = {memory_new(flow.count + 1, sizeof(void *))};
    for (size_t i = 0, next = 0; i < flow.count; i++) {
        if (next < data.count && flow.items[i] == data.items[next]) {
            next++;
            continue;
        }
        bool is_counted = takes_count(numbering, flow.items[i], next ? data.items[next - 1] : NULL,
                                      next < data.count ? data.items[next] : NULL);
        if (is_counted && numbering->counter.step > 1 &&
            flow.items[i]->bytes != data.items[0]->bytes && next < data.count)
            continue;
        *n_counted += is_counted && next < data.count;
        others.items[others.count++] = flow.items[i];
    }
    return others;
}

static bool passes(const struct kept_datagram *packet, const struct header_match *match)
{
    return packet->bytes > (size_t)match->field.offset &&
           packet->data[match->field.offset] == match->value;
}

struct status_guess status_find_matches(struct flow_group flow, struct flow_group data,
                                        const struct numbering *numbering,
                                        struct header_field reserved, size_t header_bytes)
{
    struct status_guess guess = {0};
    struct flow_group others = list_others(flow, data, numbering, &guess.n_counted);
    while (others.count && guess.n_matches < MAX_PROPOSED_MATCHES) {
        struct header_match best = {0};
        double most = 0;
        for (int64_t at = 0; at < (int64_t)header_bytes; at++) {
            struct header_match match = {{at, 1}, data.items[0]->data[at]};
            /* A byte of another counter may be constant only for now, so it is the last choice. */
            double weight = 1, refused = 0;
            for (unsigned i = 0; i < numbering->all.count; i++)
                weight *= field_has_byte(numbering->all.items[i].field, at) ? 0.5 : 1;
            weight *= field_has_byte(numbering->counter.field, at) ? 0.5 : 1;
            if (field_has_byte(reserved, at) || !flow_group_is_constant(data, (size_t)at))
                continue;
            for (size_t i = 0; i < others.count; i++)
                refused += weight * !passes(others.items[i], &match);
            best = refused > most ? match : best;
            most = fmax(most, refused);
        }
        if (most == 0)
            break;
        guess.matches[guess.n_matches++] = best;
        size_t left = 0;
        for (size_t i = 0; i < others.count; i++)
            if (passes(others.items[i], &best))
                others.items[left++] = others.items[i];
        others.count = left;
    }
    guess.n_unmatched = others.count;
    struct flow_group sized = flow_group_of_usual_size(flow);
    if (sized.count > data.count && guess.n_matches && !look_different(sized, guess.matches[0]))
        guess.n_alike = sized.count - data.count;
    free(sized.items);
    free(others.items);
    return guess;
}
