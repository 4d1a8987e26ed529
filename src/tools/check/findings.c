#include "tools/check/findings.h"

#include <stdarg.h>
#include <stdlib.h>

void findings_add(struct findings *findings, enum severity severity, const char *command,
                  const char *format, ...)
{
    static const char *const words[] = {"ok", "advice", "FAILS"};
    char line[PATH_MAX + 1024];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    text_print_line(findings->out, 8, words[severity], "%s", line);
    if (command && severity != SEVERITY_OK)
        text_print_line(findings->out, 10, "", "%s", command);
    findings->n_failures += severity == SEVERITY_FAILURE;
}

struct command_text findings_quote(const char *before, const char *argument, const char *after)
{
    struct command_text command = {""};
    text_append(command.text, sizeof(command.text), "%s '", before);
    for (const char *c = argument; *c; c++)
        text_append(command.text, sizeof(command.text), "%s%c", *c == '\'' ? "'\\'" : "", *c);
    text_append(command.text, sizeof(command.text), "'%s", after);
    return command;
}

double findings_read_number(const char *folder, const char *name)
{
    char text[PATH_MAX] = "", *end;
    text_append(text, sizeof(text), "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    bool has_line = file && fgets(text, sizeof(text), file);
    if (file)
        fclose(file);
    double value = strtod(text, &end);
    return has_line && end != text ? value : NAN;
}

double findings_input_bits_per_s(const struct config *config)
{
    struct signal_info signals[MAX_SIGNALS];
    struct segment segment = plan_guess_segment(signals, config, 1);
    if (!config->input.format.bits || config->input.sample_rate == 0)
        return NAN;
    return (double)segment.rate_hz * format_sample_bits(segment.format) * segment.n_signals *
           MAX(segment.channels.count, 1);
}
