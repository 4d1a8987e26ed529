#include "base/temp_file.h"

#include "base/file_use.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

int temp_file_create(struct temp_file *temp_file, const char *path, mode_t mode)
{
    int fd = -1;
    errno = EEXIST;
    for (unsigned number = (unsigned)gettid(); fd < 0 && errno == EEXIST; number++) {
        if (temp_file->is_visible)
            snprintf(temp_file->path, PATH_MAX, "%s.%u.tmp", path, number);
        else
            snprintf(temp_file->path, PATH_MAX, "%.*s.wirefft-%u.tmp", folder_length(path), path,
                     number);
        fd = open(temp_file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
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
    snprintf(pattern, sizeof(pattern), "%.*s.wirefft-*.tmp", folder_length(path_glob), path_glob);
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
    int placeholder = temp_file_create(temp_file, path, 0600);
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
    temp_file_publish(temp_file, path, TEMP_FILE_KEEP);
    *temp_file->path = '\0';
    errno = cause;
    return -1;
}

/* No one call renames without replacing on every file system: NFS lacks RENAME_NOREPLACE, and FAT
 * lacks link(). So writers that want one name take turns, under a lock that goes with that name. */
static int move_to_free_name(const char *from, const char *to)
{
    char lock_path[PATH_MAX];
    int folder = folder_length(to);
    snprintf(lock_path, sizeof(lock_path), "%.*s.wirefft-%.200s.tmp", folder, to, to + folder);
    int lock = open(lock_path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (lock < 0)
        return -1;
    flock(lock, LOCK_EX);
    struct stat info;
    int cause = lstat(to, &info) == 0 ? EEXIST : rename(from, to) < 0 ? errno : 0;
    unlink(lock_path);
    close(lock);
    errno = cause;
    return cause ? -1 : 0;
}

int temp_file_publish(struct temp_file *temp_file, const char *path, enum temp_file_policy policy)
{
    if (*temp_file->path &&
        (policy == TEMP_FILE_REPLACE ? rename : move_to_free_name)(temp_file->path, path) < 0)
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
