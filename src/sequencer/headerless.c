#include "sequencer/headerless.h"

enum {
    /* End markers, greetings and keep-alives are shorter than this, and datagrams of samples
     * mostly longer. */
    SHORT_BYTES = 64,
    NUMBER_BYTES = 8,
};

static bool take_number(struct headerless *state, struct packet *packet)
{
    if (packet->bits != 8 * NUMBER_BYTES)
        return false;
    uint64_t number = load_le64(packet->payload);
    bool is_next = state->number && number == state->number + 1;
    if (!state->is_numbered && !is_next && (state->run_datagrams > 1 || !number || number >> 40))
        return false;
    packet->lost_before += state->number && (!is_next || state->since_number != 1);
    state->is_numbered |= is_next;
    state->number = number;
    state->since_number = 0;
    return true;
}

bool headerless_is_junk(const struct headerless *state, const struct packet *packet,
                        const struct input_config *input, int64_t timeout_ns)
{
    if (packet->bits >= 8 * SHORT_BYTES || (packet->bits == 8 * NUMBER_BYTES && state->number))
        return false;
    uint64_t sample_bits = config_stride_bits(input);
    bool is_whole = packet->bits % sample_bits == 0;
    if (packet->arrival_ns - state->last_ns > timeout_ns || !state->run_datagrams)
        return !is_whole && packet->bits != 8 * NUMBER_BYTES;
    return !state->splits_samples &&
           (!is_whole || (packet->bits == 8 && state->last_bytes >= SHORT_BYTES));
}

enum headerless_verdict headerless_check(struct headerless *state, struct packet *packet,
                                         const struct input_config *input, int64_t timeout_ns)
{
    uint64_t sample_bits = config_stride_bits(input);
    size_t bytes = packet->bits / 8;
    bool is_other_flow = state->bytes && (packet->origin.port != state->flow.port ||
                                          packet->origin.destination != state->flow.destination);
    if (packet->is_discontinuity || packet->arrival_ns - state->last_ns > timeout_ns)
        *state = (struct headerless){state->bytes, state->flow, packet->arrival_ns};
    else if (is_other_flow)
        return HEADERLESS_OTHER_FLOW;
    if (take_number(state, packet))
        return HEADERLESS_NUMBER;

    packet->count = state->bytes;
    state->bytes += bytes;
    state->splits_samples |= packet->bits % sample_bits != 0;
    state->run_datagrams++;
    state->since_number++;
    state->last_bytes = bytes;
    state->last_ns = packet->arrival_ns;
    state->flow = packet->origin;
    return HEADERLESS_SAMPLES;
}
