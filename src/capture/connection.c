#include "capture/connection.h"

#include "base/address.h"
#include "base/clock.h"
#include "base/log.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

static const int64_t retry_ns = 250 * NS_PER_MS, connect_timeout_ns = 5 * NS_PER_S;

static int parse_url(const char *url, struct address *address, struct error *err)
{
    return address_parse(strstr(url, "://") + strlen("://"), ADDRESS_LOOPBACK, address, err);
}

int connection_check_url(const struct source *source, struct error *err)
{
    struct address address;
    return parse_url(source->name, &address, err) < 0 && err->usage
               ? config_prefix_error(source->config, &source->config->input.sources, err)
               : 0;
}

/* A server whose cable is pulled says nothing, and this end sends nothing that could fail. */
static void keep_alive(int fd)
{
    const int options[][3] = {{SOL_SOCKET, SO_KEEPALIVE, 1},
                              {IPPROTO_TCP, TCP_KEEPIDLE, 5},
                              {IPPROTO_TCP, TCP_KEEPINTVL, 1},
                              {IPPROTO_TCP, TCP_KEEPCNT, 5},
                              {IPPROTO_TCP, TCP_NODELAY, 1}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
}

/* While nothing listens on a local port, the kernel may give a client that very port. */
static bool is_connected_to_itself(int fd)
{
    struct address own = {.length = sizeof(own.v6)}, other = own;
    return getsockname(fd, &own.any, &own.length) == 0 &&
           getpeername(fd, &other.any, &other.length) == 0 &&
           memcmp(&own.any, &other.any, own.length) == 0;
}

/* Returns 0, or an errno. */
static int await_connection(int fd, struct block_writer *block_writer)
{
    int64_t until_ns = clock_monotonic_ns() + connect_timeout_ns;
    while (poll(&(struct pollfd){fd, POLLOUT}, 1, 20) <= 0) {
        block_writer_publish_if_due(block_writer);
        if (atomic_load(&block_writer->stop_ns) || clock_monotonic_ns() > until_ns)
            return ETIMEDOUT;
    }
    int cause = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof(cause)});
    return !cause && is_connected_to_itself(fd) ? ECONNREFUSED : cause;
}

int connection_open(struct reader *reader, const char *url, struct block_writer *block_writer,
                    struct error *err)
{
    struct address address;
    *reader = (struct reader){.fd = -1};
    if (parse_url(url, &address, err) < 0)
        return -1;
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    reader_adopt(reader, fd, url);
    reader->block_writer = block_writer;
    if (fd >= 0 && (connect(fd, &address.any, address.length) == 0 || errno == EINPROGRESS))
        errno = await_connection(fd, block_writer);
    if (errno)
        return error_set(err, "cannot connect to %s: %m", url);
    keep_alive(fd);
    return 0;
}

int connection_describe_end(const struct reader *reader, struct error *err)
{
    errno = reader->failure;
    return errno ? error_set(err, "cannot read %s: %m", reader->name)
                 : error_set(err, "%s closed the connection", reader->name);
}

int connection_pause(struct block_writer *block_writer, const struct error *reason)
{
    if (atomic_load(&block_writer->stop_ns))
        return 0;
    log_repeating(LEVEL_WARNING, "%s; trying again", reason->text);
    block_writer->parser.bytes_seen = 0;
    block_writer->has_broken_off = true;
    for (int64_t until_ns = clock_monotonic_ns() + retry_ns;
         clock_monotonic_ns() < until_ns && !atomic_load(&block_writer->stop_ns);)
        block_writer_poll(block_writer, -1);
    return !atomic_load(&block_writer->stop_ns);
}
