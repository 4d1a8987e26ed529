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

/* Rounding may go either way, and so may the clipping of a value at the limit. */
static void compare_integers(const struct row_layout *layout, const uint8_t *expected,
                             const uint8_t *actual)
{
    float limit = (float)((1 << (layout->complex_bits - 1)) - 1);
    for (size_t signal = 0, i = 0; signal < layout->n_signals; signal++) {
        int64_t n_differing = 0, n_at_limit = 0;
        for (; i < 2 * (signal + 1) * layout->bins; i++) {
            float difference =
                row_complex_part(layout, expected, i) - row_complex_part(layout, actual, i);
            assert_true(fabsf(difference) <= 1);
            n_differing += difference != 0;
            n_at_limit += fabsf(row_complex_part(layout, actual, i)) == limit;
        }
        int64_t clipped = ((const uint32_t *)(actual + layout->clipped_at))[signal];
        assert_true(clipped <= n_at_limit);
        assert_true(llabs(clipped - ((const uint32_t *)(expected + layout->clipped_at))[signal]) <=
                    2 + n_differing / 16);
    }
}

static void compare_iq_integers(const struct row_layout *layout, const uint8_t *expected,
                                const uint8_t *actual)
{
    const int16_t *one = (const int16_t *)(expected + layout->product_at[PRODUCT_IQ]),
                  *other = (const int16_t *)(actual + layout->product_at[PRODUCT_IQ]);
    for (size_t i = 0; i < 2 * (size_t)layout->n_signals * layout->iq_samples; i++)
        assert_true(abs(one[i] - other[i]) <= 1);
}

static void compare_row(const struct workload *workload, const struct row_layout *layout,
                        const uint8_t *expected, const uint8_t *actual)
{
    /* The time and the sample of a row of records come from row_notes.h, and not from an engine. */
    size_t first =
        workload->config->input.record_samples ? offsetof(struct row_head, bin_width_hz) : 0;
    assert_memory_equal(expected + first, actual + first, layout->clipped_at - first);
    assert_memory_equal(expected + layout->counts_end, actual + layout->counts_end,
                        layout->values_at - layout->counts_end);
    assert_memory_equal(expected + layout->values_end, actual + layout->values_end,
                        layout->bytes - layout->values_end);
    if (layout->complex_bits)
        compare_integers(layout, expected, actual);
    for (enum product product = layout->complex_bits ? PRODUCT_POWER : 0; product < PRODUCTS;
         product++) {
        if (!(layout->products & PRODUCT_BIT(product)))
            continue;
        if (product == PRODUCT_IQ && layout->iq_format.kind != NUMBER_FLOAT) {
            compare_iq_integers(layout, expected, actual);
            continue;
        }
        size_t count =
            product_planes(product, layout->n_signals) *
            (product == PRODUCT_IQ ? 2 * layout->iq_samples
                                   : layout->bins * (products[product].is_complex ? 2 : 1));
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
    /* A sample that two packets share is counted as it stood when the second was placed. */
    if (workload->segment.iq_run == 1)
        assert_int_equal(reference->non_finite, other->non_finite);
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

/* After a refused reload or scan, the other outputs must run on. */
static void a_failed_allocation_spoils_no_later_job(void **state)
{
    require_gpu();
    struct driver reference, gpu;
    driver_open(&reference, reference_settings);
    driver_open(&gpu, "{ backend = \"cuda\"; block_size = \"64 KiB\"; }");
    compare_workload(&reference, &gpu, 1);

    assert_null(gpu.engine->ops->allocate(gpu.engine, (size_t)1 << 46));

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
