#include "tools/top/screen.h"

#include "base/bounds.h"
#include "base/json.h"
#include "base/quantity.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

enum {
    MARGIN = 9, /* for the headings, and the spectrum's scale */
    MAX_COLUMNS = 400,
    BAR_CELLS = 10,
    GAUGE_WIDTH = 11 + BAR_CELLS + 8,
    LISTED_OUTPUTS = 4,
    LISTED_EVENTS = 3,
};

static const char *const plain = "", *const bold = "1", *const good = "1;32", *const bad = "1;31",
                         *const trace = "36", *const faint = "2";

struct canvas {
    const struct screen *screen;
    FILE *out; /* NULL in the pass that only counts lines */
    unsigned lines;
};

/* Draws one line, truncated to the screen's width at a UTF-8 character boundary. */
PRINTF_LIKE(4, 5)
static void draw_line(struct canvas *canvas, const char *heading, const char *style,
                      const char *format, ...)
{
    char text[4 * MAX_COLUMNS];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    text_sanitize(text);
    int bytes = 0;
    for (unsigned cells = MARGIN;
         text[bytes] && ((text[bytes] & 0xC0) == 0x80 || ++cells < canvas->screen->width);)
        bytes++;
    if (canvas->out && !canvas->screen->is_terminal)
        fprintf(canvas->out, "%-*s%.*s\n", MARGIN, heading, bytes, text);
    else if (canvas->out && canvas->lines < canvas->screen->height)
        fprintf(canvas->out, "%s\033[2m%-*s\033[0;%sm%.*s\033[0m\033[K", canvas->lines ? "\n" : "",
                MARGIN, heading, *style ? style : "0", bytes, text);
    canvas->lines++;
}

/* Returns the increase per second of `group`.`name` between the last two /status responses. */
static double rate_per_s(const struct screen *screen, const char *group, const char *name)
{
    double change = json_number_at(json_object_get(screen->status, group), name) -
                    json_number_at(json_object_get(screen->previous_status, group), name);
    double seconds = json_number_at(screen->status, "uptime_s") -
                     json_number_at(screen->previous_status, "uptime_s");
    return seconds > 0 && change > 0 ? change / seconds : 0;
}

static void draw_input(struct canvas *canvas)
{
    const struct screen *screen = canvas->screen;
    const json_t *status = screen->status, *counters = json_object_get(status, "counters");
    const char *problem = json_text_at(status, "problem");
    long up_s = lrint(json_number_at(status, "uptime_s"));
    draw_line(canvas, "wirefft", bold, "%s: %s; up %ld:%02ld:%02ld",
              json_text_at(status, "backend"), json_text_at(status, "engine"), up_s / 3600,
              up_s / 60 % 60, up_s % 60);
    draw_line(canvas, "health", *problem ? bad : good, "%s%s", *problem ? "NOT OK: " : "ok",
              problem);
    if (*json_text_at(status, "format"))
        draw_line(canvas, "input", plain, "%s at %s, %s, %s", json_text_at(status, "format"),
                  quantity_label(json_number_at(status, "sample_rate_hz"), "S/s", 9).text,
                  quantity_label(json_number_at(status, "bits_per_s"), "bit/s", 4).text,
                  quantity_label(rate_per_s(screen, "counters", "packets"), "packets/s", 3).text);
    double missing = json_number_at(status, "missing_share");
    draw_line(canvas, "loss", missing > 0 ? bad : plain,
              "%.3g%% of samples now; dropped in all: %s", 100 * missing,
              json_list_drops(json_object_get(counters, "dropped")).text);
}

static void draw_loads(struct canvas *canvas)
{
    const struct screen *screen = canvas->screen;
    double workers = json_number_at(screen->status, "workers");
    const struct {
        const char *name;
        double load;
    } gauges[] = {
        {"capture", rate_per_s(screen, "thread_s", "capture")},
        {"ring fill", json_number_at(screen->status, "ring_fill")},
        {"dispatcher", rate_per_s(screen, "thread_s", "dispatcher")},
        {"upload", rate_per_s(screen, "stage_s", "upload")},
        {"compute", rate_per_s(screen, "stage_s", "compute") / workers},
        {"download", rate_per_s(screen, "stage_s", "download") / workers},
        {"drain", rate_per_s(screen, "thread_s", "drain")},
        {"write", rate_per_s(screen, "stage_s", "write")},
    };
    size_t per_line = MIN(4, MAX(1, screen_columns(screen) / GAUGE_WIDTH / 2 * 2));
    for (size_t first = 0; first < COUNT_OF(gauges); first += per_line) {
        char text[512] = "";
        for (size_t i = first; i < first + per_line; i++) {
            double load = fmin(gauges[i].load, 1);
            text_append(text, sizeof(text), "%-11s", gauges[i].name);
            for (int cell = 0; cell < BAR_CELLS; cell++)
                text_append(text, sizeof(text), "%s",
                            cell + 0.5 < load * BAR_CELLS ? (screen->is_unicode ? "\u2588" : "#")
                                                          : (screen->is_unicode ? "\u00B7" : "."));
            text_append(text, sizeof(text), " %3.0f%%   ", 100 * load);
        }
        draw_line(canvas, first ? "" : "load", plain, "%s", text);
    }
}

static void draw_results(struct canvas *canvas)
{
    const json_t *outputs = json_object_get(canvas->screen->status, "outputs"),
                 *events = json_object_get(canvas->screen->spectrum, "events");
    for (size_t i = 0; i < MIN(json_array_size(outputs), LISTED_OUTPUTS); i++) {
        const json_t *output = json_array_get(outputs, i);
        draw_line(canvas, i ? "" : "output",
                  json_number_at(output, "rows_dropped") > 0 ? bad : plain,
                  "%.0f rows, %.0f dropped: %s", json_number_at(output, "rows"),
                  json_number_at(output, "rows_dropped"), json_text_at(output, "path"));
    }
    for (size_t i = 0; i < MIN(json_array_size(events), LISTED_EVENTS); i++) {
        const json_t *event = json_array_get(events, i);
        const char *time = strchr(json_text_at(event, "start_time"), 'T');
        draw_line(canvas, i ? "" : "events", plain, "%.12s  %s, %s, %.1f dB over the noise",
                  time ? time + 1 : "",
                  quantity_label(json_number_at(event, "centre_hz"), "Hz", 8).text,
                  json_object_get(event, "open")
                      ? "going on"
                      : quantity_label(json_number_at(event, "duration_s"), "s", 3).text,
                  json_number_at(event, "snr_db"));
    }
}

static const char *cell(const struct screen *screen, double fill)
{
    static const char *const eighths[] = {" ",      "\u2581", "\u2582", "\u2583", "\u2584",
                                          "\u2585", "\u2586", "\u2587", "\u2588"};
    if (!screen->is_unicode)
        return fill > 0.66 ? "#" : fill > 0.1 ? "." : " ";
    return eighths[lrint(8 * fmin(fmax(fill, 0), 1))];
}

static void draw_spectrum(struct canvas *canvas, unsigned lines)
{
    const struct screen *screen = canvas->screen;
    const json_t *rows = json_object_get(screen->spectrum, "rows"),
                 *row = json_array_get(rows, json_array_size(rows) - 1);
    const json_t *columns = json_object_get(row, "columns");
    size_t count = json_array_size(columns), width = screen_columns(screen), peak = 0;
    if (!count || !json_is_integer(json_array_get(columns, 0)) ||
        !*json_text_at(screen->status, "format")) {
        draw_line(canvas, "spectrum", faint, "no data");
        return;
    }
    double min_db = INFINITY, max_db = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        double db = json_number_value(json_array_get(columns, i)) / 10;
        peak = db > max_db ? i : peak;
        max_db = fmax(max_db, db);
        min_db = fmin(min_db, db);
    }
    double top = 10 * ceil(max_db / 10),
           step = (top - 10 * floor(fmax(min_db - 3, max_db - 140) / 10)) / (lines - 2);
    draw_line(canvas, "spectrum", plain, "signal %.0f: strongest %.1f dB near %s",
              json_number_at(screen->spectrum, "signal"), max_db,
              quantity_label(json_number_at(row, "low_hz") +
                                 ((double)peak + 0.5) * json_number_at(row, "column_hz"),
                             "Hz", 7)
                  .text);
    for (unsigned at = 0; at + 2 < lines; at++) {
        char scale[16] = "", text[4 * MAX_COLUMNS] = "";
        if (at % 3 == 0)
            text_append(scale, sizeof(scale), "%4.0f dB", top - at * step);
        for (size_t x = 0; x < width; x++)
            text_append(
                text, sizeof(text), "%s",
                cell(screen, (json_number_value(json_array_get(columns, x * count / width)) / 10 -
                              top) / step +
                                 at + 1));
        draw_line(canvas, scale, trace, "%s", text);
    }
    const json_t *band = json_object_get(row, "band_hz");
    struct label low = quantity_label(json_number_value(json_array_get(band, 0)), "Hz", 7);
    draw_line(canvas, "", faint, "%s%*s", low.text, (int)(width - strlen(low.text)),
              quantity_label(json_number_value(json_array_get(band, 1)), "Hz", 7).text);
}

unsigned screen_columns(const struct screen *screen)
{
    return MIN(screen->width - MARGIN - 1, MAX_COLUMNS);
}

static void draw_all(struct canvas *canvas, unsigned spectrum_lines)
{
    draw_input(canvas);
    draw_line(canvas, "", plain, "%s", "");
    if (spectrum_lines)
        draw_spectrum(canvas, spectrum_lines);
    draw_line(canvas, "", plain, "%s", "");
    draw_loads(canvas);
    draw_results(canvas);
    if (canvas->screen->is_terminal)
        draw_line(canvas, "keys", faint, "q quit, s next signal");
}

void screen_draw(const struct screen *screen, FILE *out)
{
    struct canvas dry_run = {screen}, canvas = {screen, out};
    if (!screen->status) {
        draw_line(&canvas, "wirefft", bad, "%s", screen->error.text);
        return;
    }
    draw_all(&dry_run, 0);
    draw_all(&canvas, MAX(screen->height, dry_run.lines + 5) - dry_run.lines);
}
