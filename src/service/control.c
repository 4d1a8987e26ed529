#include "service/control.h"

#include "base/clock.h"
#include "base/file_use.h"
#include "base/memory.h"
#include "service/host_check.h"
#include "service/listener.h"
#include "service/streams.h"

#include <math.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    MAX_CONNECTIONS = 2048,
    IDLE_SECONDS = 10,
    MAX_BODY_BYTES = 128 << 10,
};

static const char plain_text[] = "text/plain; charset=utf-8";

/* A path that ends in a slash is followed by an id. */
static const struct {
    const char *method, *path;
} actions[ACTIONS] = {
    {"POST", "/reload"}, {"POST", "/snapshot"}, {"POST", "/outputs"}, {"DELETE", "/outputs/"}};

struct query {
    struct MHD_Connection *connection;
    const char *name;
};

/* An action, suspended until the main loop has its answer. */
struct request {
    struct request *next;
    struct MHD_Connection *connection;
    enum action action;
    bool is_accepted;
    unsigned status;
    char *text;    /* the argument, and then the answer */
    size_t length; /* of the argument; more than MAX_BODY_BYTES is counted, but not kept */
};

struct client {
    TAILQ_ENTRY(client) link;
    int fd;
    int64_t since_ns; /* when it connected, or its last request was answered */
    bool is_waiting;  /* for the answer to an action, or for rows */
};

struct server {
    TAILQ_HEAD(, client) clients; /* in order of `since_ns` */
    unsigned n_clients, max_clients;
    struct control *control;
    struct MHD_Daemon *daemon;
    bool is_read_only;
    bool checks_host;
};

struct control {
    const struct config *config;
    const struct route *routes;
    void *user;
    int epoll;
    struct server local, tcp;
    const char *socket_path; /* set once the socket file is ours to remove */
    struct request *waiting;
    struct streams streams;
};

static struct client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static enum MHD_Result queue(struct MHD_Connection *connection, unsigned status, const char *type,
                             struct MHD_Response *response, const char *allowed)
{
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "Content-Security-Policy",
                            "default-src 'self'; img-src 'self' data:");
    if (allowed)
        MHD_add_response_header(response, "Allow", allowed);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               const char *body, const char *allowed)
{
    return queue(connection, status, type,
                 MHD_create_response_from_buffer(strlen(body), (void *)body, MHD_RESPMEM_MUST_COPY),
                 allowed);
}

const char *control_query_name(const struct query *query)
{
    return query->name;
}

const char *control_query_text(const struct query *query, const char *name)
{
    const char *text = MHD_lookup_connection_value(query->connection, MHD_GET_ARGUMENT_KIND, name);
    return text ? text : "";
}

double control_query_number(const struct query *query, const char *name)
{
    const char *text = control_query_text(query, name);
    char *end = NULL;
    double value = strtod(text, &end);
    return end != text && isfinite(value) ? value : NAN;
}

uint64_t control_query_count(const struct query *query, const char *name, uint64_t fallback)
{
    double value = control_query_number(query, name);
    return isnan(value) ? fallback : (uint64_t)fmin(fmax(value, 0), 0x1p53);
}

static enum MHD_Result serve_route(struct control *control, struct MHD_Connection *connection,
                                   const struct route *route, const char *name)
{
    struct feed_reader *reader =
        route->open_reader ? route->open_reader(control->user, name) : NULL;
    if (reader) {
        client_of(connection)->is_waiting = true;
        return queue(connection, MHD_HTTP_OK, "application/octet-stream",
                     streams_add(&control->streams, connection, reader), NULL);
    }
    char *body = NULL;
    size_t length;
    FILE *out = open_memstream(&body, &length);
    if (!out)
        return MHD_NO;
    unsigned status = route->serve(control->user, &(struct query){connection, name}, out);
    enum MHD_Result result =
        fclose(out) == 0 ? respond(connection, status, route->content_type, body, NULL) : MHD_NO;
    free(body);
    return result;
}

static void add_text(struct request *request, const char *text, size_t length)
{
    size_t at = request->length;
    request->length += length;
    if (request->length > MAX_BODY_BYTES)
        return;
    request->text = memory_resize(request->text, request->length + 1, 1);
    memcpy(request->text + at, text, length);
    request->text[request->length] = '\0';
}

static enum MHD_Result serve_action(const struct server *server, struct MHD_Connection *connection,
                                    const char *method, const char *path, struct request *request)
{
    const char *wanted = actions[request->action].method;
    char advice[32] = "";
    text_append(advice, sizeof(advice), "use %s\n", wanted);
    if (server->is_read_only)
        return respond(connection, MHD_HTTP_FORBIDDEN, plain_text,
                       "this port is read-only; POST and DELETE through control.socket\n", NULL);
    if (strcmp(method, wanted) != 0)
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, plain_text, advice, wanted);
    if (request->status)
        return respond(connection, request->status,
                       request->action >= ACTION_START && request->status < 300 ? "application/json"
                                                                                : plain_text,
                       request->text, NULL);
    if (request->length > MAX_BODY_BYTES)
        return respond(connection, MHD_HTTP_BAD_REQUEST, plain_text, "the body is over 128 KiB\n",
                       NULL);
    const char *id = path + strlen(actions[request->action].path);
    request->length = *id ? 0 : request->length;
    add_text(request, id, strlen(id));
    request->connection = connection;
    struct request **link = &server->control->waiting;
    while (*link)
        link = &(*link)->next;
    *link = request;
    client_of(connection)->is_waiting = true;
    MHD_suspend_connection(connection);
    return MHD_YES;
}

/* libmicrohttpd calls this once for the headers, once for each piece of a body, and then for the
 * response. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_bytes, void **state)
{
    const struct server *server = user;
    if (!*state || *body_bytes) {
        *state = *state ? *state : memory_new(1, sizeof(struct request));
        if (*body_bytes && !server->is_read_only)
            add_text(*state, body, *body_bytes);
        *body_bytes = 0;
        return MHD_YES;
    }
    /* Browsers always send a Host, so a request without one is from no web page. */
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    if (server->checks_host && host &&
        !host_is_allowed(host, &server->control->config->control.hosts))
        return respond(connection, MHD_HTTP_FORBIDDEN, plain_text,
                       "this port answers to addresses and localhost; list other host names in "
                       "control.hosts\n",
                       NULL);

    struct request *request = *state;
    bool is_get = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    for (request->action = 0; request->action < ACTIONS; request->action++) {
        const char *own = actions[request->action].path;
        if ((text_ends_with(own, "/") ? text_starts_with(path, own) : strcmp(path, own) == 0) &&
            !(is_get && request->action == ACTION_START))
            return serve_action(server, connection, method, path, request);
    }

    char known[256] = "no such route; try";
    for (const struct route *route = server->control->routes; route->path; route++) {
        text_append(known, sizeof(known), " %s%s", route->path, route[1].path ? "," : "\n");
        if (route->path[1] && text_ends_with(route->path, "/")
                ? !text_starts_with(path, route->path)
                : strcmp(path, route->path) != 0)
            continue;
        if (!is_get)
            return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, plain_text, "use GET\n",
                           "GET, HEAD");
        return serve_route(server->control, connection, route, path + strlen(route->path));
    }
    return respond(connection, MHD_HTTP_NOT_FOUND, plain_text, known, NULL);
}

static void on_completion(void *user, struct MHD_Connection *connection, void **state,
                          enum MHD_RequestTerminationCode code)
{
    struct server *server = user;
    struct client *client = client_of(connection);
    struct request *request = *state;
    free(request ? request->text : NULL);
    free(request);
    *state = NULL;
    TAILQ_REMOVE(&server->clients, client, link);
    *client = (struct client){.fd = client->fd, .since_ns = clock_monotonic_ns()};
    TAILQ_INSERT_TAIL(&server->clients, client, link);
}

static void on_connection(void *user, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code)
{
    struct server *server = user;
    struct client *client = *context;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        TAILQ_REMOVE(&server->clients, client, link);
        server->n_clients--;
        free(client);
        return;
    }
    *context = client = memory_new(1, sizeof(*client));
    client->fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    client->since_ns = clock_monotonic_ns();
    TAILQ_INSERT_TAIL(&server->clients, client, link);
    server->n_clients++;
}

/* A client that sends or reads a byte now and then never times out. So at the limit on connections,
 * up to a quarter of them are closed, among those that are over a second old. */
static void evict_slow_clients(const struct server *server)
{
    unsigned left = server->n_clients >= server->max_clients ? server->max_clients / 4 + 1 : 0;
    for (const struct client *client = TAILQ_FIRST(&server->clients);
         client && left && clock_monotonic_ns() - client->since_ns > NS_PER_S;
         client = TAILQ_NEXT(client, link)) {
        if (client->is_waiting)
            continue;
        shutdown(client->fd, SHUT_RDWR);
        left--;
    }
}

/* Clients must not be able to use up the descriptors that the outputs need. */
static unsigned connection_limit(void)
{
    return (unsigned)MIN(file_raise_limit() / 4, MAX_CONNECTIONS);
}

static int start_server(struct control *control, struct server *server, int fd, struct error *err)
{
    if (fd < 0)
        return -1;
    server->control = control;
    server->max_clients = connection_limit();
    TAILQ_INIT(&server->clients);
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, server->max_clients,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_NOTIFY_COMPLETED,
        on_completion, server, MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_END);
    const union MHD_DaemonInfo *info =
        server->daemon ? MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD) : NULL;
    if (!info || epoll_ctl(control->epoll, EPOLL_CTL_ADD, info->epoll_fd,
                           &(struct epoll_event){.events = EPOLLIN}) < 0)
        return error_set(err, "cannot start the HTTP server");
    return 0;
}

int control_open(struct control **out, const struct config *config, const struct route *routes,
                 void *user, struct error *err)
{
    struct control *control = memory_new(1, sizeof(*control));
    *control = (struct control){config_ref(config), routes, user, epoll_create1(EPOLL_CLOEXEC)};
    *out = control;
    const char *socket_path = config->control.socket, *http = config->control.http;
    if (socket_path &&
        start_server(control, &control->local, listener_open_local(socket_path, err), err) < 0)
        return -1;
    control->socket_path = socket_path;
    if (!http)
        return 0;

    struct address address;
    if (address_parse(http, ADDRESS_LOOPBACK, &address, err) < 0)
        return -1;
    control->tcp.is_read_only = true;
    control->tcp.checks_host = address_is_loopback(&address) || config->control.hosts.count;
    return start_server(control, &control->tcp, listener_open_tcp(&address, http, err), err);
}

/* Gives the readers a moment to take their last rows. */
static void end_streams(struct control *control)
{
    int64_t deadline_ns = clock_monotonic_ns() + NS_PER_S;
    control->streams.are_ending = true;
    while (!LIST_EMPTY(&control->streams.list) && clock_monotonic_ns() < deadline_ns) {
        control_serve(control);
        poll(&(struct pollfd){control->epoll, POLLIN}, 1, 10);
    }
}

void control_close(struct control *control)
{
    if (!control)
        return;
    end_streams(control);
    for (enum action action = 0; action < ACTIONS; action++) {
        control_accept(control, action);
        control_answer(control, action, MHD_HTTP_SERVICE_UNAVAILABLE, "the run has ended");
    }
    /* Sending those answers may have let in more requests, and MHD_stop_daemon requires that no
     * connection is suspended. */
    for (struct request *request = control->waiting; request; request = request->next)
        MHD_resume_connection(request->connection);
    if (control->socket_path)
        unlink(control->socket_path);
    if (control->local.daemon)
        MHD_stop_daemon(control->local.daemon);
    if (control->tcp.daemon)
        MHD_stop_daemon(control->tcp.daemon);
    close(control->epoll);
    config_unref(control->config);
    free(control);
}

int control_fd(const struct control *control)
{
    return control->epoll;
}

static void run_server(const struct server *server)
{
    evict_slow_clients(server);
    /* A timeout of 0 means that libmicrohttpd has work left which its descriptor will not signal
     * again. */
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
    for (int round = 0; server->daemon && timeout_ms == 0 && round < 64; round++)
        if (MHD_run(server->daemon) != MHD_YES ||
            MHD_get_timeout(server->daemon, &timeout_ms) != MHD_YES)
            return;
}

void control_serve(struct control *control)
{
    streams_resume(&control->streams);
    run_server(&control->local);
    run_server(&control->tcp);
}

uint64_t control_rows_missed(const struct control *control)
{
    return control->streams.rows_missed;
}

struct request *control_next(struct control *control, enum action action,
                             const struct request *after)
{
    struct request *request = after ? after->next : control->waiting;
    while (request && request->action != action)
        request = request->next;
    return request;
}

const char *control_argument(const struct request *request, size_t *length)
{
    *length = request->length;
    return request->text;
}

void control_reply(struct control *control, struct request *request, unsigned status,
                   const char *text)
{
    struct request **link = &control->waiting;
    while (*link != request)
        link = &(*link)->next;
    *link = request->next;
    request->status = status;
    request->length = 0;
    add_text(request, text, strlen(text));
    add_text(request, "\n", 1);
    MHD_resume_connection(request->connection);
    run_server(&control->local);
}

bool control_accept(struct control *control, enum action action)
{
    for (struct request *request = NULL; (request = control_next(control, action, request));)
        request->is_accepted = true;
    return control_next(control, action, NULL);
}

void control_answer(struct control *control, enum action action, unsigned status, const char *text)
{
    for (struct request *request;
         (request = control_next(control, action, NULL)) && request->is_accepted;)
        control_reply(control, request, status, text);
}
