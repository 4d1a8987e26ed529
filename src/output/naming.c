#include "output/naming.h"

#include "output/sidecar.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int naming_expand(const char *pattern, int64_t time_ns, uint64_t signal, char name[PATH_MAX],
                  struct error *err)
{
    if (pattern_expand(pattern, time_ns, signal, name, err) < 0)
        return -1;
    /* The fixed folders must already exist. */
    for (char *slash = name + strnlen(name, pattern_fixed_length(pattern));
         (slash = strchr(slash, '/'));) {
        *slash = '\0';
        mkdir(name, 0777);
        *slash++ = '/';
    }
    return 0;
}

static bool exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

void naming_advance(struct naming *naming, char path[PATH_MAX])
{
    do
        pattern_number(naming->last, naming->next++, path);
    while (exists(path) || naming->is_metadata_taken(path));
}

int naming_create(struct naming *naming, const char *pattern, bool may_overwrite,
                  struct output_file *file, struct error *err)
{
    char name[PATH_MAX];
    const struct row_desc *row_desc = file->row_desc;
    uint64_t signal = row_desc ? row_desc->segment.signals[0].id : 0;
    if ((row_desc && row_desc->output->is_started &&
         path_require_inside(row_desc->config->control.output_dir, pattern, file->first.time_ns,
                             signal, err) < 0) ||
        naming_expand(pattern, file->first.time_ns, signal, name, err) < 0)
        return -1;
    /* With % fields, --force applies only to the first file: a name that recurs later may be that
     * of a file from this run. */
    bool overwrite = may_overwrite && (!*naming->last || !strchr(pattern, '%'));
    if (strcmp(name, naming->last) != 0) {
        memcpy(naming->last, name, sizeof(name));
        naming->next = 0;
    }

    pattern_number(name, naming->next, file->path);
    overwrite = overwrite && !(row_desc && path_is_source(row_desc->config, file->path));
    if (overwrite)
        naming->next++;
    else
        naming_advance(naming, file->path);

    overwrite = overwrite && exists(file->path);
    file->fd = overwrite ? temp_file_overwrite(&naming->temp_file, file->path)
                         : temp_file_create(&naming->temp_file, file->path, 0666);
    if (file->fd < 0) {
        naming->next--;
        return error_set(err, "cannot create %s: %m", file->path);
    }
    if (overwrite)
        sidecar_remove(file->path);
    return 0;
}

int naming_publish(struct naming *naming, struct output_file *file, struct error *err)
{
    while (temp_file_publish(&naming->temp_file, file->path, TEMP_FILE_KEEP) < 0) {
        if (errno != EEXIST)
            return error_set(err, "cannot create %s: %m", file->path);
        naming_advance(naming, file->path);
    }
    return 0;
}

void naming_discard(struct naming *naming, const struct output_file *file)
{
    if (*naming->temp_file.path) {
        temp_file_discard(&naming->temp_file);
        naming->next--;
        return;
    }
    struct stat info;
    if (lstat(file->path, &info) == 0 && S_ISREG(info.st_mode) && unlink(file->path) == 0)
        naming->next--;
    sidecar_remove(file->path);
}
