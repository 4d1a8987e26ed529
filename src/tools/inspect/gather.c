#include "tools/inspect/gather.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#include <search.h>
#include <stdlib.h>

static const size_t max_kept_bytes = 256 * MIB, max_kept_samples_bytes = 16 * MIB,
                    max_kept = 1 << 20;
static const long double live_seconds = 2;

/* A flow that begins after those limits are reached still has this many datagrams kept, up to twice
 * the limits. */
enum {
    MIN_KEPT_OF_FLOW = 1024
};

static int compare_flows(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct flow));
}

static int compare_bytes(const void *a, const void *b, void *flows)
{
    unsigned left = *(const unsigned *)a, right = *(const unsigned *)b;
    const struct flow_record *records = flows;
    if (records[left].bytes != records[right].bytes)
        return records[left].bytes > records[right].bytes ? -1 : 1;
    return (left > right) - (left < right);
}

static void leave_record(void *record)
{
}

/* Sorts the flows, busiest first, and forgets all but `count` of them. */
static void keep_busiest(struct gather_result *gathered, unsigned count)
{
    unsigned order[MAX_FLOWS], ranks[MAX_FLOWS];
    struct flow_record *old =
        memcpy(memory_new(1, sizeof(gathered->flows)), gathered->flows, sizeof(gathered->flows));
    for (unsigned i = 0; i < gathered->n_flows; i++)
        order[i] = i;
    qsort_r(order, gathered->n_flows, sizeof(*order), compare_bytes, old);
    tdestroy(gathered->index, leave_record);
    gathered->index = NULL;
    for (unsigned i = 0; i < gathered->n_flows; i++) {
        ranks[order[i]] = i;
        gathered->flows[i] = old[order[i]];
        if (i < count)
            tsearch(&gathered->flows[i], &gathered->index, compare_flows);
        else
            gathered->unlisted += gathered->flows[i].datagrams;
    }
    gathered->n_flows = count;
    free(old);

    size_t n_kept = 0;
    for (size_t i = 0; i < gathered->n_kept; i++) {
        struct kept_datagram *kept = &gathered->kept[i];
        kept->flow = ranks[kept->flow];
        if (kept->flow < count) {
            gathered->kept[n_kept++] = *kept;
        } else {
            gathered->kept_bytes -= kept->bytes;
            free(kept->data);
        }
    }
    gathered->n_kept = n_kept;
}

static struct flow_record *find_flow(struct gather_result *gathered, const struct flow *flow)
{
    struct flow_record **found = tfind(flow, &gathered->index, compare_flows);
    if (found)
        return *found;
    if (gathered->n_flows == MAX_FLOWS)
        keep_busiest(gathered, MAX_FLOWS / 2);
    struct flow_record *record = &gathered->flows[gathered->n_flows++];
    *record = (struct flow_record){*flow, .smallest = SIZE_MAX};
    tsearch(record, &gathered->index, compare_flows);
    return record;
}

static void on_datagram(void *user, const struct flow *flow, const uint8_t *data, size_t bytes,
                        int64_t arrival_ns)
{
    struct gather_result *gathered = user;
    struct flow_record *record = find_flow(gathered, flow ? flow : &(struct flow){0});
    gathered->is_captured = flow;
    gathered->datagrams++;
    record->first_ns = record->datagrams++ ? record->first_ns : arrival_ns;
    record->last_ns = arrival_ns;
    record->bytes += bytes;
    record->smallest = MIN(record->smallest, bytes);
    record->largest = MAX(record->largest, bytes);

    size_t max_bytes = gathered->source.recording ? max_kept_samples_bytes : max_kept_bytes;
    gathered->is_partial |= gathered->n_kept >= max_kept || gathered->kept_bytes >= max_bytes;
    bool has_room = gathered->n_kept < 2 * max_kept && gathered->kept_bytes < 2 * max_bytes;
    if (gathered->is_partial && (!flow || !has_room || record->datagrams > MIN_KEPT_OF_FLOW))
        return;
    gathered->kept = memory_grow(gathered->kept, gathered->n_kept, sizeof(*gathered->kept));
    gathered->kept[gathered->n_kept++] =
        (struct kept_datagram){memcpy(memory_new(bytes + 1, 1), data, bytes), bytes, arrival_ns,
                               (unsigned)(record - gathered->flows)};
    gathered->kept_bytes += bytes;
}

static void on_drop(void *user, enum drop_cause cause)
{
    ((struct gather_result *)user)->unused.dropped[cause]++;
}

/* A radio or a server of samples is then inspected as a recording of them would be. */
static void on_description(void *user, const struct context *context)
{
    struct gather_result *gathered = user;
    if (gathered->source.recording)
        return;
    gathered->piece = (struct piece){.has_frequency = context->known & CONTEXT_FREQUENCY,
                                     .frequency_hz = context->frequency_hz};
    gathered->described = (struct recording){"raw", *context, &gathered->piece, 1};
    gathered->source.recording = &gathered->described;
    gathered->source.caps.has_packets = false;
}

static int receive_all(struct gather_result *gathered, struct ring *ring, bool (*must_stop)(void),
                       struct error *err)
{
    struct source *source = &gathered->source;
    struct block_writer block_writer = {
        .ring = ring,
        .hooks = {on_datagram, on_drop, on_description, gathered},
        .parser.input = &source->config->input,
        .is_stream = source->ops->is_stream,
        .idle_publish_ns = 20 * NS_PER_MS,
    };
    if (source_is_live(source) && source->n_substreams > 1)
        return config_refuse(source->config, &source->config->input.signals, err,
                             "inspect takes one of a radio's channels at a time");
    if (source->ops->open(source, err) < 0)
        return -1;
    long double seconds = source->config->duration > 0 ? source->config->duration : live_seconds;
    int64_t end_ns = clock_monotonic_ns() + (int64_t)(seconds * 1e9L);
    int rc;
    do {
        /* A pcap file is read to its end, to count all of its flows. Any other file is read only
         * until no more can be kept. */
        bool has_enough = source_is_live(source) ? clock_monotonic_ns() > end_ns
                                                 : gathered->is_partial && !gathered->is_captured;
        if (!atomic_load(&block_writer.stop_ns) && (has_enough || must_stop()))
            atomic_store(&block_writer.stop_ns, clock_monotonic_ns());
    } while ((rc = source->ops->receive(source, &block_writer, err)) > 0);
    gathered->unused.dropped[DROP_KERNEL] = atomic_load(&block_writer.lost_kernel);
    gathered->unused.dropped[DROP_CHECKSUM] = atomic_load(&block_writer.lost_checksum);
    block_writer_refuse_raw_frames(&block_writer,
                                   gathered->datagrams + counters_dropped(&gathered->unused),
                                   &gathered->problem);
    if (rc < 0 && gathered->datagrams)
        log_warning("%s", err->text);
    return gathered->datagrams ? 0 : rc;
}

struct gather_result *gather_run(const struct config *config, bool (*must_stop)(void),
                                 struct error *err)
{
    struct gather_result *gathered = memory_new(1, sizeof(*gathered));
    struct ring ring = {0};
    struct wakeup unused_wakeup = {0};
    uint8_t *block = memory_new(4, MIB);
    int rc = source_identify(&gathered->source, config->input.sources.items[0], config, err) < 0 ||
                     wakeup_open(&unused_wakeup, err) < 0 ||
                     ring_open(&ring, 1, 4 * MIB, &unused_wakeup, err) < 0
                 ? -1
                 : 0;
    if (rc == 0) {
        ring.blocks->data = block;
        rc = receive_all(gathered, &ring, must_stop, err);
    }
    ring_close(&ring);
    wakeup_close(&unused_wakeup);
    free(block);
    keep_busiest(gathered, gathered->n_flows);
    if (rc == 0)
        return gathered;
    gather_free(gathered);
    return NULL;
}

void gather_free(struct gather_result *gathered)
{
    source_close(&gathered->source);
    for (size_t i = 0; i < gathered->n_kept; i++)
        free(gathered->kept[i].data);
    free(gathered->kept);
    tdestroy(gathered->index, leave_record);
    free(gathered);
}
