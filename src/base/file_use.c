#include "base/file_use.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The mark is a lock on a byte that no file reaches, because SMB refuses reads of locked bytes. */
static const struct flock writing_lock = {.l_type = F_WRLCK, .l_start = INT64_MAX - 1, .l_len = 1};

void file_mark_writing(int fd)
{
    fcntl(fd, F_OFD_SETLK, &writing_lock);
}

/* The kernel refuses a read lease while any process has the file open for writing. NFS and SMB also
 * refuse it for reasons of their own, so there the refusal says nothing. */
static bool has_local_writer(int fd)
{
    struct statfs disk;
    if (fstatfs(fd, &disk) < 0 || disk.f_type == NFS_SUPER_MAGIC ||
        disk.f_type == SMB2_SUPER_MAGIC || disk.f_type == CIFS_SUPER_MAGIC)
        return false;
    /* Breaking a lease signals its holder. SIGURG is ignored, whereas SIGIO would end us. */
    fcntl(fd, F_SETSIG, SIGURG);
    return fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}

bool file_is_being_written(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno != ENOENT;
    struct flock lock = writing_lock;
    bool is_written =
        (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) || has_local_writer(fd);
    close(fd);
    return is_written;
}

static struct label descriptor_path(int fd)
{
    struct label path = {""};
    text_append(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

bool file_is_removed(int fd)
{
    /* fstat would make NFS flush the file, to give its times. */
    struct statx info;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_NLINK, &info) < 0)
        return errno == ESTALE;
    /* NFS and FUSE cannot remove an open file, so they hide it until it is closed. */
    char path[PATH_MAX] = "";
    bool is_hidden =
        readlink(descriptor_path(fd).text, path, sizeof(path) - 1) > 0 &&
        (text_starts_with(basename(path), ".nfs") || text_starts_with(basename(path), ".fuse_"));
    return info.stx_nlink == 0 || is_hidden;
}

int file_reopen(int fd)
{
    struct stat info;
    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return -1;
    return open(descriptor_path(fd).text, O_RDONLY | O_CLOEXEC);
}

int file_sync(int fd)
{
    return fsync(fd) < 0 && errno != EINVAL ? -1 : 0;
}

bool file_should_retry(int fd, short events)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    poll(&(struct pollfd){fd, events}, 1, -1);
    return true;
}

unsigned long file_raise_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    bool is_raised =
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
    return is_raised ? limit.rlim_max : limit.rlim_cur;
}
