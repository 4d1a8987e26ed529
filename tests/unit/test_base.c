/* Unit tests of sample times, quantities, UTC and GPS times, range sets and the transfer mode. */
#include "unit.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/segment.h"
#include "engine/transfer.h"

#include <locale.h>
#include <string.h>

static void time_is_exact_after_a_year(void **state)
{
    static struct segment segment = {.start_ns = INT64_C(1767225600000000001)};
    struct error err;
    assert_int_equal(quantity_parse("1.712 GHz", DIMENSION_HZ, &segment.rate_hz, &err), 0);
    int64_t year_s = INT64_C(365) * 86400;
    /* 107 samples are 62.5 ns. */
    assert_int_equal(segment_time_ns(&segment, year_s * 1712000000 + 214),
                     segment.start_ns + year_s * NS_PER_S + 125);

    assert_int_equal(quantity_parse("0.1", DIMENSION_HZ, &segment.rate_hz, &err), 0);
    assert_int_equal(segment_time_ns(&segment, year_s / 10), segment.start_ns + year_s * NS_PER_S);
}

static void quantities_have_their_units(void **state)
{
    static const struct {
        const char *text;
        enum dimension dimension;
        long double value;
    } cases[] = {
        {"8 GiB", DIMENSION_BYTES, 8589934592.0L},
        {"2MB", DIMENSION_BYTES, 2e6L},
        {"1.5 h", DIMENSION_SECONDS, 5400},
        {"250 µs", DIMENSION_SECONDS, 250 / 1e6L},
        {" 2.4 MS/s ", DIMENSION_HZ, 2400000},
        {"-3 dB", DIMENSION_DB, -3},
        {"64Ki", DIMENSION_NONE, 65536},
        {"9007199254740993", DIMENSION_NONE, 0x1p53L + 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        long double value;
        struct error err;
        assert_int_equal(quantity_parse(cases[i].text, cases[i].dimension, &value, &err), 0);
        assert_true(value == cases[i].value);
    }
}

static void times_keep_their_zone_and_nanoseconds(void **state)
{
    int64_t ns;
    struct error err;
    assert_int_equal(clock_parse_utc("2026-03-01T14:00:00.000000001+02:00", &ns, &err), 0);
    assert_int_equal(ns, INT64_C(1772366400000000001));
    assert_string_equal(clock_label_utc(ns).text, "2026-03-01T12:00:00.000000001Z");
    /* GPS week 1930 began 18 s before 2017 did, and week 1024 13 s before 22 August 1999. */
    assert_int_equal(clock_posix_from_gps(1930L * 604800 + 18), 1483228800);
    assert_int_equal(clock_posix_from_gps(1024L * 604800 + 13), 935280000);
}

static void ranges_agree_with_a_bitmap(void **state)
{
    enum {
        SIZE = 2000
    };
    for (uint64_t seed = 0; seed < 50; seed++) {
        uint64_t random = seed;
        bool member[SIZE];
        struct ranges set = {0};
        memset(member, true, sizeof(member));
        ranges_append(&set, (struct range){0, SIZE});
        for (int step = 0; step < 1000; step++) {
            int64_t begin = (int64_t)(random_next(&random) % (SIZE - 8));
            struct range range = {begin, begin + 1 + (int64_t)(random_next(&random) % 7)}, taken;
            size_t length = (size_t)(range.end - begin);
            bool is_covered = !memchr(member + begin, false, length);
            assert_int_equal(ranges_cover(&set, range), is_covered);
            assert_int_equal(ranges_overlap(&set, range),
                             memchr(member + begin, true, length) != NULL);
            if (is_covered) {
                ranges_remove(&set, range);
                memset(member + begin, false, length);
            }
            while (step % 20 == 0 && ranges_take_below(&set, step, &taken)) {
                assert_ptr_equal(memchr(member, true, SIZE), member + taken.begin);
                memset(member + taken.begin, false, (size_t)(taken.end - taken.begin));
            }
        }
        ranges_free(&set);
    }
}

static void auto_transfer_follows_the_device_and_the_latency(void **state)
{
    static const struct {
        struct device_caps device;
        double latency_s;
        bool is_mapped;
    } cases[] = {
        {{"discrete", true, false}, 20e-3, false},
        {{"discrete", true, false}, 100e-6, true},
        {{"integrated", true, true}, 20e-3, true},
        {{"unmappable", false, false}, 100e-6, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct compute_config compute = {.transfer = TRANSFER_AUTO, .latency = cases[i].latency_s};
        struct error err;
        bool is_mapped;
        assert_int_equal(transfer_choose(&compute, &cases[i].device, &is_mapped, &err), 0);
        assert_int_equal(is_mapped, cases[i].is_mapped);
    }
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_is_exact_after_a_year),
        cmocka_unit_test(quantities_have_their_units),
        cmocka_unit_test(times_keep_their_zone_and_nanoseconds),
        cmocka_unit_test(ranges_agree_with_a_bitmap),
        cmocka_unit_test(auto_transfer_follows_the_device_and_the_latency),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
