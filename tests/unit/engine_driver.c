#include "engine_driver.h"
#include "unit.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/random.h"
#include "engine/choose.h"
#include "pipeline/runs.h"

#include <stdlib.h>

/* For each of three outputs, and for the readback. */
static const size_t area_bytes = 16 * MIB;

/* One workload on its way through one engine. */
struct pass {
    struct driver *driver;
    const struct workload *workload;
    struct transforms transforms;
    struct sample_ring ring;
    struct analysis_output *outputs[MAX_OUTPUTS];
    struct {
        struct batch batch;
        size_t gaps_capacity;
    } slots[2 * MAX_STREAMS + 4];
    int64_t first_bit;
    uint64_t state; /* cuts the packets into jobs, differently for each engine */
};

static void require(int rc, const struct error *err)
{
    if (rc < 0)
        fail_msg("%s", err->text);
}

void driver_open(struct driver *driver, const char *compute)
{
    char setting[256] = "";
    text_append(setting, sizeof(setting), "compute=%s", compute);
    const struct config *config;
    struct error err, why_not_cuda;
    require(
        config_load(&config, &(struct config_request){.settings = {(char *[]){setting}, 1}}, &err),
        &err);
    *driver = (struct driver){0};
    require(engine_choose(&driver->engine, config, 1, &why_not_cuda, &err), &err);
    config_unref(config);
    struct engine *engine = driver->engine;
    driver->blocks = engine->ops->pin(engine, engine->n_slots * engine->block_bytes);
    driver->rows = engine->ops->pin(engine, 4 * area_bytes);
    assert_true(driver->blocks && driver->rows);
}

void driver_close(struct driver *driver)
{
    struct engine *engine = driver->engine;
    engine->ops->unpin(engine, driver->blocks, engine->n_slots * engine->block_bytes);
    engine->ops->unpin(engine, driver->rows, 4 * area_bytes);
    engine->ops->close(engine);
}

static void wait_until(struct pass *pass, uint64_t most_in_flight)
{
    struct engine *engine = pass->driver->engine;
    struct job_result result;
    struct error err;
    while (pass->driver->n_submitted - pass->driver->n_done > most_in_flight) {
        require(engine->ops->wait(engine, (unsigned)(pass->driver->n_done++ % engine->n_slots),
                                  &result, &err),
                &err);
        pass->driver->non_finite += result.non_finite;
    }
}

static unsigned next_slot(struct pass *pass)
{
    unsigned n_slots = pass->driver->engine->n_slots;
    wait_until(pass, n_slots - 1);
    return (unsigned)(pass->driver->n_submitted % n_slots);
}

static void submit(struct pass *pass, const struct batch *batch)
{
    struct engine *engine = pass->driver->engine;
    struct error err;
    require(engine->ops->submit(engine, next_slot(pass), batch, &err), &err);
    pass->driver->n_submitted++;
}

static struct batch *next_batch(struct pass *pass)
{
    struct batch *batch = &pass->slots[next_slot(pass)].batch;
    *batch = (struct batch){.gaps = batch->gaps};
    return batch;
}

static void add_output(struct pass *pass, struct batch *batch, struct analysis_output *output)
{
    struct driver *driver = pass->driver;
    ptrdiff_t i = output->resources.output - pass->workload->config->outputs;
    struct reduction work = analysis_output_take(output, batch->n_frames, !batch->n_frames);
    size_t used = driver->n_rows[i] * work.layout.bytes, bytes = work.n_rows * work.layout.bytes;
    assert_true(used + bytes <= area_bytes);
    /* Bytes that an engine leaves unwritten then differ between any two engines. */
    work.rows =
        bytes ? memset(driver->output_rows[i] + used, 0x50 + (int)driver->engine->n_slots, bytes)
              : NULL;
    driver->n_rows[i] += work.n_rows;
    if (work.n_parts)
        batch->outputs[batch->n_outputs++] = (struct batch_output){output->resources.reducer, work};
}

static void submit_frames(struct pass *pass)
{
    struct analysis analysis;
    while (analysis_find(&analysis, pass->outputs, pass->workload->config->n_outputs, &pass->ring,
                         false)) {
        struct batch *batch = next_batch(pass);
        analysis_fill_batch(&analysis, &pass->ring, batch,
                            &pass->slots[next_slot(pass)].gaps_capacity);
        for (unsigned i = 0; i < analysis.n_outputs; i++)
            add_output(pass, batch, analysis.outputs[i]);
        submit(pass, batch);
    }
    submit(pass, next_batch(pass));
}

/* Returns the state from which a packet's fate and then its samples are drawn. */
static uint64_t packet_state(const struct workload *workload, unsigned substream, uint32_t index)
{
    uint64_t state = workload->seed << 32 | (uint64_t)substream << 24 | index;
    return random_next(&state);
}

static void fill_payload(const struct workload *workload, uint8_t *payload, size_t bytes,
                         uint64_t state)
{
    struct format format = workload->segment.format;
    size_t step = format.kind == NUMBER_FLOAT ? format.bits / 8 : 1;
    for (uint8_t *at = payload; at < payload + bytes; at += step) {
        union {
            uint64_t code;
            float single;
            double wide;
        } item = {random_next(&state)};
        if (step == sizeof(uint16_t))
            item.code &= 0xBFFF; /* a half float below 2 */
        else if (step == sizeof(float))
            item.single = (float)(2 * random_uniform(&state) - 1);
        else if (step == sizeof(double))
            item.wide = 2 * random_uniform(&state) - 1;
        /* With all bits of the exponent set, it is NaN or infinite. */
        if (workload->has_non_finite && random_uniform(&state) < 5e-5)
            item.code |= step == 2 ? 0x7C00 : step == 4 ? 0x7F800000 : UINT64_C(0x7FF) << 52;
        for (size_t i = 0; i < step; i++)
            at[format.big_endian ? step - 1 - i : i] = (uint8_t)(item.code >> 8 * i);
    }
}

/* Uploads these packets of every substream from one block, in order or in reverse. */
static void upload(struct pass *pass, uint32_t first, uint32_t count)
{
    const struct workload *workload = pass->workload;
    struct engine *engine = pass->driver->engine;
    unsigned slot = next_slot(pass);
    uint8_t *at = pass->driver->blocks + slot * engine->block_bytes;
    uint32_t bits = workload->packet_bits;
    bool is_reversed = random_next(&pass->state) % 4 == 0;
    struct runs runs = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t index = first + (is_reversed ? count - 1 - i : i);
        for (unsigned substream = 0; substream < workload->segment.n_substreams; substream++) {
            uint64_t state = packet_state(workload, substream, index);
            if (random_uniform(&state) < workload->loss)
                continue;
            at += workload->header_bytes;
            fill_payload(workload, at, (bits + 7) / 8, state);
            runs_add(&runs, substream, pass->first_bit + (int64_t)index * bits, at, bits);
            at += (bits + 7) / 8;
        }
    }
    struct error err;
    if (runs.count)
        require(engine->ops->place(engine, slot, runs.items, runs.count, &err), &err);
}

static void report_losses(struct pass *pass, uint32_t first, uint32_t count)
{
    const struct workload *workload = pass->workload;
    for (uint32_t index = first; index < first + count; index++) {
        int64_t position = pass->first_bit + (int64_t)index * workload->packet_bits;
        for (unsigned substream = 0; substream < workload->segment.n_substreams; substream++) {
            uint64_t state = packet_state(workload, substream, index);
            if (random_uniform(&state) < workload->loss)
                sample_ring_add_gap(&pass->ring, substream,
                                    (struct range){position, position + workload->packet_bits});
        }
    }
}

static void feed(struct pass *pass)
{
    const struct workload *workload = pass->workload;
    size_t round_bytes = (size_t)workload->segment.n_substreams *
                         (workload->header_bytes + (workload->packet_bits + 7) / 8);
    size_t most = MIN(pass->driver->engine->block_bytes / round_bytes,
                      MAX_RUNS / workload->segment.n_substreams);
    for (uint32_t done = 0; done < workload->n_packets;) {
        uint32_t count = 1 + (uint32_t)(random_next(&pass->state) % most);
        count = MIN(count, workload->n_packets - done);
        upload(pass, done, count);
        report_losses(pass, done, count);
        done += count;
        sample_ring_set_watermark(
            &pass->ring, (pass->first_bit + (int64_t)done * workload->packet_bits) / 8 * 8);
        submit_frames(pass);
    }
    struct batch *batch = next_batch(pass);
    for (unsigned i = 0; i < workload->config->n_outputs; i++)
        add_output(pass, batch, pass->outputs[i]);
    submit(pass, batch);
}

/* The driver has its own memory for rows, so the writers' queues need none. */
static void *pin_nothing(void *user, size_t bytes)
{
    return user;
}

static void unpin_nothing(void *user, void *memory, size_t bytes)
{
}

static void prepare(struct pass *pass)
{
    struct engine *engine = pass->driver->engine;
    const struct config *config = pass->workload->config;
    struct sample_buffer spare = {0};
    struct error err;
    transforms_init(&pass->transforms, engine);
    sample_ring_begin(&pass->ring, &pass->workload->segment);
    for (unsigned i = 0; i < config->n_outputs; i++) {
        struct writer *writer;
        const struct writer_setup setup = {&config->outputs[i], &output_null,
                                           .allocator = {pin_nothing, unpin_nothing, .user = pass}};
        require(writer_start(&writer, &setup, &err), &err);
        pass->outputs[i] = analysis_output_create(config, &config->outputs[i], writer);
    }
    const struct fitting fitting = {&pass->transforms, config, &pass->ring.segment,
                                    .spare = &spare};
    require(analysis_outputs_fit(pass->outputs, config->n_outputs, &fitting, &err), &err);
    require(sample_ring_use(&pass->ring, engine, &spare, false, &err), &err);
}

static void clean_up(struct pass *pass)
{
    for (unsigned i = 0; i < pass->workload->config->n_outputs; i++) {
        struct writer *writer = pass->outputs[i]->resources.writer;
        analysis_output_destroy(pass->outputs[i], &pass->transforms);
        assert_true(writer_finish(writer, INT64_MAX / 4));
        writer_destroy(writer);
    }
    for (size_t i = 0; i < COUNT_OF(pass->slots); i++)
        free(pass->slots[i].batch.gaps);
    sample_ring_close(&pass->ring, pass->driver->engine);
    transforms_destroy(&pass->transforms);
    free(pass);
}

void driver_run(struct driver *driver, const struct workload *workload)
{
    const struct segment *segment = &workload->segment;
    struct pass *pass = memory_new(1, sizeof(*pass));
    pass->driver = driver;
    pass->workload = workload;
    pass->state = workload->seed + driver->engine->n_slots;
    driver->non_finite = 0;
    prepare(pass);

    /* The samples straddle a large power of two, and so the end of every engine's sample ring. */
    int64_t origin = segment_samples_in(segment, (INT64_C(1) << 40) - segment->reach_bits / 2);
    pass->first_bit = segment_bit_of(segment, origin);
    for (unsigned i = 0; i < workload->config->n_outputs; i++) {
        analysis_output_begin(pass->outputs[i], 7, "a test", origin, origin, origin);
        driver->layouts[i] = pass->outputs[i]->row_desc->layout;
        driver->output_rows[i] = driver->rows + i * area_bytes;
        driver->n_rows[i] = 0;
    }
    feed(pass);
    struct batch *batch = next_batch(pass);
    batch->readback = driver->readback =
        (struct readback){driver->rows + 3 * area_bytes, (uint64_t)pass->first_bit / 8 + 1,
                          (size_t)segment->reach_bits / 8 - 1};
    submit(pass, batch);
    wait_until(pass, 0);
    clean_up(pass);
}
