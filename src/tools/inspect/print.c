#include "tools/inspect/print.h"

#include "base/json.h"
#include "base/quantity.h"
#include "config/keys.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

enum {
    LISTED_SIGNALS = 16
};

void print_json(json_t *report)
{
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    putchar('\n');
}

#define print_line(prefix, ...) text_print_line(stdout, 0, prefix, __VA_ARGS__)

static const char *guess_suffix(json_t *flow, const char *key)
{
    return json_object_get(json_object_get(flow, "guesses"), key) ? " (a guess)" : "";
}

static void print_signals(json_t *flow, const char *prefix)
{
    json_t *signals = json_object_get(flow, "signals");
    for (size_t i = 0; i < MIN(json_array_size(signals), LISTED_SIGNALS); i++) {
        json_t *signal = json_array_get(signals, i);
        char level[64] = "";
        if (!isnan(json_number_at(signal, "level_dbfs")))
            text_append(level, sizeof(level), ", %.1f dBFS, %.3g%% clipped",
                        json_number_at(signal, "level_dbfs"),
                        100 * json_number_at(signal, "clipped"));
        print_line(prefix, "signal    %.0f: tuned to %s%s", json_number_at(signal, "id"),
                   quantity_label(json_number_at(signal, "frequency_hz"), "Hz", 12).text, level);
    }
    if (json_array_size(signals) > LISTED_SIGNALS)
        print_line(prefix, "signal    and %zu more", json_array_size(signals) - LISTED_SIGNALS);
}

/* Prints a line for each run of header bytes of one kind. */
static void print_header(json_t *header, const char *prefix)
{
    const size_t most = 16;
    for (size_t at = 0, end = 0; at < json_array_size(header); at = end) {
        const char *kind = json_text_at(json_array_get(header, at), "kind");
        char place[32] = "", values[64] = "";
        for (; end < at + most &&
               strcmp(json_text_at(json_array_get(header, end), "kind"), kind) == 0;
             end++)
            if (json_object_get(json_array_get(header, end), "value"))
                text_append(values, sizeof(values), " %02X",
                            (unsigned)json_number_at(json_array_get(header, end), "value"));
        text_append(place, sizeof(place), end - at > 1 ? "bytes %zu-%zu" : "byte %zu", at, end - 1);
        print_line(prefix, "header    %-12s%s%s", place, kind, values);
    }
}

static void print_questions(json_t *flow, const char *prefix)
{
    json_t *question;
    size_t i;
    json_array_foreach (json_object_get(flow, "questions"), i, question)
        print_line(prefix, "%s", json_string_value(question));
}

static void print_flow(json_t *flow, const char *prefix)
{
    json_t *sizes = json_object_get(flow, "packet_bytes"),
           *counter = json_object_get(flow, "counter");
    json_t *counters = json_object_get(flow, "counters");
    char text[512] = "";
    if (sizes)
        text_append(text, sizeof(text), "%.0f of %.0f", json_number_at(flow, "packets"),
                    json_number_at(sizes, "min"));
    if (json_number_at(sizes, "max") > json_number_at(sizes, "min"))
        text_append(text, sizeof(text), " to %.0f", json_number_at(sizes, "max"));
    double rate = json_number_at(flow, "bits_per_s");
    if (sizes)
        print_line(prefix, "packets   %s bytes%s%s", text, isnan(rate) ? "" : ", ",
                   isnan(rate) ? "" : quantity_label(rate, "bit/s", 4).text);
    print_header(json_object_get(flow, "header"), prefix);
    if (*json_text_at(flow, "preset"))
        print_line(prefix, "preset    fits input.preset = \"%s\"; see `wirefft presets %s`",
                   json_text_at(flow, "preset"), json_text_at(flow, "preset"));
    if (counter)
        print_line(prefix, "counter   at byte %.0f, %.0f bytes wide, %s-endian, in steps of %.0f",
                   json_number_at(counter, "offset"), json_number_at(counter, "bytes"),
                   json_text_at(counter, "order"), json_number_at(counter, "step"));
    if (*json_text_at(flow, "format"))
        print_line(prefix, "samples   %s%s at %s%s%s", json_text_at(flow, "format"),
                   guess_suffix(flow, "input.format"),
                   quantity_label(json_number_at(flow, "sample_rate_hz"), "S/s", 12).text,
                   guess_suffix(flow, "input.sample_rate"),
                   json_is_true(json_object_get(flow, "inverted")) ? ", inverted" : "");
    if (*json_text_at(flow, "start_time"))
        print_line(prefix, "start     %s", json_text_at(flow, "start_time"));
    print_signals(flow, prefix);
    if (counters)
        print_line(prefix, "loss      %.3g%% of samples; segments: %.0f; dropped: %s",
                   100 * json_number_at(flow, "loss"), json_number_at(flow, "segments"),
                   json_list_drops(json_object_get(counters, "dropped")).text);
    if (*json_text_at(flow, "counted_with"))
        print_line(prefix, "counted   with %s", json_text_at(flow, "counted_with"));
    if (*json_text_at(flow, "problem"))
        print_line(prefix, "problem   %s", json_text_at(flow, "problem"));
}

void print_text(json_t *report)
{
    json_t *flows = json_object_get(report, "flows"), *unused = json_object_get(report, "unused"),
           *flow;
    if (json_number_at(report, "datagrams") > 0 || !json_array_size(flows))
        print_line("", "%s: %.0f UDP datagrams in %zu flow%s", json_text_at(report, "source"),
                   json_number_at(report, "datagrams"), json_array_size(flows),
                   json_array_size(flows) == 1 ? "" : "s");
    if (strcmp(json_list_drops(unused).text, "none") != 0)
        print_line("", "not used: %s", json_list_drops(unused).text);
    if (json_number_at(unused, "truncated") > 0)
        print_line("", "truncated: %s", drop_causes[DROP_TRUNCATED].advice);
    if (*json_text_at(report, "problem"))
        print_line("", "%s", json_text_at(report, "problem"));
    if (json_is_true(json_object_get(report, "partial")))
        print_line("", "Only the start of the input was studied.");
    size_t i;
    json_array_foreach (flows, i, flow) {
        const char *source = json_text_at(flow, "source");
        print_line(i || json_number_at(report, "datagrams") > 0 ? "\n" : "", "%s%s%s: %s", source,
                   *source ? " -> " : "", json_text_at(flow, "destination"),
                   json_text_at(flow, "protocol"));
        print_flow(flow, "  ");
        const char *key;
        json_t *value;
        json_object_foreach(json_object_get(flow, "guesses"), key, value)
            print_line("  ", "guess     %s = %s", key, json_string_value(value));
        print_questions(flow, "  question  ");
    }
}

static int explain_no_config(json_t *report, struct error *err)
{
    json_t *flow;
    size_t i;
    if (*json_text_at(report, "problem"))
        return error_set(err, "no config: %s", json_text_at(report, "problem"));
    json_array_foreach (json_object_get(report, "flows"), i, flow)
        if (*json_text_at(flow, "problem"))
            return error_set(err, "no config: %s", json_text_at(flow, "problem"));
    if (json_number_at(report, "datagrams") == 0)
        return error_set(err,
                         "no config: no whole UDP datagram came (not used: %s); if the source is "
                         "live, check the sender's address and port, and the firewall",
                         json_list_drops(json_object_get(report, "unused")).text);
    return error_set(err, "no config: no flow has samples behind a known header or a counter; for "
                          "samples with no header, add --protocol raw. Without --config, inspect "
                          "shows how each byte behaves");
}

int print_config(json_t *report, json_t *flow, const struct config *config, struct error *err)
{
    if (!flow)
        return explain_no_config(report, err);
    print_line("# ", "%s: %s", json_text_at(flow, "destination"), json_text_at(flow, "protocol"));
    print_flow(flow, "#   ");
    if (json_object_size(json_object_get(flow, "guesses")))
        print_line(
            "# ",
            "Check each guess against the sender's manual: a wrong one gives a wrong spectrum.");
    print_questions(flow, "# - ");
    json_t *other;
    size_t i;
    json_array_foreach (json_object_get(report, "flows"), i, other)
        if (other != flow && json_object_get(other, "signals"))
            print_line("# ", "Left out: %s, %s.", json_text_at(other, "destination"),
                       json_text_at(other, "protocol"));
    putchar('\n');
    config_print_group(config, "input", json_object_get(flow, "guesses"), stdout);
    return 0;
}
