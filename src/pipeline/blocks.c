#include "pipeline/blocks.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "engine/choose.h"

#include <stdlib.h>

/* The default ring size for each live source: 0.2 s at 10 Gbit/s. A single source gets twice
 * this. */
static const size_t live_ring_bytes = 256 * MIB;
/* The least on a discrete GPU: 0.86 s at 10 Gbit/s. The first packets may need a new FFT, for
 * which the driver can compile kernels for most of a second. */
static const size_t gpu_ring_bytes = 1024 * MIB;

static size_t default_live_bytes(const struct engine *engine, unsigned n_sources)
{
    size_t bytes = live_ring_bytes * MAX(n_sources, 2);
    /* A small host needs its memory for the outputs. */
    return engine->has_own_memory ? MAX(bytes, MIN(gpu_ring_bytes, memory_capacity() / 8)) : bytes;
}

static struct label ring_label(const struct blocks *blocks, size_t count)
{
    return quantity_label_bytes((double)count * (double)blocks->engine->block_bytes);
}

int blocks_size(struct blocks *blocks, struct engine *engine, const struct config *config,
                unsigned n_sources, bool is_live, struct error *err)
{
    const struct compute_config *compute = &config->compute;
    *blocks = (struct blocks){
        .engine = engine, .min_blocks = engine_min_blocks(compute), .n_sources = n_sources};
    size_t bytes = compute->ring_size ? (size_t)compute->ring_size
                   : is_live          ? default_live_bytes(engine, n_sources)
                                      : 0;
    blocks->target_blocks = bytes / n_sources / engine->block_bytes;
    if (!compute->ring_size)
        blocks->target_blocks =
            MAX(blocks->target_blocks, MAX(blocks->min_blocks, engine->n_slots + 2));
    /* The engine may have raised compute.block_size to its minimum. If ring_size was large enough
     * for the configured block size, enlarge the ring instead of refusing the config. */
    if (compute->block_size &&
        bytes / n_sources / (size_t)compute->block_size >= blocks->min_blocks)
        blocks->target_blocks = MAX(blocks->target_blocks, blocks->min_blocks);
    if (blocks->target_blocks >= blocks->min_blocks)
        return 0;
    return config_refuse(config, &compute->ring_size, err,
                         "must be at least %s, for two blocks of compute.block_size for each of "
                         "compute.streams and each source",
                         ring_label(blocks, blocks->min_blocks * n_sources).text);
}

size_t blocks_bytes(const struct blocks *blocks)
{
    size_t block_bytes = blocks->engine->block_bytes;
    return blocks->target_blocks * blocks->n_sources * (block_bytes + ring_list_bytes(block_bytes));
}

size_t blocks_pin_available(struct blocks *blocks)
{
    struct engine *engine = blocks->engine;
    size_t asked = blocks->target_blocks * blocks->n_sources;
    blocks->pinned = memory_new(asked, sizeof(*blocks->pinned));
    while (blocks->n_pinned < asked &&
           (blocks->pinned[blocks->n_pinned] = engine->ops->pin(engine, engine->block_bytes)))
        blocks->n_pinned++;
    return blocks->n_pinned / blocks->n_sources;
}

int blocks_pin(struct blocks *blocks, struct capture *capture, const struct wakeup *dispatcher,
               struct error *err)
{
    struct engine *engine = blocks->engine;
    size_t asked = blocks->target_blocks * blocks->n_sources, each = blocks_pin_available(blocks);
    if (each < blocks->min_blocks)
        return error_set(
            err,
            "asked for %s of pinned memory for the ring and got %s, but it needs %s; "
            "lower compute.block_size or compute.streams, along with compute.ring_size",
            ring_label(blocks, asked).text, ring_label(blocks, blocks->n_pinned).text,
            ring_label(blocks, blocks->min_blocks * blocks->n_sources).text);
    if (each < blocks->target_blocks)
        log_warning("asked for %s of pinned memory (compute.ring_size) and got %s; running on that "
                    "smaller ring",
                    ring_label(blocks, asked).text, ring_label(blocks, blocks->n_pinned).text);

    for (unsigned source = 0; source < blocks->n_sources; source++) {
        struct ring *ring = &capture->rx_queues[source].ring;
        if (ring_open(ring, each, engine->block_bytes, dispatcher, err) < 0)
            return -1;
        for (size_t i = 0; i < each; i++)
            ring->blocks[i].data = blocks->pinned[source * each + i];
    }
    return 0;
}

void blocks_free(struct blocks *blocks)
{
    for (size_t i = 0; i < blocks->n_pinned; i++)
        blocks->engine->ops->unpin(blocks->engine, blocks->pinned[i], blocks->engine->block_bytes);
    free(blocks->pinned);
}
