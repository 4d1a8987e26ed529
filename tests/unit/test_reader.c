/* A file that grows is read only to where its end was first met. */
#include "unit.h"

#include "capture/reader.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void a_file_that_has_ended_stays_ended(void **state)
{
    char path[64], byte;
    int fd = memfd_create("growing", MFD_CLOEXEC);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    assert_int_equal(write(fd, "half", 4), 4);
    struct reader reader;
    struct error err;
    assert_int_equal(reader_open(&reader, path, &err), 0);
    assert_false(reader_peek(&reader, 8));
    reader_skip(&reader, 4);

    assert_int_equal(write(fd, "more", 4), 4);
    assert_false(reader_peek(&reader, 1));
    assert_int_equal(reader_read(&reader, &byte, 1), 0);
    reader_close(&reader);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_file_that_has_ended_stays_ended)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
