#include "snapshot/take.h"

#include "base/memory.h"

#include <stdlib.h>

struct range snapshot_reach(const struct config *config, const struct segment *segment,
                            int64_t trigger)
{
    return (struct range){trigger - llroundl(config->snapshot.before * segment->rate_hz),
                          trigger + llroundl(config->snapshot.after * segment->rate_hz)};
}

struct snapshot_request *snapshot_request_new(const struct series *series, int64_t trigger)
{
    struct snapshot_request *request = memory_new(1, sizeof(*request));
    request->segment = series->segment.number;
    request->trigger = trigger;
    request->samples = snapshot_reach(series->config, &series->segment, trigger);
    return request;
}

void snapshot_request_annotate(struct snapshot_request *request, const struct event *event)
{
    if (request->n_events < MOST_ANNOTATIONS && event->sample < request->samples.end &&
        event->sample + event->samples > request->samples.begin)
        request->events[request->n_events++] = *event;
}

void take_free(struct take *take)
{
    if (!take)
        return;
    for (unsigned lane = 0; lane < MAX_LANES; lane++)
        ranges_free(&take->gaps[lane]);
    series_unref(take->series);
    free(take->request);
    free(take);
}
