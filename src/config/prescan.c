#include "config/prescan.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 16
};

enum token {
    TOKEN_OTHER,
    TOKEN_COMMA,
    TOKEN_STRING,
    TOKEN_NUMBER,
};

struct scan {
    const char *in;
    char *out;
    unsigned line;
    int depth;
    enum token previous;
    char *comma; /* the last comma in the output, blanked if a list ends after it */
};

static void copy_chars(struct scan *scan, size_t length)
{
    for (; length > 0; length--) {
        /* Turn a lone CR into LF. Otherwise, in a file with CR line endings, a comment would extend
         * to the end of the file. */
        bool ends_line = scan->in[0] == '\n' || (scan->in[0] == '\r' && scan->in[1] != '\n');
        scan->line += ends_line;
        *scan->out++ = (char)(ends_line ? '\n' : *scan->in);
        scan->in++;
    }
}

static int scan_string(struct scan *scan, struct error *err)
{
    const char *end = scan->in + 1;
    while (*end && *end != '"' && *end != '\n')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    if (*end != '"')
        return error_usage(err, "this string has no closing quote");
    copy_chars(scan, (size_t)(end + 1 - scan->in));
    return 0;
}

static size_t word_length(const char *text, const char *punctuation)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (text[length] && strchr(punctuation, text[length])))
        length++;
    return length;
}

static void scan_number(struct scan *scan)
{
    size_t length = word_length(scan->in, ".+-"), digits = length;
    while (digits > 1 && scan->in[digits - 1] == 'L')
        digits--;
    *scan->out++ = '"';
    copy_chars(scan, digits);
    *scan->out++ = '"';
    scan->in += length - digits;
}

static int scan_punctuation(struct scan *scan, struct error *err)
{
    char c = *scan->in;
    if (c == '@')
        return error_usage(err, "@include is not supported; put the settings in this file");
    if (c & 0x80)
        return error_usage(err, "a character outside ASCII, such as a curly quote, stands outside "
                                "a string");
    scan->depth += (strchr("{[(", c) != NULL) - (strchr("}])", c) != NULL);
    if (scan->depth > MAX_DEPTH)
        return error_usage(err, "brackets nest deeper than %d", MAX_DEPTH);
    if (scan->previous == TOKEN_COMMA && (c == ']' || c == ')'))
        *scan->comma = ' ';
    if (c == ',')
        scan->comma = scan->out;
    scan->previous = c == ',' ? TOKEN_COMMA : TOKEN_OTHER;
    copy_chars(scan, 1);
    return 0;
}

static int scan_token(struct scan *scan, struct error *err)
{
    const char *at = scan->in;
    bool number = isdigit((unsigned char)*at) || strchr("+-.", *at);
    if (isspace((unsigned char)*at)) {
        copy_chars(scan, 1);
    } else if (text_starts_with(at, "\xC2\xA0")) {
        *scan->out++ = ' ';
        scan->in += 2;
    } else if (*at == '#' || text_starts_with(at, "//")) {
        scan->in += strcspn(at, "\r\n");
    } else if (text_starts_with(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        if (!end)
            return error_usage(err, "this comment is never closed");
        copy_chars(scan, (size_t)(end + 2 - at));
    } else if (number || *at == '"') {
        /* libconfig joins neighbouring strings, which would turn 4 096 into 4096. */
        if (scan->previous == TOKEN_NUMBER || (number && scan->previous == TOKEN_STRING))
            return error_usage(err, "two values with no comma or semicolon between them");
        scan->previous = number ? TOKEN_NUMBER : TOKEN_STRING;
        if (!number)
            return scan_string(scan, err);
        scan_number(scan);
    } else if (isalpha((unsigned char)*at)) {
        scan->previous = TOKEN_OTHER;
        copy_chars(scan, word_length(at, "_-*"));
    } else {
        return scan_punctuation(scan, err);
    }
    return 0;
}

char *prescan(const char *text, size_t length, unsigned *line, struct error *err)
{
    *line = 1;
    if (strlen(text) != length) {
        error_describe(err, true,
                       "this is not UTF-8 text; if it is UTF-16, save it again as UTF-8");
        return NULL;
    }
    char *result = memory_new(3 * length + 2, 1);
    struct scan scan = {.in = text, .out = result, .line = 1};
    if (text_starts_with(text, "\xEF\xBB\xBF"))
        scan.in += 3;
    while (*scan.in) {
        if (scan_token(&scan, err) < 0) {
            *line = scan.line;
            free(result);
            return NULL;
        }
    }
    return result;
}
