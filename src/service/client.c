/* HTTP/1.0 needs no client library: the request is three lines, and the body ends with the
 * connection.
 */
#include "service/client.h"

#include "base/address.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An action gets longer, because it may wait for new FFT plans, or for the disk. */
static const struct timeval get_timeout = {.tv_sec = 10}, post_timeout = {.tv_sec = 120};

static int read_reply(FILE *file, const char *socket_path, char **body, struct error *err)
{
    char *reply = NULL;
    size_t capacity = 0;
    bool is_whole = getdelim(&reply, &capacity, '\0', file) > 0 && !ferror(file);
    const char *blank_line = is_whole ? strstr(reply, "\r\n\r\n") : NULL;
    int status = -1;
    if (blank_line && text_starts_with(reply, "HTTP/1.") && blank_line > reply + 8) {
        status = (int)strtol(reply + 8, NULL, 10);
        *body = memory_copy_text(blank_line + 4);
    } else {
        error_describe(err, false, "no answer on %s; is that wirefft stopped, or still starting?",
                       socket_path);
    }
    free(reply);
    return status;
}

static const char http_scheme[] = "http://";

/* Where a request goes. */
struct endpoint {
    struct sockaddr_un local;
    struct address tcp; /* has a length if it is used */
    char host[300];
    const char *prefix; /* of every route, behind a reverse proxy */
};

static int parse_endpoint(const char *text, const char *method, struct endpoint *endpoint,
                          struct error *err)
{
    *endpoint = (struct endpoint){.host = "localhost", .prefix = ""};
    if (!strstr(text, "://"))
        return address_parse_local(text, &endpoint->local, err);
    if (!text_starts_with(text, http_scheme) || strpbrk(text, " \r\n"))
        return error_usage(err, "%s is neither a socket's path nor http://HOST:PORT", text);
    if (strcmp(method, "GET") != 0)
        return error_usage(err, "%s is read-only; this command needs the path of control.socket",
                           text);
    text += strlen(http_scheme);
    endpoint->prefix = text + strcspn(text, "/");
    snprintf(endpoint->host, sizeof(endpoint->host), "%.*s", (int)(endpoint->prefix - text), text);
    if (!strchr(endpoint->host, ':') || text_ends_with(endpoint->host, "]"))
        text_append(endpoint->host, sizeof(endpoint->host), ":80");
    return address_parse(endpoint->host, ADDRESS_LOOPBACK, &endpoint->tcp, err);
}

int client_request(const char *socket_path, const char *method, const char *route,
                   const char *request_body, char **body, struct error *err)
{
    struct endpoint endpoint;
    if (parse_endpoint(socket_path, method, &endpoint, err) < 0)
        return -1;
    const struct sockaddr *address =
        endpoint.tcp.length ? &endpoint.tcp.any : (struct sockaddr *)&endpoint.local;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        return error_set(err, "cannot open a socket: %m");
    const struct timeval *timeout = strcmp(method, "GET") == 0 ? &get_timeout : &post_timeout;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, timeout, sizeof(*timeout));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, timeout, sizeof(*timeout));

    size_t size = strlen(socket_path) + strlen(route) + strlen(request_body) + 128;
    char *request = memory_new(size, 1);
    text_append(request, size, "%s %.*s%s HTTP/1.0\r\nHost: %s\r\nContent-Length: %zu\r\n\r\n%s",
                method, (int)strlen(endpoint.prefix) - text_ends_with(endpoint.prefix, "/"),
                endpoint.prefix, route, *endpoint.host == ':' ? "localhost" : endpoint.host,
                strlen(request_body), request_body);
    int status;
    if (connect(fd, address, endpoint.tcp.length ? endpoint.tcp.length : sizeof(endpoint.local)) <
            0 ||
        send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
        status = error_set(err, "cannot reach wirefft at %s: %m; %s", socket_path,
                           endpoint.tcp.length ? "is it running, with that control.http?"
                           : errno == EACCES
                               ? "use sudo, or join the socket's group"
                               : "is it running, with that control.socket? --socket names another");
    else
        status = read_reply(file, socket_path, body, err);
    free(request);
    fclose(file);
    return status;
}
