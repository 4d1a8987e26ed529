#include "output/temp_file.h"

#include "output/file_use.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int temp_file_create(struct temp_file *temp_file, const char *path)
{
    int folder_length = (int)(basename(path) - path), fd = -1;
    errno = EEXIST;
    for (unsigned number = (unsigned)gettid(); fd < 0 && errno == EEXIST; number++) {
        snprintf(temp_file->path, sizeof(temp_file->path), "%.*s.wirefft-%u.tmp", folder_length,
                 path, number);
        fd = open(temp_file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    if (fd < 0)
        *temp_file->path = '\0';
    else
        file_mark_writing(fd);
    return fd;
}

void temp_file_remove_stale(const char *path_glob)
{
    char pattern[PATH_MAX + 16];
    snprintf(pattern, sizeof(pattern), "%.*s.wirefft-*.tmp", (int)(basename(path_glob) - path_glob),
             path_glob);
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!file_is_being_written(found.gl_pathv[i]))
            unlink(found.gl_pathv[i]);
    globfree(&found);
}

/* Moves the file at `path` to a temporary name. If that is not allowed, the file keeps its name. */
static void hide(struct temp_file *temp_file, const char *path)
{
    int placeholder = temp_file_create(temp_file, path);
    if (placeholder < 0)
        return;
    close(placeholder);
    if (rename(path, temp_file->path) < 0)
        temp_file_discard(temp_file);
}

int temp_file_overwrite(struct temp_file *temp_file, const char *path)
{
    struct stat info;
    bool is_regular = lstat(path, &info) == 0 && S_ISREG(info.st_mode);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (is_regular ? 0 : O_TRUNC), 0666);
    if (fd < 0 || !is_regular)
        return fd;
    file_mark_writing(fd);
    hide(temp_file, path);
    if (ftruncate(fd, 0) == 0)
        return fd;
    int cause = errno;
    close(fd);
    temp_file_publish(temp_file, path);
    *temp_file->path = '\0';
    errno = cause;
    return -1;
}

/* Renames without replacing `to`. NFS lacks RENAME_NOREPLACE, and some FUSE file systems lack
 * link() too. The last resort, an exclusive create and a rename, shows an empty file for a
 * moment. */
static int move_to_free_name(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EEXIST && link(from, to) == 0) {
        unlink(from);
        return 0;
    }
    int placeholder =
        errno == EEXIST ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (placeholder < 0)
        return -1;
    close(placeholder);
    if (rename(from, to) == 0)
        return 0;
    int cause = errno;
    unlink(to);
    errno = cause;
    return -1;
}

int temp_file_publish(struct temp_file *temp_file, const char *path)
{
    if (*temp_file->path && move_to_free_name(temp_file->path, path) < 0)
        return -1;
    *temp_file->path = '\0';
    return 0;
}

void temp_file_discard(struct temp_file *temp_file)
{
    if (*temp_file->path)
        unlink(temp_file->path);
    *temp_file->path = '\0';
}
