#include "snapshot/dump.h"

#include "base/memory.h"

#include <stdlib.h>

struct range snapshot_range(const struct config *config, const struct segment *segment,
                            int64_t trigger)
{
    return (struct range){trigger - llroundl(config->snapshot.before * segment->rate_hz),
                          trigger + llroundl(config->snapshot.after * segment->rate_hz)};
}

struct snapshot_request *snapshot_request_new(const struct row_desc *row_desc, int64_t trigger)
{
    struct snapshot_request *request = memory_new(1, sizeof(*request));
    request->segment = row_desc->segment.number;
    request->trigger = trigger * row_desc->decimation;
    request->samples = snapshot_range(row_desc->config, &row_desc->input, request->trigger);
    return request;
}

void snapshot_request_annotate(struct snapshot_request *request, const struct row_desc *row_desc,
                               struct event event)
{
    event.sample *= row_desc->decimation;
    event.samples *= row_desc->decimation;
    if (request->n_events < MAX_ANNOTATIONS && event.sample < request->samples.end &&
        event.sample + event.samples > request->samples.begin)
        request->events[request->n_events++] = event;
}

void dump_free(struct dump *dump)
{
    if (!dump)
        return;
    for (unsigned substream = 0; substream < MAX_SUBSTREAMS; substream++)
        ranges_free(&dump->gaps[substream]);
    row_desc_unref(dump->row_desc);
    free(dump->request);
    free(dump);
}
