/* Batches keep to few streams only while the bus is busy and those streams keep up. */
#include "unit.h"

#include "base/clock.h"
#include "engine/stream_use.h"

/* Ends a job each millisecond, whose stages take these shares of it. */
static unsigned count_after(struct stream_use *use, double upload, double compute, double download)
{
    const struct job_result job = {.length_s = {[STAGE_UPLOAD] = upload * 1e-3,
                                                [STAGE_COMPUTE] = compute * 1e-3,
                                                [STAGE_DOWNLOAD] = download * 1e-3}};
    int64_t begun_ns = use->since_ns;
    for (int ms = 1; ms <= 20; ms++)
        stream_use_add(use, &job, begun_ns + ms * NS_PER_MS);
    return use->count;
}

static void the_count_follows_the_load(void **state)
{
    struct stream_use use = {4, 4};
    assert_int_equal(count_after(&use, 0.1, 0.02, 0), 4);
    assert_int_equal(count_after(&use, 0.98, 0.2, 0.01), 1);
    assert_int_equal(count_after(&use, 0.8, 0.3, 0.65), 2);
    assert_int_equal(count_after(&use, 0.6, 3.9, 0), 4);
    assert_int_equal(count_after(&use, 0.98, 0, 0), 1);
    assert_int_equal(count_after(&use, 0.3, 0.95, 0), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_count_follows_the_load)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
