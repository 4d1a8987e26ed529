#include "capture/capture.h"

#include "base/affinity.h"
#include "base/clock.h"
#include "capture/recording/recording.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static int check_together(const struct capture *capture, struct error *err)
{
    const struct config *config = capture->config;
    const struct source *first = &capture->feeds[0].source;
    for (unsigned i = 0; i < capture->n_feeds; i++) {
        const struct source *source = &capture->feeds[i].source;
        if (source_is_live(source) != capture->is_live ||
            source->ops->has_packets != capture->has_packets ||
            source->ops->has_arrivals != capture->has_arrivals ||
            source->offer.protocol != first->offer.protocol)
            return config_refuse(config, &config->input.sources, err,
                                 "%s and %s cannot share a run: sources are all live, all "
                                 "captures, all bare packets of one protocol or all samples",
                                 first->name, source->name);
        if (config->slice.count && !source->reader.is_regular)
            return error_usage(err, "--slice needs a file, and %s is none", source->name);
        for (unsigned j = 0; j < i; j++)
            if (strcmp(source->name, capture->feeds[j].source.name) == 0)
                return config_refuse(config, &config->input.sources, err, "%s is named twice",
                                     source->name);
    }
    if (config->input.filter && !capture->has_arrivals)
        return config_refuse(config, &config->input.filter, err,
                             "applies to captured packets, but %s is not a capture", first->name);
    return 0;
}

/* Recordings say how many signals they hold before any is read. */
static int check_signal_count(const struct capture *capture, struct error *err)
{
    const struct config *config = capture->config;
    const struct recording *recording = capture->feeds[0].source.recording;
    if (!recording || config->input.signals.count)
        return 0;
    size_t interleave = protocol_interleave(config, &recording->context);
    return config_check_signal_count(config, capture->n_feeds * interleave, err);
}

int capture_identify(struct capture *capture, const struct config *config,
                     const struct source *stand_in, struct error *err)
{
    const struct text_list *names = &config->input.sources;
    *capture = (struct capture){.config = config_ref(config)};
    if (!names->count)
        return error_usage(err, "no source: name one on the command line, or set input.source");

    capture->feeds = aligned_alloc(alignof(struct feed), names->count * sizeof(struct feed));
    if (!capture->feeds)
        return error_set(err, "out of memory");
    memset(capture->feeds, 0, names->count * sizeof(struct feed));
    while (capture->n_feeds < names->count) {
        unsigned i = capture->n_feeds++;
        struct source *source = &capture->feeds[i].source;
        if (stand_in)
            *source = (struct source){stand_in->ops, names->items[i], config, .reader.fd = -1,
                                      .user = stand_in->user};
        else if (source_identify(source, names->items[i], config, err) < 0)
            return -1;
    }
    capture->is_live = source_is_live(&capture->feeds[0].source);
    capture->has_packets = capture->feeds[0].source.ops->has_packets;
    capture->has_arrivals = capture->feeds[0].source.ops->has_arrivals;
    if (check_together(capture, err) < 0 || check_signal_count(capture, err) < 0)
        return -1;
    capture->feeds[0].source.marks = marks_for(config->slice, capture->feeds[0].source.reader.size);
    struct offer offer = {capture->has_packets, capture->feeds[0].source.offer.protocol, UINT_MAX};
    for (unsigned i = 0; i < capture->n_feeds; i++)
        offer.described &= capture->feeds[i].source.offer.described;
    return choice_make(&capture->choice, config, offer, err);
}

static int take_processor(struct feed *feed)
{
    const struct config *config = feed->capture->config;
    const struct number_list *cpus = &config->input.cpus;
    struct error reason;
    if (cpus->count &&
        affinity_set_processors(&cpus->items[feed->intake.parser.source], 1, &reason) < 0)
        return config_refuse(config, cpus, &feed->error, "%s", reason.text);
    return 0;
}

static void *run_feed(void *argument)
{
    struct feed *feed = argument;
    int rc = take_processor(feed);
    while (rc >= 0 &&
           (rc = feed->source.ops->pump(&feed->source, &feed->intake, &feed->error)) > 0) {
        intake_tick(&feed->intake);
        /* Reading ahead would be reading the next slice. */
        if (marks_have_ended(&feed->source.marks))
            intake_drain(&feed->intake);
    }
    if (rc < 0) {
        feed->failed = true;
        capture_stop(feed->capture);
    }
    intake_finish(&feed->intake);
    return NULL;
}

int capture_start(struct capture *capture, struct error *err)
{
    int64_t latency_ns = (int64_t)(capture->config->compute.latency * 1e9L);
    for (unsigned i = 0; i < capture->n_feeds; i++) {
        struct feed *feed = &capture->feeds[i];
        feed->capture = capture;
        feed->intake.ring = &feed->ring;
        feed->intake.choice = &capture->choice;
        feed->intake.parser = (struct parser){.input = &capture->config->input, .source = i};
        feed->intake.waits = !capture->is_live;
        feed->intake.latency_ns = latency_ns;
        /* The dispatcher cannot pass an idle source's horizon, so it must move at the others' pace.
         */
        feed->intake.report_ns =
            MAX(capture->n_feeds > 1 ? latency_ns : 0, (capture->n_feeds > 1 ? 2 : 20) * NS_PER_MS);
        feed->intake.horizon_ns = INT64_MIN;
        if (feed->source.ops->open(&feed->source, err) < 0)
            return -1;
    }
    for (unsigned i = 0; i < capture->n_feeds; i++)
        if (thread_start(&capture->feeds[i].thread, "capture", run_feed, &capture->feeds[i], err) <
            0)
            return -1;
    return 0;
}

void capture_stop(struct capture *capture)
{
    for (unsigned i = 0; i < capture->n_feeds; i++) {
        struct feed *feed = &capture->feeds[i];
        int64_t running = 0;
        if (atomic_compare_exchange_strong(&feed->intake.stop_ns, &running, clock_utc_ns()) &&
            feed->ring.blocks)
            bell_ring(&feed->ring.capture);
    }
}

void capture_join(struct capture *capture)
{
    for (unsigned i = 0; i < capture->n_feeds; i++)
        thread_join(&capture->feeds[i].thread);
}

void capture_close(struct capture *capture)
{
    for (unsigned i = 0; i < capture->n_feeds; i++) {
        source_close(&capture->feeds[i].source);
        ring_close(&capture->feeds[i].ring);
    }
    free(capture->feeds);
    config_unref(capture->config);
    *capture = (struct capture){0};
}

void capture_add_losses(const struct capture *capture, struct counters *counters)
{
    for (unsigned i = 0; i < capture->n_feeds; i++) {
        const struct intake *intake = &capture->feeds[i].intake;
        uint64_t kernel = atomic_load(&intake->lost_kernel), ring = atomic_load(&intake->lost_ring);
        counters->dropped[DROP_KERNEL] += kernel;
        counters->dropped[DROP_RING] += ring;
        counters->received += kernel + ring;
    }
}

double capture_fill(const struct capture *capture)
{
    double fill = 0;
    for (unsigned i = 0; i < capture->n_feeds; i++) {
        double own = ring_fill(&capture->feeds[i].ring);
        fill = MAX(fill, own);
    }
    return fill;
}
