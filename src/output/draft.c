#include "output/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int draft_create(struct draft *draft, const char *path)
{
    int folder_length = (int)(basename(path) - path), fd = -1;
    errno = EEXIST;
    for (unsigned number = (unsigned)gettid(); fd < 0 && errno == EEXIST; number++) {
        snprintf(draft->path, sizeof(draft->path), "%.*s.wirefft-%u.tmp", folder_length, path,
                 number);
        fd = open(draft->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    if (fd < 0)
        *draft->path = '\0';
    return fd;
}

/* Where that is not allowed, the file stays in sight. */
static void hide(struct draft *draft, const char *path)
{
    int placeholder = draft_create(draft, path);
    if (placeholder < 0)
        return;
    close(placeholder);
    if (rename(path, draft->path) < 0)
        draft_discard(draft);
}

int draft_overwrite(struct draft *draft, const char *path)
{
    struct stat info;
    bool is_plain = lstat(path, &info) == 0 && S_ISREG(info.st_mode);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (is_plain ? 0 : O_TRUNC), 0666);
    if (fd < 0 || !is_plain)
        return fd;
    hide(draft, path);
    if (ftruncate(fd, 0) == 0)
        return fd;
    int cause = errno;
    close(fd);
    draft_publish(draft, path);
    *draft->path = '\0';
    errno = cause;
    return -1;
}

/* NFS lacks the first way, and some FUSE file systems the second too. The third shows an empty file
 * for a moment. */
static int move_to_free_name(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EEXIST && link(from, to) == 0) {
        unlink(from);
        return 0;
    }
    int claim = errno == EEXIST ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (claim < 0)
        return -1;
    close(claim);
    if (rename(from, to) == 0)
        return 0;
    int cause = errno;
    unlink(to);
    errno = cause;
    return -1;
}

int draft_publish(struct draft *draft, const char *path)
{
    if (*draft->path && move_to_free_name(draft->path, path) < 0)
        return -1;
    *draft->path = '\0';
    return 0;
}

void draft_discard(struct draft *draft)
{
    if (*draft->path)
        unlink(draft->path);
    *draft->path = '\0';
}
