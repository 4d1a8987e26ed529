#include "slice/join.h"

#include "base/json.h"
#include "base/log.h"
#include "output/naming.h"
#include "output/sidecar.h"
#include "output/temp_file.h"
#include "slice/parts.h"
#include "slice/splice.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct joiner {
    const char *output_path;
    bool force;
    const struct parts *parts;
    unsigned n_files;     /* temporary files created */
    unsigned n_published; /* how many of them have their final names */
    struct splice splice;
    bool is_open;
};

/* Gives a file's final and temporary paths. Files get their final names only once all are complete.
 * The temporary name is not hidden, so that the user notices the large file that a killed join
 * leaves. */
static void file_paths(const struct joiner *joiner, unsigned number, char path[PATH_MAX],
                       char temp_path[PATH_MAX])
{
    naming_number(joiner->output_path, number, path);
    *temp_path = '\0';
    text_append(temp_path, PATH_MAX, "%s.%d.tmp", path, getpid());
}

static int close_file(struct joiner *joiner, struct error *err)
{
    struct splice *splice = &joiner->splice;
    if (!joiner->is_open)
        return 0;
    char path[PATH_MAX];
    naming_number(joiner->output_path, joiner->n_files - 1, path);
    int rc = splice_finish(splice, basename(path), joiner->output_path, err);
    if (close(splice->file.fd) < 0 && rc == 0)
        rc = error_set(err, "cannot write %s: %m", splice->file.path);

    splice_free(splice);
    joiner->is_open = false;
    return rc;
}

static bool is_slice_file(const struct parts *parts, const struct stat *file)
{
    bool is_same = false;
    for (const struct part *part = parts->items; part < parts->items + parts->count; part++) {
        char path[PATH_MAX];
        struct stat info;
        for (size_t i = 0; parts_file_path(part, i, path); i++)
            is_same |= stat(path, &info) == 0 && info.st_dev == file->st_dev &&
                       info.st_ino == file->st_ino;
    }
    return is_same;
}

static int open_file(struct joiner *joiner, struct error *err)
{
    joiner->splice = (struct splice){output_kind(joiner->output_path)};
    struct output_file *file = &joiner->splice.file;
    char path[PATH_MAX];
    struct stat old;
    file_paths(joiner, joiner->n_files, path, file->path);
    if (stat(path, &old) == 0 && is_slice_file(joiner->parts, &old))
        return error_usage(err, "%s is itself a slice", path);
    if (!joiner->force && naming_require_free(path, err) < 0)
        return -1;
    file->fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file->fd < 0)
        return error_usage(err, "cannot create %s: %m", path);
    joiner->n_files++;
    joiner->is_open = true;
    return 0;
}

/* Appends one slice's file. A joined file never spans segments, so a new segment starts a new
 * file. */
static int add_file(struct joiner *joiner, const char *path, struct error *err)
{
    json_t *sidecar = json_load_file(sidecar_path(path).text, 0, NULL);
    if (!sidecar)
        return error_set(err, "%s is missing or damaged; run that slice again",
                         sidecar_path(path).text);
    bool is_same_segment = joiner->is_open && json_number_at(sidecar, "segment") ==
                                                  json_number_at(joiner->splice.sidecar, "segment");
    int rc = !is_same_segment && (close_file(joiner, err) < 0 || open_file(joiner, err) < 0)
                 ? -1
                 : splice_add(&joiner->splice, path, sidecar, err);
    json_decref(sidecar);
    return rc;
}

static int join_parts(struct joiner *joiner, const struct parts *parts, struct error *err)
{
    if (output_kind(joiner->output_path) != output_kind(parts->items->path))
        return error_usage(err, "-o must end in %s, as the slices do",
                           output_kind(parts->items->path)->suffix);
    for (const struct part *part = parts->items; part < parts->items + parts->count; part++) {
        char path[PATH_MAX];
        size_t i = 0;
        for (; parts_file_path(part, i, path); i++)
            if (add_file(joiner, path, err) < 0)
                return -1;
        if (joiner->is_open && i == 0)
            splice_add_counters(&joiner->splice, json_object_get(part->manifest, "counters"));
    }
    return joiner->n_files ? close_file(joiner, err)
                           : error_set(err, "no slice has any row; a run without --slice says why");
}

/* Gives the next file its final name, which another process may have taken since open_file
 * checked. */
static int publish_file(struct joiner *joiner, struct error *err)
{
    char path[PATH_MAX];
    struct temp_file temp_file;
    file_paths(joiner, joiner->n_published, path, temp_file.path);
    struct sidecar_path sidecar = sidecar_path(temp_file.path);
    if (!joiner->force && naming_require_free(path, err) < 0)
        return -1;
    if ((joiner->force ? rename(temp_file.path, path) : temp_file_publish(&temp_file, path)) < 0)
        return error_set(err, "cannot write %s: %m", path);
    joiner->n_published++;
    if (rename(sidecar.text, sidecar_path(path).text) < 0)
        return error_set(err, "cannot write %s: %m", sidecar_path(path).text);
    return 0;
}

/* Removes the temporary files. After a failure it also removes the published files, unless --force
 * may have let them replace older ones. */
static void clean_up(const struct joiner *joiner, bool has_failed)
{
    for (unsigned number = 0; number < joiner->n_files; number++) {
        char path[PATH_MAX], temp_path[PATH_MAX];
        file_paths(joiner, number, path, temp_path);
        unlink(temp_path);
        sidecar_remove(temp_path);
        if (number >= joiner->n_published)
            continue;
        if (has_failed && !joiner->force) {
            unlink(path);
            sidecar_remove(path);
        } else {
            log_info("wrote %s", path);
        }
    }
}

int join_run(const struct text_list *names, const char *output_path, bool force, struct error *err)
{
    struct parts parts;
    struct joiner joiner = {output_path, force, &parts};
    int rc = parts_load(&parts, names, err) < 0 ? -1 : join_parts(&joiner, &parts, err);
    if (joiner.is_open) {
        close(joiner.splice.file.fd);
        splice_free(&joiner.splice);
    }
    while (rc == 0 && joiner.n_published < joiner.n_files)
        rc = publish_file(&joiner, err);
    clean_up(&joiner, rc < 0);
    parts_free(&parts);
    return rc;
}
