/* HTTP/1.0 needs no client library: the request is two lines, and the body ends with the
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

int client_request(const char *socket_path, const char *method, const char *route,
                   const char *request_body, char **body, struct error *err)
{
    struct sockaddr_un address;
    if (address_parse_local(socket_path, &address, err) < 0)
        return -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        return error_set(err, "cannot open a socket: %m");
    const struct timeval *timeout = strcmp(method, "GET") == 0 ? &get_timeout : &post_timeout;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, timeout, sizeof(*timeout));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, timeout, sizeof(*timeout));

    size_t size = strlen(route) + strlen(request_body) + 128;
    char *request = memory_new(size, 1);
    size_t length =
        (size_t)snprintf(request, size, "%s %s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s", method,
                         route, strlen(request_body), request_body);
    int status;
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        send(fd, request, length, MSG_NOSIGNAL) < 0)
        status = error_set(err, "cannot reach wirefft at %s: %m; %s", socket_path,
                           errno == EACCES
                               ? "use sudo, or join the socket's group"
                               : "is it running, with that control.socket? --socket names another");
    else
        status = read_reply(file, socket_path, body, err);
    free(request);
    fclose(file);
    return status;
}
