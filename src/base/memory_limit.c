/* How much memory the host, the cgroups and ulimit -v leave this process. */
#include "base/memory.h"

#include "base/bounds.h"
#include "base/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* Returns the number after `name` at the start of a line of the file, converting kB to bytes, or
 * `fallback` if there is none. */
static size_t read_number(const char *folder, const char *file, const char *name, size_t fallback)
{
    char line[PATH_MAX] = "";
    text_append(line, sizeof(line), "%s/%s", folder, file);
    FILE *in = fopen(line, "re");
    if (!in)
        return fallback;
    size_t value = fallback;
    while (fgets(line, sizeof(line), in)) {
        if (!text_starts_with(line, name))
            continue;
        char *end;
        size_t number = strtoull(line + strlen(name), &end, 10);
        if (end != line + strlen(name))
            value = number * (strstr(end, "kB") ? KIB : 1);
        break;
    }
    fclose(in);
    return value;
}

static size_t cgroup_room(bool counts_use)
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

    size_t available = SIZE_MAX;
    for (; text_starts_with(folder, root); *strrchr(folder, '/') = '\0') {
        size_t limit = read_number(folder, "memory.max", "", SIZE_MAX);
        size_t used = counts_use ? read_number(folder, "memory.stat", "anon ", 0) : 0;
        available = MIN(available, limit - MIN(limit, used));
    }
    return available;
}

/* With `counts_use`, the memory that processes hold now is taken off the host's and cgroups'
 * limits. */
static size_t room(bool counts_use)
{
    size_t host =
        read_number("/proc", "meminfo", counts_use ? "MemAvailable:" : "MemTotal:", SIZE_MAX);
    size_t available = cgroup_room(counts_use);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        size_t used = read_number("/proc/self", "status", "VmSize:", 0);
        available = MIN(available, limit.rlim_cur - MIN(limit.rlim_cur, used));
    }
    return MIN(host, available);
}

size_t memory_available(void)
{
    return room(true);
}

size_t memory_capacity(void)
{
    return room(false);
}
