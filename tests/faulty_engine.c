/* An engine module for tests: the CPU engine, with the fault that WIREFFT_FAULT names.
 *
 *   unmappable   the device cannot map host memory
 *   unadoptable  register_memory fails
 *   blocks:N     only N blocks can be pinned
 *   prepare:N    the Nth transform cannot be made
 *   planning:N   each transform but the first takes N milliseconds to make
 *   skewed       the first signal's power is 0.001 dB too high
 *   slow:N       each job takes N milliseconds longer
 *   error:N      job N fails
 *   hang:N       job N never ends
 *   freeze:N     like hang:N, but compute.timeout does not apply, so only the watchdog notices */
#include "base/clock.h"
#include "engine/cpu/cpu.h"
#include "engine/transfer.h"

#include <stdlib.h>
#include <unistd.h>

__attribute__((visibility("default"))) struct engine_ops wirefft_engine;

static _Atomic long blocks, plans, jobs;

/* Returns the fault's N, 0 if it takes none, or -1 if WIREFFT_FAULT does not name this fault. */
static long fault(const char *name)
{
    const char *text = getenv("WIREFFT_FAULT");
    return text && text_starts_with(text, name) ? strtol(text + strlen(name), NULL, 10) : -1;
}

static int faulty_open(struct engine **out, const struct compute_config *compute,
                       size_t block_bytes, struct error *err)
{
    struct device_caps device = {.name = "faulty device", .can_map = fault("unmappable") < 0};
    bool is_mapped;
    if (transfer_choose(compute, &device, &is_mapped, err) < 0 ||
        engine_cpu.open(out, compute, block_bytes, err) < 0)
        return -1;
    (*out)->ops = &wirefft_engine;
    return 0;
}

static void *faulty_pin(struct engine *engine, size_t bytes)
{
    if (bytes == engine->block_bytes && fault("blocks:") >= 0 && blocks++ >= fault("blocks:"))
        return NULL;
    return engine_cpu.pin(engine, bytes);
}

static bool faulty_register_memory(struct engine *engine, void *memory, size_t bytes)
{
    return fault("unadoptable") < 0;
}

static int faulty_create_transform(struct engine *engine, const struct transform_shape *shape,
                                   struct engine_window window, void **out, struct error *err)
{
    if (++plans == fault("prepare:"))
        return error_set(err, "the engine was made to refuse a plan");
    if (plans > 1 && fault("planning:") > 0)
        clock_sleep_until(clock_monotonic_ns() + fault("planning:") * NS_PER_MS);
    return engine_cpu.create_transform(engine, shape, window, out, err);
}

/* It changes the caller's list, which is not used again. */
static int faulty_set_signals(struct engine *engine, void *reducer,
                              const struct row_signal *signals, struct error *err)
{
    ((struct row_signal *)signals)->scale *= fault("skewed") < 0 ? 1 : 1.00023;
    return engine_cpu.set_signals(engine, reducer, signals, err);
}

static int faulty_wait(struct engine *engine, unsigned slot, struct job_result *result,
                       struct error *err)
{
    long job = jobs++;
    if (fault("slow:") > 0)
        clock_sleep_until(clock_monotonic_ns() + fault("slow:") * NS_PER_MS);
    while (job == fault("hang:") || job == fault("freeze:"))
        pause();
    if (job == fault("error:"))
        return error_set(err, "the engine was made to fail");
    return engine_cpu.wait(engine, slot, result, err);
}

__attribute__((constructor)) static void fill_table(void)
{
    wirefft_engine = engine_cpu;
    wirefft_engine.name = "faulty";
    wirefft_engine.can_hang = fault("freeze:") < 0;
    wirefft_engine.open = faulty_open;
    wirefft_engine.pin = faulty_pin;
    wirefft_engine.register_memory = faulty_register_memory;
    wirefft_engine.create_transform = faulty_create_transform;
    wirefft_engine.set_signals = faulty_set_signals;
    wirefft_engine.wait = faulty_wait;
}
