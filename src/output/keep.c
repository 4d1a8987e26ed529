#include "output/keep.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "output/naming.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct kept {
    char *path;
    int64_t bytes; /* with its sidecar */
    int64_t written_ns;
};

void keeper_add(struct keeper *keeper, const char *path)
{
    struct stat data, sidecar = {0};
    if (!keeper->has_looked || lstat(path, &data) < 0 || !S_ISREG(data.st_mode))
        return;
    stat(keeper->sidecar_path(path).text, &sidecar);
    if (keeper->first > keeper->count / 2) {
        keeper->count -= keeper->first;
        memmove(keeper->files, keeper->files + keeper->first, keeper->count * sizeof(struct kept));
        keeper->first = 0;
    }
    keeper->files =
        memory_resize(keeper->files, next_power_of_two(keeper->count + 1), sizeof(struct kept));
    keeper->files[keeper->count++] =
        (struct kept){memory_copy_text(path), data.st_size + sidecar.st_size,
                      data.st_mtim.tv_sec * NS_PER_S + data.st_mtim.tv_nsec};
    keeper->bytes += data.st_size + sidecar.st_size;
}

/* File times are coarse, so files of one instant go by their numbers. */
static int compare_age(const void *a, const void *b)
{
    const struct kept *left = a, *right = b;
    if (left->written_ns != right->written_ns)
        return left->written_ns < right->written_ns ? -1 : 1;
    size_t lengths[] = {strlen(left->path), strlen(right->path)};
    return lengths[0] == lengths[1]  ? strcmp(left->path, right->path)
           : lengths[0] < lengths[1] ? -1
                                     : 1;
}

static void look_for_files(struct keeper *keeper, const char *output_path,
                           const struct output_file *open)
{
    char pattern[PATH_MAX];
    glob_t found = {0};
    keeper->has_looked = true;
    naming_glob(output_path, pattern);
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (strcmp(found.gl_pathv[i], open->path) != 0 &&
            keeper->sidecar_claims(found.gl_pathv[i], output_path))
            keeper_add(keeper, found.gl_pathv[i]);
    globfree(&found);
    if (keeper->count)
        qsort(keeper->files, keeper->count, sizeof(struct kept), compare_age);
}

/* Folders that were named after the time go with their last file. */
static void delete_file(const struct keeper *keeper, char *path, const char *output_path)
{
    if (unlink(path) < 0 && errno != ENOENT) {
        log_repeating(LEVEL_WARNING, "cannot delete %s to honour keep: %m", path);
        return;
    }
    unlink(keeper->sidecar_path(path).text);
    for (char *slash;
         (slash = strrchr(path, '/')) && (size_t)(slash - path) > strcspn(output_path, "%");) {
        *slash = '\0';
        if (rmdir(path) < 0)
            return;
    }
}

void keeper_prune(struct keeper *keeper, const char *pattern, struct limit limit,
                  const struct output_file *open)
{
    if (!limit.bytes && limit.seconds == 0) {
        keeper_free(keeper);
        return;
    }
    if (!keeper->has_looked)
        look_for_files(keeper, pattern, open);
    int64_t oldest_ns = clock_utc_ns() - (int64_t)(limit.seconds * 1e9L);
    for (; keeper->first < keeper->count; keeper->first++) {
        struct kept *file = &keeper->files[keeper->first];
        if (limit.bytes ? keeper->bytes + open->bytes <= limit.bytes
                        : file->written_ns >= oldest_ns)
            return;
        delete_file(keeper, file->path, pattern);
        keeper->bytes -= file->bytes;
        free(file->path);
    }
}

void keeper_free(struct keeper *keeper)
{
    for (size_t i = keeper->first; i < keeper->count; i++)
        free(keeper->files[i].path);
    free(keeper->files);
    *keeper = (struct keeper){keeper->sidecar_path, keeper->sidecar_claims};
}
