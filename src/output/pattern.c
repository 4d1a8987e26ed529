#include "output/pattern.h"

#include "base/clock.h"

#include <stdio.h>
#include <string.h>

size_t pattern_fixed_length(const char *pattern)
{
    const char *signal = strstr(pattern, SIGNAL_FIELD);
    return MIN(strcspn(pattern, "%"), signal ? (size_t)(signal - pattern) : SIZE_MAX);
}

void pattern_fixed_folder(const char *pattern, char folder[PATH_MAX])
{
    const char *slash = memrchr(pattern, '/', pattern_fixed_length(pattern));
    if (slash)
        snprintf(folder, PATH_MAX, "%.*s", (int)MAX(slash - pattern, 1), pattern);
    else
        snprintf(folder, PATH_MAX, ".");
}

bool pattern_has_time(const char *pattern)
{
    const char *at = strchr(pattern, '%');
    while (at && at[1] == '%')
        at = strchr(at + 2, '%');
    return at;
}

void pattern_glob(const char *pattern, char glob[PATH_MAX])
{
    const char *suffix = strrchr(pattern, '.');
    *glob = '\0';
    for (const char *at = pattern; *at; at++) {
        if (at == suffix)
            text_append(glob, PATH_MAX, "*");
        if (text_starts_with(at, SIGNAL_FIELD)) {
            text_append(glob, PATH_MAX, "[0-9]*");
            at += strlen(SIGNAL_FIELD) - 1;
            continue;
        }
        if (*at != '%') {
            text_append(glob, PATH_MAX, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
            continue;
        }
        text_append(glob, PATH_MAX, "*");
        at += strspn(at + 1, "_-0^#EO");
        at += at + 1 < suffix;
    }
}

int pattern_expand(const char *pattern, int64_t time_ns, uint64_t signal, char name[PATH_MAX],
                   struct error *err)
{
    char dated[PATH_MAX];
    struct tm fields;
    time_t seconds = clock_timespec(time_ns).tv_sec;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    size_t length = strftime(dated, sizeof(dated), pattern, gmtime_r(&seconds, &fields));
#pragma GCC diagnostic pop
    const char *rest = length ? dated : "";
    *name = '\0';
    for (const char *field; (field = strstr(rest, SIGNAL_FIELD));
         rest = field + strlen(SIGNAL_FIELD))
        text_append(name, PATH_MAX, "%.*s%ju", (int)(field - rest), rest, (uintmax_t)signal);
    text_append(name, PATH_MAX, "%s", rest);
    return length && strlen(name) < PATH_MAX - 32
               ? 0
               : error_set(err, "the path %.200s is too long", pattern);
}

void pattern_number(const char *name, unsigned number, char path[PATH_MAX])
{
    const char *suffix = strrchr(name, '.');
    snprintf(path, PATH_MAX, "%.*s", (int)(suffix - name), name);
    if (number)
        text_append(path, PATH_MAX, ".%u", number);
    text_append(path, PATH_MAX, "%s", suffix);
}
