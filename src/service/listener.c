#include "service/listener.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static int clear_stale(const struct sockaddr_un *address, struct error *err)
{
    const char *path = address->sun_path;
    struct stat info;
    if (lstat(path, &info) < 0)
        return 0;
    if (!S_ISSOCK(info.st_mode))
        return error_set(err, "control.socket: %s exists and is not a socket", path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_stale = connect(probe, (const struct sockaddr *)address, sizeof(*address)) < 0 &&
                    errno == ECONNREFUSED;
    close(probe);
    if (!is_stale)
        return error_set(err, "control.socket: %s is in use by another process", path);
    unlink(path);
    return 0;
}

static int fail_listen(int fd, const char *key, const char *name, struct error *err)
{
    error_describe(err, false, "%s: cannot listen on %s: %m", key, name);
    if (fd >= 0)
        close(fd);
    return -1;
}

int listener_open_local(const char *path, struct error *err)
{
    struct sockaddr_un address;
    if (address_parse_local(path, &address, err) < 0 || clear_stale(&address, err) < 0)
        return -1;
    /* No client can connect before listen(), so the late chmod leaves no window. */
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        chmod(path, 0660) < 0 || listen(fd, SOMAXCONN) < 0)
        return fail_listen(fd, "control.socket", path, err);
    return fd;
}

int listener_open_tcp(const struct address *address, const char *name, struct error *err)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        bind(fd, &address->any, address->length) < 0 || listen(fd, SOMAXCONN) < 0)
        return fail_listen(fd, "control.http", name, err);
    return fd;
}
