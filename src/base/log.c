#include "base/log.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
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
    BACKLOG_BYTES = 64 << 10,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool progress_shown, is_quiet;
static int64_t deadline_ns = INT64_MAX;
/* What standard error has not yet taken, and how many messages did not fit here. */
static char backlog[BACKLOG_BYTES];
static uint64_t lost;

/* Writes the backlog line by line, since poll promises room for no more than PIPE_BUF bytes. */
static void write_backlog(void)
{
    while (*backlog) {
        int64_t wait_ms = (deadline_ns - clock_monotonic_ns()) / NS_PER_MS;
        if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, (int)MIN(MAX(wait_ms, 0), INT_MAX)) <=
            0)
            return;
        size_t length = strlen(backlog);
        ssize_t wrote = write(STDERR_FILENO, backlog, MIN(length, strcspn(backlog, "\n") + 1));
        if (wrote < 0 && (errno == EINTR || errno == EAGAIN))
            return;
        size_t done = wrote > 0 ? (size_t)wrote : length;
        memmove(backlog, backlog + done, length - done + 1);
    }
}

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

static void append_line(enum log_level level, const char *line)
{
    const char *word = level == LEVEL_ERROR ? "error: " : level == LEVEL_WARNING ? "warning: " : "";
    if (writes_to_journal())
        text_append(backlog, sizeof(backlog), "<%d>%s\n", level, line);
    else
        text_append(backlog, sizeof(backlog), "%swirefft: %s%s\n", progress_shown ? "\r\033[K" : "",
                    word, line);
    progress_shown = false;
}

static void flush(void)
{
    write_backlog();
    if (!lost || *backlog)
        return;
    char line[96];
    snprintf(line, sizeof(line), "%" PRIu64 " messages were lost while nothing read this log",
             lost);
    lost = 0;
    append_line(LEVEL_WARNING, line);
    write_backlog();
}

static void emit(enum log_level level, char *line)
{
    text_sanitize(line);
    flush();
    if (strlen(backlog) + 2UL * LINE_BYTES > sizeof(backlog))
        lost++;
    else
        append_line(level, line);
    flush();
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

void log_set_deadline(int64_t monotonic_ns)
{
    pthread_mutex_lock(&lock);
    deadline_ns = monotonic_ns;
    flush();
    pthread_mutex_unlock(&lock);
}

void log_flush(void)
{
    pthread_mutex_lock(&lock);
    flush();
    pthread_mutex_unlock(&lock);
}

void log_progress(const char *text)
{
    pthread_mutex_lock(&lock);
    if (!*backlog) {
        text_append(backlog, LINE_BYTES, "\r\033[K%s", text);
        progress_shown = true;
    }
    flush();
    pthread_mutex_unlock(&lock);
}
