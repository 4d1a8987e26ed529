#include "base/log.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BURST = 10,
    MAX_INTERVAL_S = 600,
    LINE_BYTES = 2048,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool progress_shown, is_quiet;

/* systemd sets JOURNAL_STREAM to the device and inode of its connection to the journal. */
static bool writes_to_journal(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat info;
    if (!journal || fstat(STDERR_FILENO, &info) < 0)
        return false;
    char ours[64];
    snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
    return strcmp(journal, ours) == 0;
}

static void emit(enum log_level level, char *line)
{
    text_sanitize(line);
    const char *word = level == LEVEL_ERROR ? "error: " : level == LEVEL_WARNING ? "warning: " : "";
    if (writes_to_journal())
        fprintf(stderr, "<%d>%s\n", level, line);
    else
        fprintf(stderr, "%swirefft: %s%s\n", progress_shown ? "\r\033[K" : "", word, line);
    progress_shown = false;
}

/* Returns whether the rate limit allows a message now. The limit resets after an hour with no
 * calls. */
static bool limit_allows(struct log_limit *limit)
{
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns - limit->last_ns > 3600 * NS_PER_S)
        limit->written = 0;
    limit->last_ns = now_ns;
    if (limit->written >= BURST && now_ns < limit->next_ns) {
        limit->suppressed++;
        return false;
    }
    limit->written = MIN(limit->written + 1, BURST + 10);
    if (limit->written >= BURST)
        limit->next_ns = now_ns + MIN(1 << (limit->written - BURST), MAX_INTERVAL_S) * NS_PER_S;
    return true;
}

PRINTF_LIKE(3, 0)
static void write_line(struct log_limit *limit, enum log_level level, const char *format,
                       va_list args)
{
    pthread_mutex_lock(&lock);
    if ((level != LEVEL_INFO || !is_quiet) && (!limit || limit_allows(limit))) {
        char line[LINE_BYTES];
        vsnprintf(line, sizeof(line), format, args);
        if (limit && limit->suppressed) {
            text_append(line, sizeof(line), " (%" PRIu64 " like this not shown)",
                        limit->suppressed);
            limit->suppressed = 0;
        }
        emit(level, line);
    }
    pthread_mutex_unlock(&lock);
}

void log_write(enum log_level level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(NULL, level, format, args);
    va_end(args);
}

void log_limited(struct log_limit *limit, enum log_level level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(limit, level, format, args);
    va_end(args);
}

void log_set_quiet(void)
{
    pthread_mutex_lock(&lock);
    is_quiet = true;
    pthread_mutex_unlock(&lock);
}

void log_progress(const char *text)
{
    pthread_mutex_lock(&lock);
    fprintf(stderr, "\r\033[K%s", text);
    progress_shown = true;
    pthread_mutex_unlock(&lock);
}
