#include "capture/capture.h"

#include "base/affinity.h"
#include "base/clock.h"
#include "capture/recording/recording.h"
#include "config/channels.h"

#include <stdlib.h>
#include <string.h>

static int check_sources_compatible(const struct capture *capture, struct error *err)
{
    const struct config *config = capture->config;
    const struct source *first = &capture->rx_queues[0].source;
    for (unsigned i = 0; i < capture->n_rx_queues; i++) {
        const struct source *source = &capture->rx_queues[i].source;
        if (source_is_live(source) != capture->is_live ||
            source->ops->is_stream != first->ops->is_stream ||
            source->ops->has_packets != capture->has_packets ||
            source->ops->has_arrival_times != capture->has_arrival_times ||
            source->caps.protocol != first->caps.protocol)
            return config_refuse(
                config, &config->input.sources, err,
                "%s and %s cannot share a run: sources are all udp:// or pcap://, all tcp://, all "
                "captures, all bare packets of one protocol or all samples",
                first->name, source->name);
        if (config->slice.count && !source->reader.is_regular)
            return error_usage(err, "--slice needs a file, and %s is none", source->name);
        for (unsigned j = 0; j < i; j++)
            if (strcmp(source->name, capture->rx_queues[j].source.name) == 0)
                return config_refuse(config, &config->input.sources, err, "%s is named twice",
                                     source->name);
    }
    if (config->input.filter && !(capture->has_arrival_times && capture->has_packets))
        return config_refuse(config, &config->input.filter, err,
                             "applies to captured packets, but %s is not a capture", first->name);
    return 0;
}

/* A recording states its number of signals, so the config can be checked before any sample is
 * read. */
static int check_signal_count(const struct capture *capture, struct error *err)
{
    const struct config *config = capture->config;
    const struct recording *recording = capture->rx_queues[0].source.recording;
    if (!recording || config->input.signals.count)
        return 0;
    size_t interleave = protocol_interleave(config, &recording->context);
    return config_check_signal_count(config, capture->n_rx_queues * interleave, err);
}

unsigned capture_count_sources(const struct capture *capture)
{
    return MAX(capture->n_rx_queues, capture->rx_queues[0].source.n_substreams);
}

int capture_check_reload(const struct capture *capture, const struct config *config,
                         struct error *err)
{
    const struct source *source = &capture->rx_queues[0].source;
    return source->ops->check_reload(source, config, err);
}

void capture_reload(struct capture *capture, const struct config *config)
{
    config_unref(atomic_exchange(&capture->rx_queues[0].source.reloaded, config_ref(config)));
    wakeup_signal(&capture->rx_queues[0].ring.capture);
}

int capture_identify(struct capture *capture, const struct config *config,
                     const struct source *substitute, struct error *err)
{
    const struct text_list *names = &config->input.sources;
    *capture = (struct capture){.config = config_ref(config)};
    if (!names->count)
        return error_usage(err, "no source: name one on the command line, or set input.source");

    capture->rx_queues = aligned_alloc(alignof(struct rx_queue),
                                       MIN(names->count, MAX_SOURCES) * sizeof(struct rx_queue));
    if (!capture->rx_queues)
        return error_set(err, "out of memory");
    memset(capture->rx_queues, 0, MIN(names->count, MAX_SOURCES) * sizeof(struct rx_queue));
    while (capture->n_rx_queues < names->count && !capture->rx_queues[0].source.reads_all) {
        if (capture->n_rx_queues == MAX_SOURCES)
            return config_refuse(config, names, err, "more than %d sources", MAX_SOURCES);
        unsigned i = capture->n_rx_queues++;
        struct source *source = &capture->rx_queues[i].source;
        if (substitute)
            *source = (struct source){substitute->ops, names->items[i], config, .reader.fd = -1,
                                      .user = substitute->user};
        else if (source_identify(source, names->items[i], config, err) < 0)
            return -1;
    }
    capture->is_live = source_is_live(&capture->rx_queues[0].source);
    capture->has_packets = capture->rx_queues[0].source.ops->has_packets;
    capture->has_arrival_times = capture->rx_queues[0].source.ops->has_arrival_times;
    capture->can_retune = !capture->rx_queues[0].source.is_one_segment;
    const struct recording *recording = capture->rx_queues[0].source.recording;
    if (channels_settle((struct config *)config, recording && recording->context.channelised.count,
                        err) < 0 ||
        check_sources_compatible(capture, err) < 0 || check_signal_count(capture, err) < 0)
        return -1;
    capture->rx_queues[0].source.markers =
        markers_for(config->slice, capture->rx_queues[0].source.total_bytes);
    struct source_caps caps = capture->rx_queues[0].source.caps;
    caps.has_packets = capture->has_packets;
    for (unsigned i = 0; i < capture->n_rx_queues; i++)
        caps.described &= capture->rx_queues[i].source.caps.described;
    return protocol_probe_init(&capture->probe, config, caps, err);
}

static int pin_to_cpu(struct rx_queue *rx_queue)
{
    const struct config *config = rx_queue->capture->config;
    const struct number_list *cpus = &config->input.cpus;
    struct error reason;
    if (cpus->count &&
        affinity_set_processors(&cpus->items[rx_queue->block_writer.parser.source], 1, &reason) < 0)
        return config_refuse(config, cpus, &rx_queue->error, "%s", reason.text);
    return 0;
}

static void *run_rx_queue(void *argument)
{
    struct rx_queue *rx_queue = argument;
    int rc = pin_to_cpu(rx_queue);
    while (rc >= 0 && (rc = rx_queue->source.ops->receive(
                           &rx_queue->source, &rx_queue->block_writer, &rx_queue->error)) > 0) {
        block_writer_publish_if_due(&rx_queue->block_writer);
        /* Past the slice's end, read more only once the pipeline has consumed everything, so that
         * little of the next slice is read. */
        if (markers_have_ended(&rx_queue->source.markers))
            block_writer_drain(&rx_queue->block_writer);
    }
    if (rc < 0) {
        rx_queue->failed = true;
        capture_stop(rx_queue->capture);
    }
    block_writer_finish(&rx_queue->block_writer);
    return NULL;
}

int capture_start(struct capture *capture, struct error *err)
{
    int64_t latency_ns = (int64_t)(capture->config->compute.latency * 1e9L);
    for (unsigned i = 0; i < capture->n_rx_queues; i++) {
        struct rx_queue *rx_queue = &capture->rx_queues[i];
        rx_queue->capture = capture;
        rx_queue->block_writer.ring = &rx_queue->ring;
        rx_queue->block_writer.probe = &capture->probe;
        rx_queue->block_writer.parser =
            (struct parser){.input = &capture->config->input, .source = i};
        rx_queue->block_writer.blank.origin.source = (uint8_t)i;
        rx_queue->block_writer.is_stream = rx_queue->source.ops->is_stream;
        rx_queue->block_writer.waits = !capture->is_live || rx_queue->block_writer.is_stream;
        rx_queue->block_writer.latency_ns = latency_ns;
        /* The dispatcher cannot merge past an idle source's published_until_ns, so with several
         * sources an idle one must publish as often as the busy ones. */
        rx_queue->block_writer.idle_publish_ns =
            MAX(capture->n_rx_queues > 1 ? latency_ns : 0,
                (capture->n_rx_queues > 1 ? 2 : 20) * NS_PER_MS);
        rx_queue->block_writer.published_until_ns = INT64_MIN;
        if (rx_queue->source.ops->open(&rx_queue->source, err) < 0)
            return -1;
    }
    for (unsigned i = 0; i < capture->n_rx_queues; i++)
        if (thread_start(&capture->rx_queues[i].thread, "capture", run_rx_queue,
                         &capture->rx_queues[i], err) < 0)
            return -1;
    return 0;
}

void capture_stop(struct capture *capture)
{
    for (unsigned i = 0; i < capture->n_rx_queues; i++) {
        struct rx_queue *rx_queue = &capture->rx_queues[i];
        int64_t running = 0;
        if (atomic_compare_exchange_strong(&rx_queue->block_writer.stop_ns, &running,
                                           clock_monotonic_ns()) &&
            rx_queue->ring.blocks)
            wakeup_signal(&rx_queue->ring.capture);
    }
}

int64_t capture_stopping_ns(const struct capture *capture)
{
    int64_t stop_ns = atomic_load(&capture->rx_queues[0].block_writer.stop_ns);
    return stop_ns ? clock_monotonic_ns() - stop_ns : 0;
}

void capture_join(struct capture *capture)
{
    for (unsigned i = 0; i < capture->n_rx_queues; i++)
        thread_join(&capture->rx_queues[i].thread);
}

void capture_close(struct capture *capture)
{
    for (unsigned i = 0; i < capture->n_rx_queues; i++) {
        source_close(&capture->rx_queues[i].source);
        ring_close(&capture->rx_queues[i].ring);
    }
    free(capture->rx_queues);
    config_unref(capture->config);
    *capture = (struct capture){0};
}

void capture_add_losses(const struct capture *capture, struct counters *counters)
{
    for (unsigned i = 0; i < capture->n_rx_queues; i++) {
        const struct block_writer *block_writer = &capture->rx_queues[i].block_writer;
        uint64_t kernel = atomic_load(&block_writer->lost_kernel),
                 checksum = atomic_load(&block_writer->lost_checksum),
                 ring = atomic_load(&block_writer->lost_ring);
        counters->dropped[DROP_KERNEL] += kernel;
        counters->dropped[DROP_RING] += ring;
        counters->dropped[DROP_CHECKSUM] += checksum;
        counters->received += kernel + checksum + ring;
    }
}

bool capture_has_own_clock(const struct capture *capture)
{
    const struct block_writer *block_writer = &capture->rx_queues[0].block_writer;
    return atomic_load(&block_writer->utc_offset_ns) ||
           atomic_load(&block_writer->is_clock_stopped);
}

int64_t capture_utc_offset_ns(const struct capture *capture)
{
    int64_t offset_ns = atomic_load(&capture->rx_queues[0].block_writer.utc_offset_ns);
    return offset_ns ? offset_ns : clock_utc_offset_ns();
}

double capture_fill(const struct capture *capture)
{
    double fill = 0;
    for (unsigned i = 0; i < capture->n_rx_queues; i++) {
        double own = ring_fill(&capture->rx_queues[i].ring);
        fill = MAX(fill, own);
    }
    return fill;
}
