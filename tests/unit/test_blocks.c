/* The input buffer's default size covers a GPU driver's pause, and spares a small host. */
#include "unit.h"

#include "base/memory.h"
#include "pipeline/blocks.h"

#include <sys/resource.h>

static size_t default_bytes(bool is_gpu, unsigned n_sources)
{
    struct engine engine = {.has_own_memory = is_gpu, .n_slots = 4, .block_bytes = 16 * MIB};
    const struct config config = {.compute.streams = 2};
    struct blocks blocks;
    struct error err;
    assert_int_equal(blocks_size(&blocks, &engine, &config, n_sources, true, &err), 0);
    return blocks.target_blocks * n_sources * engine.block_bytes;
}

static void a_gpu_gets_more_than_half_a_second_of_10_gbit(void **state)
{
    if (memory_capacity() < 8192 * MIB)
        skip();
    assert_int_equal(default_bytes(true, 1), 1024 * MIB);
    assert_int_equal(default_bytes(true, 6), 1536 * MIB);
    assert_int_equal(default_bytes(false, 1), 512 * MIB);
}

static void a_small_host_keeps_its_memory(void **state)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip(); /* A sanitizer's own mappings exceed any limit. */
#endif
    struct rlimit before, during;
    assert_int_equal(getrlimit(RLIMIT_AS, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){2048 * MIB, before.rlim_max}), 0);
    size_t bytes = default_bytes(true, 1);
    assert_int_equal(getrlimit(RLIMIT_AS, &during), 0);
    assert_int_equal(setrlimit(RLIMIT_AS, &before), 0);
    if (during.rlim_cur != 2048 * MIB)
        skip(); /* qemu ignores this limit. */
    assert_int_equal(bytes, 512 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpu_gets_more_than_half_a_second_of_10_gbit),
        cmocka_unit_test(a_small_host_keeps_its_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
