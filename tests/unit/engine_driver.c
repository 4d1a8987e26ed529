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
    struct plan plan;
    struct window window;
    struct framer framer;
    uint8_t *validity;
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
    struct job_times times;
    struct error err;
    while (pass->driver->n_submitted - pass->driver->n_done > most_in_flight)
        require(engine->ops->wait(engine, (unsigned)(pass->driver->n_done++ % engine->n_slots),
                                  &times, &err),
                &err);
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

static void submit_frames(struct pass *pass, uint32_t n_frames, bool is_last)
{
    struct driver *driver = pass->driver;
    const struct engine_shape *shape = &pass->plan.params.shape;
    struct batch batch;
    framer_batch(&pass->framer, n_frames, is_last,
                 pass->validity + next_slot(pass) * shape->validity_bytes, &batch);
    for (unsigned i = 0; i < shape->n_outputs; i++) {
        size_t row_bytes = shape->layouts[i].bytes, bytes = batch.outputs[i].n_rows * row_bytes;
        if (!bytes)
            continue;
        assert_true(driver->n_rows[i] * row_bytes + bytes <= area_bytes);
        batch.outputs[i].rows = driver->output_rows[i] + driver->n_rows[i] * row_bytes;
        /* Values that an engine leaves unwritten then differ between any two engines. */
        memset(batch.outputs[i].rows, 0x50 + (int)driver->engine->n_slots, bytes);
        driver->n_rows[i] += batch.outputs[i].n_rows;
    }
    submit(pass, &batch);
}

/* Returns the state from which a packet's fate and then its samples are drawn. */
static uint64_t packet_state(const struct workload *workload, unsigned substream, uint32_t index)
{
    uint64_t state = workload->seed << 32 | (uint64_t)substream << 24 | index;
    return random_next(&state);
}

static void fill_payload(struct format format, uint8_t *payload, size_t bytes, uint64_t state)
{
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
            fill_payload(workload->segment.format, at, (bits + 7) / 8, state);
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
                gaps_add(&pass->framer.gaps, &pass->plan, substream,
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
        int64_t watermark = (pass->first_bit + (int64_t)done * workload->packet_bits) / 8 * 8;
        uint64_t ready = framer_ready(&pass->framer, watermark);
        do {
            uint32_t n_frames = (uint32_t)MIN(ready, pass->plan.batch_frames);
            submit_frames(pass, n_frames, false);
            ready -= n_frames;
        } while (ready);
    }
    submit_frames(pass, 0, true);
}

void driver_run(struct driver *driver, const struct workload *workload)
{
    struct engine *engine = driver->engine;
    const struct segment *segment = &workload->segment;
    struct pass *pass = memory_new(1, sizeof(*pass));
    pass->driver = driver;
    pass->workload = workload;
    pass->state = workload->seed + engine->n_slots;
    const struct row_desc *row_descs[MAX_OUTPUTS];
    struct plan *plan = &pass->plan;
    struct error err;
    require(plan_make(plan, workload->config, segment, engine, &err), &err);
    require(plan_complete(plan, segment, engine->ops->name, &pass->window, row_descs, &err), &err);
    require(engine->ops->prepare(engine, &plan->params, &err), &err);
    size_t validity_bytes = engine->n_slots * plan->params.shape.validity_bytes;
    pass->validity = engine->ops->pin(engine, validity_bytes);
    for (unsigned i = 0; i < workload->config->n_outputs; i++) {
        row_desc_unref(row_descs[i]);
        driver->layouts[i] = plan->params.shape.layouts[i];
        driver->output_rows[i] = driver->rows + i * area_bytes;
        driver->n_rows[i] = 0;
    }

    /* The samples straddle a large power of two, and so the end of every engine's sample ring. */
    int64_t origin = plan_samples_in(plan, (INT64_C(1) << 40) - segment->reach_bits / 2);
    pass->first_bit = plan_bit_of(plan, origin);
    framer_begin(&pass->framer, plan, &pass->window, 0, origin);
    feed(pass);
    driver->readback =
        (struct readback){driver->rows + 3 * area_bytes, (uint64_t)pass->first_bit / 8 + 1,
                          (size_t)segment->reach_bits / 8 - 1};
    submit(pass, &(struct batch){.readback = driver->readback});
    wait_until(pass, 0);

    engine->ops->unpin(engine, pass->validity, validity_bytes);
    gaps_clear(&pass->framer.gaps);
    window_free(&pass->window);
    free(pass);
}
