#include "output/retention.h"

#include "base/clock.h"
#include "base/file_use.h"
#include "base/log.h"
#include "base/memory.h"
#include "output/pattern.h"
#include "output/sigmf_meta.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct retained_file {
    char *path;
    int64_t bytes; /* including its metadata */
    int64_t written_ns;
};

static int64_t modified_ns(const struct stat *info)
{
    return info->st_mtim.tv_sec * NS_PER_S + info->st_mtim.tv_nsec;
}

void retention_add(struct retention *retention, const char *path)
{
    struct stat data, sidecar = {0};
    if (!retention->has_scanned || lstat(path, &data) < 0 || !S_ISREG(data.st_mode))
        return;
    stat(sidecar_path(path).text, &sidecar);
    int64_t bytes = data.st_size + sidecar.st_size + MAX(sigmf_meta_size(path), 0);
    if (retention->first > retention->count / 2) {
        retention->count -= retention->first;
        memmove(retention->files, retention->files + retention->first,
                retention->count * sizeof(struct retained_file));
        retention->first = 0;
    }
    retention->files = memory_resize(retention->files, next_power_of_two(retention->count + 1),
                                     sizeof(struct retained_file));
    retention->files[retention->count++] =
        (struct retained_file){memory_copy_text(path), bytes, modified_ns(&data)};
    retention->bytes += bytes;
}

/* File times are coarse, so files with equal times are ordered by the number in their names. */
static int compare_age(const void *a, const void *b)
{
    const struct retained_file *left = a, *right = b;
    if (left->written_ns != right->written_ns)
        return left->written_ns < right->written_ns ? -1 : 1;
    size_t lengths[] = {strlen(left->path), strlen(right->path)};
    return lengths[0] == lengths[1]  ? strcmp(left->path, right->path)
           : lengths[0] < lengths[1] ? -1
                                     : 1;
}

static void scan_existing_files(struct retention *retention, const char *output_path,
                                const struct output_file *open)
{
    char pattern[PATH_MAX];
    glob_t found = {0};
    retention->has_scanned = true;
    pattern_glob(output_path, pattern);
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (strcmp(found.gl_pathv[i], open->path) != 0 &&
            retention->sidecar_matches(found.gl_pathv[i], output_path))
            retention_add(retention, found.gl_pathv[i]);
    globfree(&found);
    if (retention->count)
        qsort(retention->files, retention->count, sizeof(struct retained_file), compare_age);
}

/* Deletes a file and its sidecar, and any folders named after a field that are then empty. */
static void delete_file(const struct retention *retention, char *path, const char *output_path)
{
    if (unlink(path) < 0 && errno != ENOENT) {
        log_repeating(LEVEL_WARNING, "cannot delete %s to honour keep: %m", path);
        return;
    }
    unlink(retention->sidecar_path(path).text);
    sigmf_meta_remove(path);
    for (char *slash; (slash = strrchr(path, '/')) &&
                      (size_t)(slash - path) > pattern_fixed_length(output_path);) {
        *slash = '\0';
        if (rmdir(path) < 0)
            return;
    }
}

/* Whether the file is being written, or has been written or replaced since it was listed. */
static bool is_in_use(const struct retained_file *file)
{
    struct stat info;
    return lstat(file->path, &info) == 0 &&
           (modified_ns(&info) != file->written_ns || file_is_being_written(file->path));
}

void retention_prune(struct retention *retention, const char *pattern, struct limit limit,
                     const struct output_file *open, off_t other_bytes)
{
    if (!limit.bytes && limit.seconds == 0) {
        retention_free(retention);
        return;
    }
    if (!retention->has_scanned)
        scan_existing_files(retention, pattern, open);
    int64_t oldest_ns = clock_utc_ns() - (int64_t)(limit.seconds * 1e9L);
    for (size_t left = retention->count - retention->first; left > 0; left--) {
        struct retained_file file = retention->files[retention->first];
        if (limit.bytes ? retention->bytes + open->bytes + other_bytes <= limit.bytes
                        : file.written_ns >= oldest_ns)
            return;
        retention->first++;
        retention->bytes -= file.bytes;
        if (!is_in_use(&file))
            delete_file(retention, file.path, pattern);
        else if (strcmp(file.path, open->path) != 0 &&
                 retention->sidecar_matches(file.path, pattern))
            retention_add(retention, file.path);
        free(file.path);
    }
}

void retention_free(struct retention *retention)
{
    for (size_t i = retention->first; i < retention->count; i++)
        free(retention->files[i].path);
    free(retention->files);
    *retention = (struct retention){retention->sidecar_path, retention->sidecar_matches};
}
