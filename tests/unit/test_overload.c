/* A backlog costs rows only if the engine is not catching up. */
#include "unit.h"

#include "base/clock.h"
#include "pipeline/overload.h"

/* Looks at a ring each millisecond while its fill changes evenly. Returns the highest level. */
static enum overload_level watch(struct overload *overload, int64_t *now_ns, int ms, double from,
                                 double to, bool is_planning)
{
    enum overload_level highest = OVERLOAD_NONE;
    for (int i = 0; i <= ms; i++) {
        *now_ns += NS_PER_MS;
        enum overload_level level = overload_update(
            overload,
            (struct overload_signs){*now_ns, 0, from + (to - from) * i / ms, is_planning});
        highest = level > highest ? level : highest;
    }
    return highest;
}

static void a_stall_costs_nothing(void **state)
{
    struct overload overload = {0};
    int64_t now_ns = NS_PER_S;
    assert_int_equal(watch(&overload, &now_ns, 500, 0.85, 0, false), OVERLOAD_NONE);
    assert_int_equal(watch(&overload, &now_ns, 400, 0, 0.85, true), OVERLOAD_NONE);
    assert_int_equal(watch(&overload, &now_ns, 200, 0.85, 0, false), OVERLOAD_NONE);
}

static void a_growing_backlog_sheds_more_and_more(void **state)
{
    struct overload overload = {0};
    int64_t now_ns = NS_PER_S;
    assert_int_equal(watch(&overload, &now_ns, 1000, 0, 0.49, false), OVERLOAD_COSTLIEST_SCAN);
    assert_int_equal(watch(&overload, &now_ns, 100, 0.5, 0.74, false), OVERLOAD_ALL_SCANS);
    assert_int_equal(watch(&overload, &now_ns, 100, 0.75, 0.2, false), OVERLOAD_COSTLIEST_OUTPUT);
    assert_int_equal(watch(&overload, &now_ns, 50, 0.3, 0.6, false), OVERLOAD_NONE);
    assert_int_equal(watch(&overload, &now_ns, 10, 0.6, 0.95, true), OVERLOAD_COSTLIEST_OUTPUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stall_costs_nothing),
        cmocka_unit_test(a_growing_backlog_sheds_more_and_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
