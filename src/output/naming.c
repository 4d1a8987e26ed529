#include "output/naming.h"

#include "base/clock.h"
#include "output/sigmf_meta.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

size_t naming_fixed_length(const char *pattern)
{
    const char *signal = strstr(pattern, SIGNAL_FIELD);
    return MIN(strcspn(pattern, "%"), signal ? (size_t)(signal - pattern) : SIZE_MAX);
}

void naming_fixed_folder(const char *pattern, char folder[PATH_MAX])
{
    const char *slash = memrchr(pattern, '/', naming_fixed_length(pattern));
    if (slash)
        snprintf(folder, PATH_MAX, "%.*s", (int)MAX(slash - pattern, 1), pattern);
    else
        snprintf(folder, PATH_MAX, ".");
}

bool naming_has_fields(const char *pattern)
{
    const char *at = strchr(pattern, '%');
    while (at && at[1] == '%')
        at = strchr(at + 2, '%');
    return at;
}

void naming_glob(const char *pattern, char glob[PATH_MAX])
{
    const char *suffix = strrchr(pattern, '.');
    *glob = '\0';
    for (const char *at = pattern; *at; at++) {
        if (at == suffix)
            text_append(glob, PATH_MAX, "*");
        if (text_starts_with(at, SIGNAL_FIELD)) {
            text_append(glob, PATH_MAX, "[0-9]*");
            at += strlen(SIGNAL_FIELD) - 1;
            continue;
        }
        if (*at != '%') {
            text_append(glob, PATH_MAX, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
            continue;
        }
        text_append(glob, PATH_MAX, "*");
        at += strspn(at + 1, "_-0^#EO");
        at += at + 1 < suffix;
    }
}

static bool is_same_file(const char *source_name, const char *path)
{
    struct stat source, file;
    return (strcmp(source_name, "-") == 0 ? fstat(STDIN_FILENO, &source)
                                          : stat(source_name, &source)) == 0 &&
           stat(path, &file) == 0 && source.st_dev == file.st_dev && source.st_ino == file.st_ino;
}

/* A SigMF recording may be named by either of its files, or by what they have in common. */
static bool is_source(const struct config *config, const char *path)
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

bool naming_may_overwrite(const struct config *config, const struct output_config *output)
{
    return config->force && output->from_command_line;
}

static int expand(const char *pattern, int64_t time_ns, uint64_t signal, char name[PATH_MAX],
                  struct error *err)
{
    char dated[PATH_MAX];
    struct tm fields;
    time_t seconds = clock_timespec(time_ns).tv_sec;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    size_t length = strftime(dated, sizeof(dated), pattern, gmtime_r(&seconds, &fields));
#pragma GCC diagnostic pop
    const char *rest = length ? dated : "";
    *name = '\0';
    for (const char *field; (field = strstr(rest, SIGNAL_FIELD));
         rest = field + strlen(SIGNAL_FIELD))
        text_append(name, PATH_MAX, "%.*s%ju", (int)(field - rest), rest, (uintmax_t)signal);
    text_append(name, PATH_MAX, "%s", rest);
    return length && strlen(name) < PATH_MAX - 32
               ? 0
               : error_set(err, "the path %.200s is too long", pattern);
}

static int check_file(const struct config *config, const struct output_config *output,
                      const char *path, struct error *err)
{
    if (is_source(config, path))
        return error_usage(err, "%s is also the input", path);
    return naming_may_overwrite(config, output) ? 0 : naming_require_free(path, err);
}

/* The signals are not known yet, so a file of any id counts. */
static int check_signal_files(const struct config *config, const struct output_config *output,
                              struct error *err)
{
    char path[PATH_MAX];
    glob_t found = {0};
    int rc = 0;
    naming_glob(output->path, path);
    glob(path, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && rc == 0; i++) {
        uint64_t id = strtoull(found.gl_pathv[i] + naming_fixed_length(output->path), NULL, 10);
        rc =
            expand(output->path, 0, id, path, err) < 0 ? -1 : check_file(config, output, path, err);
    }
    globfree(&found);
    return rc;
}

int naming_check(const struct config *config, const struct output_config *output, struct error *err)
{
    char folder[PATH_MAX];
    bool has_files = output->role == ROLE_LISTED
                         ? output_kind(output->path)->suffix != NULL
                         : output->role == ROLE_DETECT && config->detect.rows.path;
    if (!has_files)
        return 0;
    naming_fixed_folder(output->path, folder);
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

/* Fails if `pattern`, which begins with `folder`, leads out of it for this time and signal. */
static int require_inside(const char *folder, const char *pattern, int64_t time_ns, uint64_t signal,
                          struct error *err)
{
    char path[PATH_MAX];
    const char *name = pattern + strlen(folder) + 1;
    if (expand(pattern, time_ns, signal, path, err) < 0)
        return -1;
    if (*name == '/' || strstr(path + strlen(folder), "/../") || !lies_within(folder, path))
        return error_usage(err,
                           "%s must be a relative path that stays inside control.output_dir, %s",
                           name, folder);
    return 0;
}

int naming_confine(const struct config *config, const char *name, char path[PATH_MAX],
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
    return *folder ? require_inside(folder, path, clock_utc_ns(), 0, err) : 0;
}

int naming_require_free(const char *path, struct error *err)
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

int naming_expand(const char *pattern, int64_t time_ns, uint64_t signal, char name[PATH_MAX],
                  struct error *err)
{
    if (expand(pattern, time_ns, signal, name, err) < 0)
        return -1;
    /* The fixed folders must already exist. */
    for (char *slash = name + strnlen(name, naming_fixed_length(pattern));
         (slash = strchr(slash, '/'));) {
        *slash = '\0';
        mkdir(name, 0777);
        *slash++ = '/';
    }
    return 0;
}

void naming_number(const char *name, unsigned number, char path[PATH_MAX])
{
    const char *suffix = strrchr(name, '.');
    snprintf(path, PATH_MAX, "%.*s", (int)(suffix - name), name);
    if (number)
        text_append(path, PATH_MAX, ".%u", number);
    text_append(path, PATH_MAX, "%s", suffix);
}

static bool exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

void naming_advance(struct naming *naming, char path[PATH_MAX])
{
    do
        naming_number(naming->last, naming->next++, path);
    while (exists(path) || naming->is_metadata_taken(path));
}

int naming_create(struct naming *naming, const char *pattern, bool may_overwrite,
                  struct output_file *file, struct error *err)
{
    char name[PATH_MAX];
    const struct row_desc *row_desc = file->row_desc;
    uint64_t signal = row_desc ? row_desc->segment.signals[0].id : 0;
    if ((row_desc && row_desc->output->is_started &&
         require_inside(row_desc->config->control.output_dir, pattern, file->first.time_ns, signal,
                        err) < 0) ||
        naming_expand(pattern, file->first.time_ns, signal, name, err) < 0)
        return -1;
    /* With % fields, --force applies only to the first file: a name that recurs later may be that
     * of a file from this run. */
    bool overwrite = may_overwrite && (!*naming->last || !strchr(pattern, '%'));
    if (strcmp(name, naming->last) != 0) {
        memcpy(naming->last, name, sizeof(name));
        naming->next = 0;
    }

    if (overwrite)
        naming_number(name, naming->next++, file->path);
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
