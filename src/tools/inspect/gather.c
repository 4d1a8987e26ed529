#include "tools/inspect/gather.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#include <stdlib.h>

static const size_t max_kept_bytes = 256 * MIB, max_kept_samples_bytes = 16 * MIB,
                    max_kept = 1 << 20;
static const long double live_seconds = 2;

static struct flow_record *find_flow(struct gathering *gathering, const struct flow *flow)
{
    unsigned at = gathering->n_flows;
    while (at && memcmp(&gathering->flows[at - 1].flow, flow, sizeof(*flow)) != 0)
        at--;
    if (at)
        return &gathering->flows[at - 1];
    if (gathering->n_flows == MAX_FLOWS)
        return NULL;
    gathering->flows[gathering->n_flows] = (struct flow_record){*flow, .smallest = SIZE_MAX};
    return &gathering->flows[gathering->n_flows++];
}

static void on_datagram(void *user, const struct flow *flow, const uint8_t *data, size_t bytes,
                        int64_t arrival_ns)
{
    struct gathering *gathering = user;
    struct flow_record *record = find_flow(gathering, flow ? flow : &(struct flow){0});
    gathering->is_captured = flow;
    gathering->datagrams++;
    gathering->unlisted += !record;
    if (!record)
        return;
    record->first_ns = record->datagrams++ ? record->first_ns : arrival_ns;
    record->last_ns = arrival_ns;
    record->bytes += bytes;
    record->smallest = MIN(record->smallest, bytes);
    record->largest = MAX(record->largest, bytes);

    gathering->is_partial |=
        gathering->n_kept == max_kept ||
        gathering->kept_bytes >=
            (gathering->source.recording ? max_kept_samples_bytes : max_kept_bytes);
    if (gathering->is_partial)
        return;
    if ((gathering->n_kept & (gathering->n_kept - 1)) == 0)
        gathering->kept =
            memory_resize(gathering->kept, 2 * gathering->n_kept + 1, sizeof(*gathering->kept));
    gathering->kept[gathering->n_kept++] =
        (struct kept_datagram){memcpy(memory_new(bytes + 1, 1), data, bytes), bytes, arrival_ns,
                               (unsigned)(record - gathering->flows)};
    gathering->kept_bytes += bytes;
}

static void on_drop(void *user, enum drop_cause cause)
{
    ((struct gathering *)user)->unused.dropped[cause]++;
}

static int receive_all(struct gathering *gathering, struct ring *ring, bool (*must_stop)(void),
                       struct error *err)
{
    struct source *source = &gathering->source;
    struct block_writer block_writer = {
        .ring = ring,
        .hooks = {on_datagram, on_drop, gathering},
        .parser.input = &source->config->input,
        .report_ns = 20 * NS_PER_MS,
    };
    if (source->ops->open(source, err) < 0)
        return -1;
    long double seconds = source->config->duration > 0 ? source->config->duration : live_seconds;
    int64_t end_ns = clock_monotonic_ns() + (int64_t)(seconds * 1e9L);
    int rc;
    do {
        /* Only a capture is worth counting to its end. */
        bool has_enough = source_is_live(source) ? clock_monotonic_ns() > end_ns
                                                 : gathering->is_partial && !gathering->is_captured;
        if (!atomic_load(&block_writer.stop_ns) && (has_enough || must_stop()))
            atomic_store(&block_writer.stop_ns, clock_utc_ns());
    } while ((rc = source->ops->receive(source, &block_writer, err)) > 0);
    gathering->unused.dropped[DROP_KERNEL] = atomic_load(&block_writer.lost_kernel);
    if (rc < 0 && gathering->datagrams)
        log_warning("%s", err->text);
    return gathering->datagrams ? 0 : rc;
}

struct gathering *gather_run(const struct config *config, bool (*must_stop)(void),
                             struct error *err)
{
    struct gathering *gathering = memory_new(1, sizeof(*gathering));
    struct ring ring = {0};
    struct wakeup unheard = {0};
    uint8_t *block = memory_new(4, MIB);
    int rc = source_identify(&gathering->source, config->input.sources.items[0], config, err) < 0 ||
                     wakeup_open(&unheard, err) < 0 ||
                     ring_open(&ring, 1, 4 * MIB, &unheard, err) < 0
                 ? -1
                 : 0;
    if (rc == 0) {
        ring.blocks->data = block;
        rc = receive_all(gathering, &ring, must_stop, err);
    }
    ring_close(&ring);
    wakeup_close(&unheard);
    free(block);
    if (rc == 0)
        return gathering;
    gather_free(gathering);
    return NULL;
}

void gather_free(struct gathering *gathering)
{
    source_close(&gathering->source);
    for (size_t i = 0; i < gathering->n_kept; i++)
        free(gathering->kept[i].data);
    free(gathering->kept);
    free(gathering);
}
