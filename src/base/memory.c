#include "base/memory.h"

#include "base/bounds.h"
#include "base/log.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *exit_if_null(void *memory)
{
    if (!memory) {
        log_error("out of memory");
        _exit(1);
    }
    return memory;
}

void *memory_new(size_t count, size_t size)
{
    return exit_if_null(calloc(MAX(count, 1), size));
}

void *memory_resize(void *old, size_t count, size_t size)
{
    return exit_if_null(reallocarray(old, MAX(count, 1), size));
}

void *memory_grow(void *old, size_t count, size_t size)
{
    return count & (count - 1) ? old : memory_resize(old, 2 * count + 1, size);
}

char *memory_copy_text(const char *text)
{
    return exit_if_null(strdup(text));
}

void *memory_map(size_t bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, bytes, MADV_HUGEPAGE);
    memory_touch(memory, bytes);
    return memory;
}

void memory_touch(void *memory, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 4 * KIB)
        ((volatile char *)memory)[at] = 0;
}

void memory_unmap(void *memory, size_t bytes)
{
    if (memory)
        munmap(memory, bytes);
}
