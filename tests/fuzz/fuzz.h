/* fuzz.h: what the libFuzzer targets share. */
#pragma once

#include "base/memory.h"
#include "config/config.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* Loads a config from `settings`, which is KEY=VALUE words, and `source`, which may be NULL. */
static inline const struct config *fuzz_config(const char *settings, const char *source)
{
    char *items[16], *copy = memory_copy_text(settings), *rest = copy;
    struct config_request request = {.settings.items = items,
                                     .sources = {(char **)&source, source != NULL}};
    while (rest && *rest)
        items[request.settings.count++] = strsep(&rest, " ");
    const struct config *config;
    struct error err;
    if (config_load(&config, &request, &err) < 0)
        abort();
    free(copy);
    return config;
}

/* Returns the path of an in-memory file that holds just these bytes, until the next call. */
static inline const char *fuzz_file(const uint8_t *data, size_t bytes)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0)
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd = memfd_create("input", 0));
    if (ftruncate(fd, 0) < 0 || pwrite(fd, data, bytes, 0) != (ssize_t)bytes)
        abort();
    return path;
}

/* Removes a record from the front of the input: two bytes of length, then that many bytes. Returns
 * a copy, which the caller frees, or NULL at the end. The copy has the exact size, so that a read
 * past its end is caught. */
static inline uint8_t *fuzz_record(const uint8_t **data, size_t *bytes, size_t *length)
{
    if (*bytes < 2)
        return NULL;
    *length = MIN((size_t)(*data)[0] << 8 | (*data)[1], *bytes - 2);
    uint8_t *copy = memcpy(memory_resize(NULL, MAX(*length, 1), 1), *data + 2, *length);
    *data += 2 + *length;
    *bytes -= 2 + *length;
    return copy;
}
