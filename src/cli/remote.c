/* The commands that talk to a running wirefft over its control socket: status, top, metrics,
 * reload, snapshot, start and stop. */
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/status_text.h"
#include "service/client.h"
#include "tools/top/top.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_SOCKET "/run/wirefft/wirefft.sock"

static const char *socket_path(const struct arguments *arguments)
{
    const char *path = arguments_value(arguments, "socket");
    return path ? path : DEFAULT_SOCKET;
}

/* Sends an HTTP request to the control socket. On success, the caller must free `*body`. */
static int exchange(const struct arguments *arguments, const char *method, const char *route,
                    const char *request_body, char **body, struct error *err)
{
    int status = client_request(socket_path(arguments), method, route, request_body, body, err);
    if (status < 300)
        return status < 0 ? -1 : 0;
    error_describe(err, status == 400, "%.*s", (int)strcspn(*body, "\n"), *body);
    free(*body);
    return -1;
}

/* The same for a command that has no operand, and a request that has no body. */
static int send_request(const struct arguments *arguments, const char *method, const char *route,
                        char **body, struct error *err)
{
    if (arguments->operands.count)
        return error_usage(err, "unexpected %s; a socket is named with --socket",
                           arguments->operands.items[0]);
    return exchange(arguments, method, route, "", body, err);
}

static int run_status(struct arguments *arguments, struct error *err)
{
    char *body;
    if (send_request(arguments, "GET", "/status", &body, err) < 0)
        return -1;
    int rc = 0;
    if (arguments_value(arguments, "json"))
        fputs(body, stdout);
    else
        rc = status_text_print(body, stdout, err);
    free(body);
    return rc;
}

static int print_response(const struct arguments *arguments, const char *method, const char *route,
                          struct error *err)
{
    char *body;
    if (send_request(arguments, method, route, &body, err) < 0)
        return -1;
    fputs(body, stdout);
    free(body);
    return 0;
}

static int run_metrics(struct arguments *arguments, struct error *err)
{
    return print_response(arguments, "GET", "/metrics", err);
}

static int run_top(struct arguments *arguments, struct error *err)
{
    char *body;
    if (send_request(arguments, "GET", "/status", &body, err) < 0)
        return -1;
    free(body);
    return top_run(socket_path(arguments), arguments_value(arguments, "once"), err);
}

static int run_reload(struct arguments *arguments, struct error *err)
{
    char *body;
    if (send_request(arguments, "POST", "/reload", &body, err) < 0)
        return -1;
    log_info("%.*s", (int)strcspn(body, "\n"), body);
    free(body);
    return 0;
}

static int run_snapshot(struct arguments *arguments, struct error *err)
{
    return print_response(arguments, "POST", "/snapshot", err);
}

/* Sends a request about one output, and prints its entry. Fails if the output has. */
static int print_output(const struct arguments *arguments, const char *method, const char *route,
                        const char *request_body, struct error *err)
{
    char *body;
    if (exchange(arguments, method, route, request_body, &body, err) < 0)
        return -1;
    json_t *entry = json_loads(body, 0, NULL);
    const char *state = json_text_at(entry, "state");
    printf("output %.0f, %s: %s, %.0f rows\n", json_number_at(entry, "id"),
           json_text_at(entry, *json_text_at(entry, "file") ? "file" : "path"), state,
           json_number_at(entry, "rows"));
    int rc =
        strcmp(state, "failed") == 0 ? error_set(err, "%s", json_text_at(entry, "problem")) : 0;
    json_decref(entry);
    free(body);
    return rc;
}

static int run_start(struct arguments *arguments, struct error *err)
{
    if (arguments->operands.count != 1)
        return error_usage(err, "start takes one path, such as scan.fil");
    json_t *keys = json_pack("{ss}", "path", arguments->operands.items[0]);
    int rc = keys ? 0 : error_usage(err, "the path is not UTF-8");
    const struct text_list *settings = &arguments->request.settings;
    for (size_t i = 0; i < settings->count && rc == 0; i++) {
        char *key = settings->items[i], *value = strchr(key, '=');
        if (value)
            *value++ = '\0';
        if (!value || json_object_set_new(keys, text_trim(key), json_string(text_trim(value))) < 0)
            rc = error_usage(err, "-s %s: expected KEY=VALUE, in UTF-8", key);
    }
    char *text = rc == 0 ? json_dumps(keys, 0) : NULL;
    rc = text ? print_output(arguments, "POST", "/outputs", text, err) : -1;
    free(text);
    json_decref(keys);
    return rc;
}

static int run_stop(struct arguments *arguments, struct error *err)
{
    char *body, route[48] = "";
    if (arguments->operands.count != 1)
        return error_usage(err, "stop takes one path, as it was given to start");
    if (exchange(arguments, "GET", "/outputs", "", &body, err) < 0)
        return -1;
    json_t *list = json_loads(body, 0, NULL), *entry;
    size_t i;
    /* Of those with this path it takes the newest, but one that has not ended before any that has.
     */
    bool has_ended = true;
    json_array_foreach (list, i, entry) {
        const char *state = json_text_at(entry, "state");
        bool is_over = strcmp(state, "done") == 0 || strcmp(state, "failed") == 0;
        if (strcmp(json_text_at(entry, "path"), arguments->operands.items[0]) != 0 ||
            (is_over && !has_ended))
            continue;
        snprintf(route, sizeof(route), "/outputs/%.0f", json_number_at(entry, "id"));
        has_ended = is_over;
    }
    json_decref(list);
    free(body);
    return *route ? print_output(arguments, "DELETE", route, "", err)
                  : error_usage(err, "no output has the path %s; `wirefft status` lists them",
                                arguments->operands.items[0]);
}

// clang-format off
#define SOCKET_FLAG {"socket", 0, "PATH", "its control.socket (default " DEFAULT_SOCKET "), or to read only, http://HOST:PORT"}
// clang-format on

static const struct flag socket_flags[] = {SOCKET_FLAG, {0}};
static const struct flag status_flags[] = {
    SOCKET_FLAG, {"json", 0, NULL, "print everything, as JSON"}, {0}};

static const struct flag top_flags[] = {
    SOCKET_FLAG, {"once", 0, NULL, "print one screen, as it does when not on a terminal"}, {0}};

static const struct flag start_flags[] = {
    {"at", 0, "TIME", "UTC of its first frame, in the rows' own time (default: at once)", "start"},
    {"for", 0, "TIME", "how long it runs (default: until `wirefft stop`)", "duration"},
    {"products", 0, "A,B", "what its rows hold, such as power,max or complex", "products"},
    {"average", 0, "N", "frames in a row", "average"},
    {"integration", 0, "TIME", "time in a row, in place of --average", "integration"},
    TUNE_FLAGS("tune.frequency", "tune.decimate", "tune.bandwidth"),
    {"fft", 0, "SIZE", "length of its FFT", "fft.size"},
    {"set", 's', "KEY=VALUE", "set any key of an output, such as source_name=B0329+54"},
    SOCKET_FLAG,
    {0},
};

const struct command command_start = {"start", "PATH [--at TIME] [--for TIME] [OPTION]...",
                                      "Have it start a further output, while the others run on",
                                      start_flags, run_start};
const struct command command_stop = {"stop", "PATH [--socket PATH]",
                                     "Have it end an output, and wait until the file is closed",
                                     socket_flags, run_stop};
const struct command command_status = {"status", "[--socket PATH] [--json]",
                                       "Show how a running wirefft is doing", status_flags,
                                       run_status};
const struct command command_metrics = {"metrics", "[--socket PATH]",
                                        "Print its metrics, as Prometheus text", socket_flags,
                                        run_metrics};
const struct command command_reload = {"reload", "[--socket PATH]", "Have it read its config again",
                                       socket_flags, run_reload};
const struct command command_snapshot = {
    "snapshot", "[--socket PATH]",
    "Have it save the samples around this moment, and print the file's name", socket_flags,
    run_snapshot};
const struct command command_top = {"top", "[--socket PATH] [--once]",
                                    "Watch its spectrum and the load of each stage", top_flags,
                                    run_top};
