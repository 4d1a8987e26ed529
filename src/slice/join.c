#include "slice/join.h"

#include "base/json.h"
#include "base/log.h"
#include "slice/manifest.h"
#include "slice/parts.h"
#include "slice/splice.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

struct joiner {
    const char *output_path;
    bool force;
    unsigned n_files; /* that it has made */
    struct splice splice;
    bool is_open;
};

static int close_file(struct joiner *joiner, struct error *err)
{
    struct splice *splice = &joiner->splice;
    if (!joiner->is_open)
        return 0;
    int rc = splice_finish(splice, joiner->output_path, err);
    if (close(splice->file.fd) < 0 && rc == 0)
        rc = error_set(err, "cannot write %s: %m", splice->file.path);
    if (rc == 0)
        log_info("wrote %s, %" PRIu64 " rows", splice->file.path, splice->file.rows);
    splice_free(splice);
    joiner->is_open = false;
    return rc;
}

static int open_file(struct joiner *joiner, struct error *err)
{
    joiner->splice = (struct splice){output_kind(joiner->output_path)};
    struct output_file *file = &joiner->splice.file;
    naming_number(joiner->output_path, joiner->n_files, file->path);
    if (access(manifest_path(file->path).text, F_OK) == 0)
        return error_usage(err, "%s is itself a slice", file->path);
    file->fd =
        open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC | (joiner->force ? O_TRUNC : O_EXCL), 0666);
    if (file->fd < 0)
        return error_usage(err, "cannot create %s: %m%s", file->path,
                           access(file->path, F_OK) == 0 ? "; --force overwrites it" : "");
    joiner->n_files++;
    joiner->is_open = true;
    return 0;
}

/* A file never spans segments. */
static int add_file(struct joiner *joiner, const char *path, struct error *err)
{
    json_t *sidecar = json_load_file(sidecar_path(path).text, 0, NULL);
    if (!sidecar)
        return error_set(err, "%s is missing or damaged; run that slice again",
                         sidecar_path(path).text);
    bool goes_on = joiner->is_open && json_number_at(sidecar, "segment") ==
                                          json_number_at(joiner->splice.sidecar, "segment");
    int rc = !goes_on && (close_file(joiner, err) < 0 || open_file(joiner, err) < 0)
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
        json_t *files = json_object_get(part->manifest, "files"), *number;
        size_t i;
        json_array_foreach (files, i, number) {
            char path[PATH_MAX];
            naming_number(part->path, (unsigned)json_integer_value(number), path);
            if (add_file(joiner, path, err) < 0)
                return -1;
        }
        if (joiner->is_open && !json_array_size(files))
            splice_count(&joiner->splice, json_object_get(part->manifest, "counters"));
    }
    return joiner->n_files ? close_file(joiner, err)
                           : error_set(err, "no slice has any row; a run without --slice says why");
}

int join_run(const struct text_list *names, const char *output_path, bool force, struct error *err)
{
    struct parts parts;
    struct joiner joiner = {output_path, force};
    int rc = parts_load(&parts, names, err) < 0 ? -1 : join_parts(&joiner, &parts, err);
    if (joiner.is_open) {
        close(joiner.splice.file.fd);
        splice_free(&joiner.splice);
    }
    for (unsigned number = 0; number < joiner.n_files && rc < 0; number++) {
        char path[PATH_MAX];
        naming_number(output_path, number, path);
        unlink(path);
        sidecar_remove(path);
    }
    parts_free(&parts);
    return rc;
}
