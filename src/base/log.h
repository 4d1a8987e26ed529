/* log.h: messages on standard error. Any thread may log, but a capture thread must not do so on its
 * packet path, because logging takes a lock and can block. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The values are syslog priorities. */
enum log_level {
    LEVEL_ERROR = 3,
    LEVEL_WARNING = 4,
    LEVEL_INFO = 6,
};

/* Rate-limit state for one message that can repeat. Starts zeroed. */
struct log_limit {
    int64_t next_ns;
    int64_t last_ns;
    unsigned written;
    uint64_t suppressed;
};

void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
/* Writes the first 10 messages at once, then doubles the interval between messages, up to ten
 * minutes. */
void log_limited(struct log_limit *limit, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* From now on, only warnings and errors are written. */
void log_set_quiet(void);
/* Sets until when a message may wait for standard error to take it; at first, for ever. After that
 * time, up to 64 KiB of messages are kept for log_flush, and the rest are counted. */
void log_set_deadline(int64_t monotonic_ns);
void log_flush(void);
/* Draws a line on the terminal that the next message or progress line replaces. */
void log_progress(const char *text);

#define log_error(...) log_write(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LEVEL_INFO, __VA_ARGS__)

/* Like log_limited, with a separate rate limit for each call site. */
#define log_repeating(level, ...)                                                                  \
    do {                                                                                           \
        static struct log_limit limit_;                                                            \
        log_limited(&limit_, level, __VA_ARGS__);                                                  \
    } while (0)
