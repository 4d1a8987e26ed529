/* Gives the same random workloads to two engines, cut into different jobs, and compares the rows.
 * The system tests tie the CPU engine to SciPy; this ties the CUDA engine to the CPU engine over
 * many more shapes, since it starts CUDA only once.
 *
 *   WIREFFT_BACKEND=cuda   runs the tests that need a GPU
 *   WIREFFT_WORKLOADS=N    how many workloads each test draws (default: 100) */
#include "engine_driver.h"
#include "unit.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

static const char reference_settings[] =
    "{ backend = \"cpu\"; threads = 1; block_size = \"1 MiB\"; }";

/* Returns why the values of one product in one row differ too much, or NULL. */
static const char *compare_values(enum product product, const float *expected, const float *actual,
                                  size_t count)
{
    double norm = 0, error = 0;
    size_t n_far = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(expected[i]) != isnan(actual[i]))
            return "only one is NaN";
        double difference = isnan(expected[i]) ? 0 : (double)actual[i] - expected[i];
        norm += isnan(expected[i]) ? 0 : (double)expected[i] * expected[i];
        error += difference * difference;
        n_far += fabs(difference) > 1e-6;
    }
    /* Rounding may put a frame on either side of the threshold. */
    if (product == PRODUCT_OCCUPANCY)
        return n_far > 2 + count / 500 ? "too many bins differ" : NULL;
    /* The weakest frame of a bin has the largest relative error, and the kurtosis is a difference
     * of nearly equal terms. The other products get the accuracy that the docs promise. */
    double tolerance = product == PRODUCT_MIN || product == PRODUCT_KURTOSIS ? 1e-3 : 1e-5;
    return sqrt(error) <= tolerance * sqrt(norm) ? NULL : "the error is too large";
}

static void compare_row(const struct workload *workload, const struct row_layout *layout,
                        const uint8_t *expected, const uint8_t *actual)
{
    assert_memory_equal(expected + layout->pair_frames_at, actual + layout->pair_frames_at,
                        layout->counts_end - layout->pair_frames_at);
    for (enum product product = 0; product < PRODUCTS; product++) {
        if (!(layout->products & PRODUCT_BIT(product)))
            continue;
        size_t count = product_planes(product, layout->n_signals) * layout->bins *
                       (products[product].is_complex ? 2 : 1);
        const char *problem = compare_values(product, row_values(layout, expected, product),
                                             row_values(layout, actual, product), count);
        if (problem)
            fail_msg("seed %ju, %s: %s\n%s", (uintmax_t)workload->seed, products[product].name,
                     problem, workload->settings);
    }
}

static void compare_workload(struct driver *reference, struct driver *other, uint64_t seed)
{
    struct workload *workload = memory_new(1, sizeof(*workload));
    workload_draw(workload, seed);
    driver_run(reference, workload);
    driver_run(other, workload);
    for (unsigned i = 0; i < workload->config->n_outputs; i++) {
        const struct row_layout *layout = &reference->layouts[i];
        assert_true(reference->n_rows[i] > 0);
        assert_int_equal(reference->n_rows[i], other->n_rows[i]);
        for (size_t at = 0; at < reference->n_rows[i] * layout->bytes; at += layout->bytes)
            compare_row(workload, layout, reference->output_rows[i] + at,
                        other->output_rows[i] + at);
    }
    /* A gap holds whatever the sample ring held before. */
    if (workload->loss == 0)
        assert_memory_equal(reference->readback.target, other->readback.target,
                            workload->segment.n_substreams * reference->readback.bytes);
    workload_free(workload);
    free(workload);
}

static void require_gpu(void)
{
    const char *backend = getenv("WIREFFT_BACKEND");
    if (!backend || strcmp(backend, "cuda") != 0)
        skip();
}

static void compare_engines(const char *settings, uint64_t first_seed)
{
    uint64_t count = unit_setting("WIREFFT_WORKLOADS", 100);
    struct driver reference, other;
    driver_open(&reference, reference_settings);
    driver_open(&other, settings);
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++)
        compare_workload(&reference, &other, seed);
    driver_close(&other);
    driver_close(&reference);
}

static void cpu_rows_depend_on_neither_jobs_nor_threads(void **state)
{
    compare_engines("{ backend = \"cpu\"; threads = 3; block_size = \"64 KiB\"; }", 0);
}

static void cuda_with_copies_equals_cpu(void **state)
{
    require_gpu();
    compare_engines("{ backend = \"cuda\"; transfer = \"copy\"; block_size = \"64 KiB\"; }",
                    100000);
}

static void cuda_with_mapped_memory_equals_cpu(void **state)
{
    require_gpu();
    compare_engines("{ backend = \"cuda\"; transfer = \"mapped\"; streams = 1; "
                    "block_size = \"512 KiB\"; }",
                    200000);
}

/* After a refused reload the old settings are prepared again, and must run. */
static void a_failed_allocation_spoils_no_later_job(void **state)
{
    require_gpu();
    struct driver reference, gpu;
    driver_open(&reference, reference_settings);
    driver_open(&gpu, "{ backend = \"cuda\"; block_size = \"64 KiB\"; }");
    compare_workload(&reference, &gpu, 1);

    struct engine_params *params = memory_new(1, sizeof(*params));
    params->n_substreams = 1;
    params->sample_ring_bytes = (size_t)1 << 46;
    struct error err;
    assert_int_equal(gpu.engine->ops->prepare(gpu.engine, params, &err), -1);
    assert_non_null(strstr(err.text, "out of memory"));
    free(params);

    compare_workload(&reference, &gpu, 1);
    driver_close(&gpu);
    driver_close(&reference);
}

int main(void)
{
    /* With nowhere to keep its plans, FFTW estimates them instead of measuring. */
    setenv("XDG_CACHE_HOME", "/dev/null", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpu_rows_depend_on_neither_jobs_nor_threads),
        cmocka_unit_test(cuda_with_copies_equals_cpu),
        cmocka_unit_test(cuda_with_mapped_memory_equals_cpu),
        cmocka_unit_test(a_failed_allocation_spoils_no_later_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
