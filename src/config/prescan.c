#include "config/prescan.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* libconfig compares each name with all before it in its group. */
    MAX_NAMES = 4096
};

struct scan {
    const char *in;
    char *out;
    char *previous; /* in the output: the last token that is no blank or comment */
    bool follows_number;
    unsigned names;
};

/* Returns the length of the token, or 0 if it is a string or comment that is never closed. */
static size_t token_length(const char *at)
{
    if (text_starts_with(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? (size_t)(end + 2 - at) : 0;
    }
    if (*at == '"') {
        const char *end = at + 1;
        while (*end && *end != '"' && *end != '\n')
            end += end[0] == '\\' && end[1] ? 2 : 1;
        return *end == '"' ? (size_t)(end + 1 - at) : 0;
    }
    size_t length = strspn(at, isalpha((unsigned char)*at) ? LETTERS_AND_DIGITS "_-*"
                                                           : LETTERS_AND_DIGITS ".+-");
    return length ? length : 1;
}

static int scan_token(struct scan *scan, struct error *err)
{
    const char *at = scan->in;
    if (*at == '#' || text_starts_with(at, "//")) {
        scan->in += strcspn(at, "\r\n");
        return 0;
    }
    size_t length = token_length(at);
    bool is_number = strchr("0123456789.+-", *at);
    if (!length)
        return error_usage(err, *at == '"' ? "this string has no closing quote"
                                           : "this comment is never closed");
    if (*at == '@')
        return error_usage(err, "@include is not supported; put the settings in this file");
    if (isalpha((unsigned char)*at) && ++scan->names > MAX_NAMES)
        return error_usage(err, "more than %d settings, too many for a config", MAX_NAMES);
    /* libconfig joins neighbouring strings, which would turn 4 096 into 4096. */
    if (is_number ? *scan->previous == '"' : *at == '"' && scan->follows_number)
        return error_usage(err, "two values with no comma or semicolon between them");
    if (*scan->previous == ',' && strchr("])", *at))
        *scan->previous = ' ';
    if (!isspace((unsigned char)*at) && *at != '/') {
        scan->previous = scan->out;
        scan->follows_number = is_number;
    }
    scan->in += length;
    while (is_number && at[length - 1] == 'L')
        length--;
    scan->out += sprintf(scan->out, is_number ? "\"%.*s\"" : "%.*s", (int)length, at);
    return 0;
}

char *prescan(const char *text, size_t length, unsigned *line, struct error *err)
{
    char *result = memory_new(3 * length + 2, 1);
    struct scan scan = {text + (text_starts_with(text, "\uFEFF") ? 3 : 0), result, result};
    int rc = strlen(text) < length
                 ? error_usage(err, "this is not text in UTF-8; if it is UTF-16, save it again")
                 : 0;
    while (*scan.in && rc == 0)
        rc = scan_token(&scan, err);
    if (rc == 0)
        return result;
    for (*line = 1; text < scan.in; text++)
        *line += *text == '\n';
    free(result);
    return NULL;
}
