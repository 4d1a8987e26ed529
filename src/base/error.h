/* error.h: a failure's description. The failing layer sets it, callers add context, main logs it.
 */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

struct error {
    char text[1024];
    bool usage; /* the command line or config is at fault: exit status 2 */
};

void error_describe(struct error *err, bool usage, const char *format, ...) PRINTF_LIKE(3, 4);
/* Puts "CONTEXT: " before the text. */
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Both macros evaluate to -1, which every function that takes a struct error returns on failure. */
#define error_set(err, ...) (error_describe(err, false, __VA_ARGS__), -1)
#define error_usage(err, ...) (error_describe(err, true, __VA_ARGS__), -1)
