#include "tools/inspect/board.h"

#include "base/json.h"
#include "base/memory.h"
#include "protocol/field.h"
#include "tools/inspect/preset_fit.h"
#include "tools/inspect/samples.h"
#include "tools/inspect/status.h"
#include "tools/inspect/wraps.h"

#include <math.h>
#include <stdlib.h>

enum {
    SHOWN_BYTES = 16, /* of a header whose length is unknown */
    ENOUGH_PACKETS = 48,
};

struct board {
    struct flow_group flow, data;
    struct flow_group one; /* the data of the first signal id */
    struct numbering numbering;
    struct wrap_guess wraps;
    struct edge_guess edges[2];
    size_t payload_bytes;
};

static bool is_counting(const struct board *board, int64_t offset)
{
    bool counts = field_has_byte(board->wraps.seconds, offset);
    for (unsigned i = 0; i < board->numbering.all.count; i++)
        counts |= field_has_byte(board->numbering.all.items[i].field, offset);
    return counts &&
           (!field_has_byte(board->numbering.signal, offset) || board->numbering.signal.bits);
}

static json_t *describe_bytes(const struct board *board, size_t count)
{
    json_t *list = json_array();
    for (size_t at = 0; at < count; at++)
        json_array_append_new(
            list,
            flow_group_is_constant(board->data, at)
                ? json_pack("{ss si}", "kind", "constant", "value", board->data.items[0]->data[at])
                : json_pack("{ss}", "kind",
                            is_counting(board, (int64_t)at) ? "counting" : "changing"));
    return list;
}

/* Returns the end of the last of the field's bytes that was seen to change. */
static size_t changing_end(const struct board *board, struct header_field field)
{
    size_t end = (size_t)(field.offset + field.bytes);
    while (end > (size_t)field.offset && flow_group_is_constant(board->data, end - 1))
        end--;
    return end > (size_t)field.offset ? end : 0;
}

static unsigned count_changing(const struct board *board, struct header_field field)
{
    unsigned count = 0;
    for (int64_t at = field.offset; at < field.offset + field.bytes; at++)
        count += !flow_group_is_constant(board->data, (size_t)at);
    return count;
}

/* The caller frees `items`. */
static struct payloads cut_payloads(struct flow_group group, size_t header, size_t trailer)
{
    const uint8_t **items = memory_new(group.count, sizeof(*items));
    for (size_t i = 0; i < group.count; i++)
        items[i] = group.items[i]->data + header;
    return (struct payloads){items, group.count, group.items[0]->bytes - header - trailer};
}

/* Takes off the constant bytes of a field that lie in the payload. */
static void confine(struct header_field *field, size_t header_bytes, int64_t *step)
{
    for (; field->bytes > 1 && (size_t)(field->offset + field->bytes) > header_bytes;
         field->bytes--)
        *step = field->order == ORDER_BIG ? MAX(*step >> 8, 1) : *step;
}

static void find_edges(struct board *board, const struct config *config)
{
    const struct input_config *input = &config->input;
    struct numbering *numbering = &board->numbering;
    struct edge_hints hints = {
        MAX(MAX(changing_end(board, numbering->counter.field),
                numbering->is_shared ? 0 : changing_end(board, numbering->signal)),
            changing_end(board, board->wraps.seconds)),
        input->header.bytes ? input->header.bytes : -1,
        config_is_set(config, &input->header.trailer) ? input->header.trailer : -1,
        input->format.bits ? config_sample_layout(input, input->format).format : input->format,
        numbering->counter.field.order == ORDER_BIG,
        count_changing(board, numbering->counter.field) > 1,
        numbering->counter.step,
    };
    struct payloads packets = cut_payloads(
        board->one.count >= ENOUGH_PACKETS && !numbering->is_shared ? board->one : board->data, 0,
        0);
    edges_guess(packets, &hints, board->edges);
    free((void *)packets.items);
    board->payload_bytes = packets.bytes - board->edges->header - board->edges->trailer;
    confine(&numbering->counter.field, board->edges->header, &numbering->counter.step);
    confine(&board->wraps.seconds, board->edges->header, &(int64_t){0});
}

static void propose_edges(struct proposal *proposal, const struct board *board)
{
    const struct edge_guess *best = board->edges, *next = best + 1;
    proposal_set(proposal, true, "input.header.bytes", "%zu", best->header);
    if (best->trailer)
        proposal_set(proposal, true, "input.header.trailer", "%zu", best->trailer);
    if (next->score > best->score - 4 &&
        (next->header != best->header || next->trailer != best->trailer))
        proposal_ask(proposal, "input.header.bytes",
                     "Is header.bytes %zu, and header.trailer %zu? That fits nearly as well.",
                     next->header, next->trailer);
    else if (!flow_group_is_constant(board->data, best->header - 1) &&
             !is_counting(board, (int64_t)best->header - 1) &&
             !field_has_byte(board->numbering.signal, (int64_t)best->header - 1))
        proposal_ask(
            proposal, "input.header.bytes",
            "Is header.bytes less than %zu? Its last bytes change, though not as the samples do.",
            best->header);
}

static void propose_matches(struct proposal *proposal, const struct board *board)
{
    struct status_guess guess = status_find_matches(board->flow, board->data, &board->numbering,
                                                    board->wraps.seconds, board->edges->header);
    char list[256] = "";
    for (unsigned i = 0; i < guess.n_matches; i++)
        text_append(list, sizeof(list), "%s{ offset = %jd; bytes = 1; value = %ju; }",
                    i ? ", " : "", (intmax_t)guess.matches[i].field.offset,
                    (uintmax_t)guess.matches[i].value);
    if (guess.n_matches)
        proposal_set(proposal, true, "input.header.match", "(%s)", list);
    if (guess.n_unmatched)
        proposal_ask(proposal, "input.header.match",
                     "Do the %zu packets of another kind hold samples? No constant byte tells them "
                     "apart for header.match.",
                     guess.n_unmatched);
    if (guess.n_alike)
        proposal_ask(
            proposal, "input.header.match",
            "Do the %zu packets that header.match leaves out hold samples? They look as if.",
            guess.n_alike);
    else if (guess.n_counted)
        proposal_ask(proposal, "input.header.match",
                     "Do the packets that header.match leaves out hold samples? They take counts "
                     "from the counter, so each seems a loss.");
}

static int64_t count_samples(const struct input_config *input, const struct board *board)
{
    return 8 * (int64_t)board->payload_bytes / format_sample_bits(input->format) /
           input->interleave;
}

/* Proposes keys with which one step of the counter is one packet. */
static void propose_unit(struct proposal *proposal, const struct board *board)
{
    const struct numbering *numbering = &board->numbering;
    int64_t step = numbering->counter.step,
            samples = count_samples(&proposal->config->input, board);
    bool is_of_bytes = step == (int64_t)board->payload_bytes && step != samples,
         is_of_samples =
             !is_of_bytes && step >= 16 && samples && (step % samples == 0 || samples % step == 0);
    proposal_set(proposal, false, "input.header.counter.unit", "%s",
                 is_of_bytes     ? "bytes"
                 : is_of_samples ? "samples"
                                 : "packets");
    if (is_of_samples && step < samples)
        proposal_set(proposal, true, "input.header.counter.scale", "%jd",
                     (intmax_t)(samples / step));
    else if (step > (is_of_samples ? samples : 1) && !is_of_bytes)
        proposal_set(proposal, true, "input.header.counter.divisor", "%jd",
                     (intmax_t)(is_of_samples ? step / samples : step));
    if (step > 1 && step < 16 && !numbering->is_shared)
        proposal_ask(proposal, "input.header.counter.divisor",
                     "Do other flows carry the packets between these? The counter rises by %jd, "
                     "which header.counter.divisor makes one packet.",
                     (intmax_t)step);
}

static void propose_numbering(struct proposal *proposal, struct board *board)
{
    struct numbering *numbering = &board->numbering;
    struct counter_guess *counter = &numbering->counter;
    /* Packets of all signals that count together are at the same time until the count's next
     * multiple. */
    if (numbering->is_shared && counter->step == numbering->n_ids &&
        !(counter->step & (counter->step - 1)) && !counter->field.bits) {
        counter->field.shift += __builtin_ctzll((uint64_t)counter->step);
        counter->step = 1;
    }
    proposal_set_field(proposal, "counter", counter->field, false);
    propose_unit(proposal, board);
    if (board->wraps.first)
        proposal_set(proposal, true, "input.header.counter.first", "%ju",
                     (uintmax_t)board->wraps.first);
    if (board->wraps.seconds.bytes)
        proposal_set_field(proposal, "seconds", board->wraps.seconds, true);
    if (board->wraps.second_ticks > 0)
        proposal_set(proposal, true, "input.sample_rate", "%.1f",
                     rint(2 * board->wraps.second_ticks / (double)counter->step *
                          (double)count_samples(&proposal->config->input, board)) /
                         2);
    if (board->wraps.may_be_short)
        proposal_ask(proposal, "input.sample_rate",
                     "Is sample_rate right? It counts the samples of one second, and is too low if "
                     "that second's last packets were lost.");
    if (board->wraps.n_unexplained)
        proposal_ask(proposal, "input.header.counter.bytes",
                     "Why does header.counter go back %zu times, at no wrap and no new second? "
                     "Each time begins a segment.",
                     board->wraps.n_unexplained);
    if (!numbering->signal.bytes || proposal->config->input.header.signal_is_source)
        return;
    proposal_set_field(proposal, "signal", numbering->signal, true);
    proposal_ask(proposal, "input.header.signal.offset",
                 "Does byte %jd name one of %u signals, as header.signal says, or does it count "
                 "the parts of one?%s",
                 (intmax_t)numbering->signal.offset, numbering->n_ids,
                 numbering->is_shared
                     ? " They share the counter, so they may be a packet out of step."
                     : "");
}

/* Returns the mean time between the packets of one signal, which losses lengthen a little. */
static double measure_packet_s(const struct board *board)
{
    const struct flow_group *one = &board->one;
    return (double)(one->items[one->count - 1]->arrival_ns - one->items[0]->arrival_ns) * 1e-9 /
           (double)MAX(one->count - 1, 1);
}

static void study(struct board *board, const struct config *config, bool has_arrival_times)
{
    struct header_field signal = board->numbering.signal;
    free(board->one.items);
    board->one =
        flow_group_where(board->data, signal, field_read(&signal, board->data.items[0]->data));
    board->wraps = wraps_explain(board->data, &board->numbering,
                                 has_arrival_times ? measure_packet_s(board) : 0);
    find_edges(board, config);
}

static bool propose_all(struct proposal *proposal, struct board *board, bool has_arrival_times)
{
    const struct counter_guess *counter = &board->numbering.counter;
    study(board, proposal->config, has_arrival_times);
    /* The bytes of a clean tone take turns, as ids do. */
    if (changing_end(board, board->numbering.signal) > board->edges->header) {
        board->numbering = numbering_find(board->data, board->edges->header);
        study(board, proposal->config, has_arrival_times);
    }
    if (!board->edges->format.bits)
        return false;
    json_object_update_new(proposal->flow,
                           json_pack("{sI s{sI sI ss sI}}", "header_bytes",
                                     (json_int_t)board->edges->header, "counter", "offset",
                                     (json_int_t)counter->field.offset, "bytes",
                                     (json_int_t)counter->field.bytes, "order",
                                     counter->field.order == ORDER_BIG ? "big" : "little", "step",
                                     (json_int_t)counter->step));
    propose_edges(proposal, board);
    struct payloads payloads =
        cut_payloads(board->one, board->edges->header, board->edges->trailer);
    samples_propose(proposal, payloads, board->edges, counter->step);
    free((void *)payloads.items);
    if (!proposal->config->input.format.bits)
        return false;
    propose_matches(proposal, board);
    propose_numbering(proposal, board);
    json_object_set_new(proposal->flow, "preset",
                        preset_fit(board->data, board->edges->header, board->edges->trailer));
    return true;
}

bool board_propose(struct proposal *proposal, struct flow_group flow, bool has_arrival_times)
{
    struct board board = {flow};
    board.data = status_find_data(flow, &board.numbering);
    bool is_usable =
        board.numbering.counter.step && propose_all(proposal, &board, has_arrival_times);
    if (board.data.count > 1)
        json_object_set_new(
            proposal->flow, "header",
            describe_bytes(&board, is_usable ? board.edges->header
                                             : MIN(board.data.items[0]->bytes, SHOWN_BYTES)));
    free(board.data.items);
    free(board.one.items);
    return is_usable;
}
