#include "slice/join.h"

#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/temp_file.h"
#include "output/json_file.h"
#include "output/path_check.h"
#include "output/sidecar.h"
#include "slice/parts.h"
#include "slice/splice.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Files get their final names only once all are complete. */
struct joined_file {
    struct temp_file temp_file;
    json_t *sidecar;
};

struct joiner {
    const char *output_path;
    bool force;
    const struct parts *parts;
    struct joined_file *files;
    unsigned n_files;
    unsigned n_published; /* how many of them have their final names */
    struct splice splice;
    bool is_open;
};

static int close_file(struct joiner *joiner, struct error *err)
{
    struct splice *splice = &joiner->splice;
    if (!joiner->is_open)
        return 0;
    int rc = splice_finish(splice, basename(splice->file.path), joiner->output_path, err);
    if (close(splice->file.fd) < 0 && rc == 0)
        rc = error_set(err, "cannot write %s: %m", splice->file.path);

    joiner->files[joiner->n_files - 1].sidecar = json_incref(splice->sidecar);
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
    const char *path = file->path;
    struct stat old;
    pattern_number(joiner->output_path, joiner->n_files, file->path);
    if (stat(path, &old) == 0 && is_slice_file(joiner->parts, &old))
        return error_usage(err, "%s is itself a slice", path);
    if (!joiner->force && path_require_free(path, err) < 0)
        return -1;
    joiner->files = memory_resize(joiner->files, joiner->n_files + 1, sizeof(*joiner->files));
    joiner->files[joiner->n_files] = (struct joined_file){.temp_file.is_visible = true};
    file->fd = temp_file_create(&joiner->files[joiner->n_files].temp_file, path, 0666);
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
    struct joined_file *file = &joiner->files[joiner->n_published];
    pattern_number(joiner->output_path, joiner->n_published, path);
    if (!joiner->force && path_require_free(path, err) < 0)
        return -1;
    if (temp_file_publish(&file->temp_file, path,
                          joiner->force ? TEMP_FILE_REPLACE : TEMP_FILE_KEEP) < 0)
        return error_set(err, "cannot write %s: %m", path);
    joiner->n_published++;
    return json_file_write(sidecar_path(path).text, file->sidecar, JSON_FILE_SYNC, err);
}

/* Removes the temporary files. After a failure it also removes the published files, unless --force
 * may have let them replace older ones. */
static void clean_up(const struct joiner *joiner, bool has_failed)
{
    for (unsigned number = 0; number < joiner->n_files; number++) {
        char path[PATH_MAX];
        pattern_number(joiner->output_path, number, path);
        temp_file_discard(&joiner->files[number].temp_file);
        json_decref(joiner->files[number].sidecar);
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
    free(joiner.files);
    parts_free(&parts);
    return rc;
}
