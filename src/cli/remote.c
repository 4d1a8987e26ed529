/* The commands that talk to a running wirefft over its control socket: status, top, metrics, reload
 * and snapshot. */
#include "base/log.h"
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
static int send_request(const struct arguments *arguments, const char *method, const char *route,
                        char **body, struct error *err)
{
    if (arguments->operands.count)
        return error_usage(err, "unexpected %s; a socket is named with --socket",
                           arguments->operands.items[0]);
    int status = client_request(socket_path(arguments), method, route, body, err);
    if (status < 0 || status == 200)
        return status < 0 ? -1 : 0;
    error_describe(err, status == 400, "%.*s", (int)strcspn(*body, "\n"), *body);
    free(*body);
    return -1;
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

// clang-format off
#define SOCKET_FLAG {"socket", 0, "PATH", "its control.socket (default " DEFAULT_SOCKET ")"}
// clang-format on

static const struct flag socket_flags[] = {SOCKET_FLAG, {0}};
static const struct flag status_flags[] = {
    SOCKET_FLAG, {"json", 0, NULL, "print everything, as JSON"}, {0}};

static const struct flag top_flags[] = {
    SOCKET_FLAG, {"once", 0, NULL, "print one screen, as it does when not on a terminal"}, {0}};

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
