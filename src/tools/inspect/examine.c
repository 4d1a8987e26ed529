#include "tools/inspect/examine.h"

#include "analysis/levels.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "capture/recording/recording.h"
#include "sequencer/sequencer.h"

#include <stdlib.h>

enum {
    MEASURED_PAYLOADS = 64
};

struct examination {
    uint64_t segments;
    struct segment first;
    struct signal_info signals[MAX_SIGNALS];
    struct levels levels;
    unsigned measured[MAX_SUBSTREAMS];
};

static void begin_segment(struct examination *examination, const struct segment *segment)
{
    if (examination->segments++)
        return;
    examination->first = segment_copy(segment, examination->signals);
    levels_begin(&examination->levels, segment, true);
}

static void handle_events(struct examination *examination, struct sequencer *sequencer)
{
    for (const struct seq_event *event; (event = sequencer_pop(sequencer));) {
        if (event->kind == SEQ_BEGIN)
            begin_segment(examination, event->segment);
        if (event->kind == SEQ_DATA && examination->segments == 1 &&
            examination->measured[event->substream]++ < MEASURED_PAYLOADS)
            levels_measure(&examination->levels, &examination->first, event->substream,
                           event->bits.begin, event->payload,
                           (uint32_t)(event->bits.end - event->bits.begin));
    }
}

static void push_datagrams(struct examination *examination, struct sequencer *sequencer,
                           const struct source *source, struct flow_group flow_group)
{
    const struct input_config *input = &source->config->input;
    uint8_t channel =
        input->is_radio && input->signals.count ? (uint8_t)input->signals.items[0] : 0;
    if (source->recording) {
        struct context context = recording_context(source->recording, source->recording->pieces);
        struct packet packet = {(uint8_t *)&context, .bits = 8 * sizeof(context),
                                .substream = channel, .kind = PACKET_DESCRIPTION};
        sequencer_push(sequencer, &packet);
        handle_events(examination, sequencer);
    }
    uint64_t offset = 0;
    for (size_t i = 0; i < flow_group.count; offset += flow_group.items[i++]->bytes) {
        const struct kept_datagram *datagram = flow_group.items[i];
        struct packet packet = {
            datagram->data,
            offset,
            .arrival_ns = datagram->arrival_ns,
            .bits = (uint32_t)(8 * datagram->bytes),
            .origin = {.host = !source->recording, .source = channel, .is_captured = true},
            .kind = PACKET_UNPARSED};
        sequencer_push(sequencer, &packet);
        handle_events(examination, sequencer);
    }
    sequencer_finish(sequencer);
    handle_events(examination, sequencer);
}

static void describe_segment(const struct examination *examination, const struct source *source,
                             json_t *flow)
{
    const struct segment *segment = &examination->first;
    json_t *signals = json_array();
    for (unsigned i = 0; i < segment->n_signals; i++) {
        const struct level *level = &examination->levels.signals[i];
        json_array_append_new(signals,
                              json_pack("{sI sf so so}", "id", (json_int_t)level->id,
                                        "frequency_hz", segment->signals[i].frequency_hz,
                                        "level_dbfs", json_real_or_null(10 * log10(level->power)),
                                        "clipped", json_real_or_null(level->clipped)));
    }
    struct instant start = {strcmp(segment->time_source, "packets") == 0, segment->start_ns};
    start = source->recording ? source->recording->pieces->start : start;
    json_object_update_new(flow, json_pack("{ss sf sb so sI}", "format",
                                           format_label(segment->format).text, "sample_rate_hz",
                                           (double)segment->rate_hz, "inverted",
                                           segment->signals->inverted, "signals", signals,
                                           "segments", (json_int_t)examination->segments));
    if (segment->channels.count)
        json_object_update_new(
            flow, json_pack("{si sf}", "channels", segment->channels.count, "channel_width_hz",
                            (double)channels_width_hz(&segment->channels, segment->rate_hz)));
    if (start.known)
        json_object_set_new(flow, "start_time", json_string(clock_label_utc(start.ns).text));
}

void examine_flow(const struct proposal *proposal, const struct source *source,
                  struct flow_group flow_group, json_t *flow)
{
    struct error problem;
    unsigned described = source->recording ? source->recording->context.known : 0;
    if (protocol_check_config(proposal->protocol, proposal->config, described, &problem) < 0) {
        json_object_set_new(flow, "problem", json_text(problem.text));
        return;
    }
    struct examination *examination = memory_new(1, sizeof(*examination));
    struct protocol_probe probe = {{proposal->protocol}, .n_candidates = 1, .chosen = 1};
    struct sequencer *sequencer = sequencer_create(&(struct sequencer_setup){
        .config = proposal->config,
        .probe = &probe,
        .n_sources = 1,
        .has_arrival_times = source->ops->has_arrival_times,
    });
    if (source_is_live(source))
        sequencer_set_utc_offset(sequencer, clock_utc_offset_ns());
    push_datagrams(examination, sequencer, source, flow_group);

    struct counters counters = sequencer_counters(sequencer);
    if (examination->segments)
        describe_segment(examination, source, flow);
    if (examination->segments && !source->recording)
        json_object_update_new(
            flow,
            json_pack("{so so}", "counters", json_counters(&counters), "loss",
                      json_real_or_null((double)counters.samples_missing /
                                        (double)(counters.samples + counters.samples_missing))));
    if (sequencer_error(sequencer) || !examination->segments)
        json_object_set_new(flow, "problem",
                            json_text(sequencer_error(sequencer) ? sequencer_error(sequencer)->text
                                                                 : "no packets could be placed"));
    sequencer_destroy(sequencer);
    free(examination);
}
