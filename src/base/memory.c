#include "base/memory.h"

#include "base/bounds.h"
#include "base/log.h"
#include "base/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void *must_have(void *memory)
{
    if (!memory) {
        log_error("out of memory");
        _exit(1);
    }
    return memory;
}

void *memory_new(size_t count, size_t size)
{
    return must_have(calloc(MAX(count, 1), size));
}

void *memory_resize(void *old, size_t count, size_t size)
{
    return must_have(reallocarray(old, MAX(count, 1), size));
}

char *memory_copy_text(const char *text)
{
    return must_have(strdup(text));
}

void *memory_map(size_t bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, bytes, MADV_HUGEPAGE);
    /* Page faults on the packet path would cost packets, so they are taken here. */
    for (size_t at = 0; at < bytes; at += 4 * KIB)
        ((volatile char *)memory)[at] = 0;
    return memory;
}

void memory_unmap(void *memory, size_t bytes)
{
    if (memory)
        munmap(memory, bytes);
}

/* The number that follows `name` at the start of a line, or `otherwise`. */
static size_t read_figure(const char *folder, const char *file, const char *name, size_t otherwise)
{
    char line[PATH_MAX] = "";
    text_append(line, sizeof(line), "%s/%s", folder, file);
    FILE *in = fopen(line, "re");
    if (!in)
        return otherwise;
    size_t figure = otherwise;
    while (fgets(line, sizeof(line), in)) {
        if (!text_starts_with(line, name))
            continue;
        char *end;
        size_t number = strtoull(line + strlen(name), &end, 10);
        if (end != line + strlen(name))
            figure = number * (strstr(end, "kB") ? KIB : 1);
        break;
    }
    fclose(in);
    return figure;
}

static size_t cgroup_room(void)
{
    static const char root[] = "/sys/fs/cgroup";
    char folder[PATH_MAX] = "", line[PATH_MAX];
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return SIZE_MAX;
    while (fgets(line, sizeof(line), file))
        if (text_starts_with(line, "0::"))
            text_append(folder, sizeof(folder), "%s%.*s", root, (int)strcspn(line + 3, "\n"),
                        line + 3);
    fclose(file);

    size_t room = SIZE_MAX;
    for (; text_starts_with(folder, root); *strrchr(folder, '/') = '\0') {
        size_t limit = read_figure(folder, "memory.max", "", SIZE_MAX);
        size_t used = read_figure(folder, "memory.stat", "anon ", 0);
        room = MIN(room, limit - MIN(limit, used));
    }
    return room;
}

size_t memory_available(void)
{
    size_t host = read_figure("/proc", "meminfo", "MemAvailable:", SIZE_MAX);
    size_t room = cgroup_room();
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        size_t used = read_figure("/proc/self", "status", "VmSize:", 0);
        room = MIN(room, limit.rlim_cur - MIN(limit.rlim_cur, used));
    }
    return MIN(host, room);
}
