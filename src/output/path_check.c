#include "output/path_check.h"

#include "base/clock.h"
#include "output/sigmf_meta.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const char *source_name, const char *path)
{
    struct stat source, file;
    return (strcmp(source_name, "-") == 0 ? fstat(STDIN_FILENO, &source)
                                          : stat(source_name, &source)) == 0 &&
           stat(path, &file) == 0 && source.st_dev == file.st_dev && source.st_ino == file.st_ino;
}

/* A SigMF recording may be named by either of its files, or by what they have in common. */
bool path_is_source(const struct config *config, const char *path)
{
    bool is_found = false;
    for (size_t i = 0; i < config->input.sources.count; i++) {
        const char *name = config->input.sources.items[i];
        char data[PATH_MAX] = "";
        text_append(data, sizeof(data), "%s" SIGMF_SUFFIX, name);
        is_found |= is_same_file(name, path) ||
                    (text_ends_with(path, SIGMF_SUFFIX) &&
                     (is_same_file(name, sigmf_meta_path(path).text) || is_same_file(data, path)));
    }
    return is_found;
}

bool path_may_overwrite(const struct config *config, const struct output_config *output)
{
    return config->force && output->from_command_line;
}

static int check_file(const struct config *config, const struct output_config *output,
                      const char *path, struct error *err)
{
    if (path_is_source(config, path))
        return error_usage(err, "%s is also the input", path);
    return path_may_overwrite(config, output) ? 0 : path_require_free(path, err);
}

/* The signals are not known yet, so a file of any id counts. */
static int check_signal_files(const struct config *config, const struct output_config *output,
                              struct error *err)
{
    char path[PATH_MAX];
    glob_t found = {0};
    int rc = 0;
    pattern_glob(output->path, path);
    glob(path, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && rc == 0; i++) {
        uint64_t id = strtoull(found.gl_pathv[i] + pattern_fixed_length(output->path), NULL, 10);
        rc = pattern_expand(output->path, 0, id, path, err) < 0
                 ? -1
                 : check_file(config, output, path, err);
    }
    globfree(&found);
    return rc;
}

int path_check(const struct config *config, const struct output_config *output, struct error *err)
{
    char folder[PATH_MAX];
    bool has_files = output->role == ROLE_LISTED
                         ? output_kind(output->path)->suffix != NULL
                         : output->role == ROLE_DETECT && config->detect.rows.path;
    if (!has_files)
        return 0;
    pattern_fixed_folder(output->path, folder);
    if (access(folder, W_OK | X_OK) < 0) {
        /* A configured folder may be one that is not mounted yet, so a restart may find it. */
        error_describe(err, output->from_command_line, "cannot write into %s: %m", folder);
        return config_prefix_error(config, &output->path, err);
    }
    if (!output->from_command_line)
        return 0;
    return strstr(output->path, SIGNAL_FIELD) && !strchr(output->path, '%')
               ? check_signal_files(config, output, err)
               : check_file(config, output, output->path, err);
}

/* Whether the deepest part of `path` that exists lies in `folder`, once links are followed. */
static bool lies_within(const char *folder, char *path)
{
    char top[PATH_MAX], real[PATH_MAX];
    if (!realpath(folder, top))
        return true;
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (realpath(path, real))
            return text_starts_with(real, top) && (!top[1] || strchr("/", real[strlen(top)]));
    }
    return true;
}

int path_require_inside(const char *folder, const char *pattern, int64_t time_ns, uint64_t signal,
                        struct error *err)
{
    char path[PATH_MAX];
    const char *name = pattern + strlen(folder) + 1;
    if (pattern_expand(pattern, time_ns, signal, path, err) < 0)
        return -1;
    if (*name == '/' || strstr(path + strlen(folder), "/../") || !lies_within(folder, path))
        return error_usage(err,
                           "%s must be a relative path that stays inside control.output_dir, %s",
                           name, folder);
    return 0;
}

int path_confine(const struct config *config, const char *name, char path[PATH_MAX],
                 struct error *err)
{
    const struct output_ops *ops = output_kind(name);
    const char *folder = ops && ops->suffix ? config->control.output_dir : "";
    if (ops == &output_pipe || ops == &output_feed || strstr(name, "://"))
        return error_usage(err,
                           "%s cannot be started over the socket; use a file, shm: or null:", name);
    if (!folder)
        return error_usage(err, "%s is a file, and none may be started without control.output_dir",
                           name);
    if (snprintf(path, PATH_MAX, "%s%s%s", folder, *folder ? "/" : "", name) >= PATH_MAX)
        return error_usage(err, "the path %.200s is too long", name);
    return *folder ? path_require_inside(folder, path, clock_utc_ns(), 0, err) : 0;
}

int path_require_free(const char *path, struct error *err)
{
    struct stat info;
    if (lstat(path, &info) == 0)
        return error_usage(err, "%s exists; --force overwrites it", path);
    if (sigmf_meta_size(path) >= 0)
        return error_usage(err, "%s exists; --force overwrites it", sigmf_meta_path(path).text);
    if (sidecar_is_foreign(path))
        return error_usage(err, "%s exists and is no sidecar; --force overwrites it",
                           sidecar_path(path).text);
    return 0;
}
