#include "output/json_file.h"

#include "base/file_use.h"
#include "base/json.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int discard(struct json_file *file, const char *path, struct error *err)
{
    int cause = errno;
    error_describe(err, false, "cannot write %s: %m", path);
    if (file->fd >= 0)
        close(file->fd);
    temp_file_discard(&file->temp_file);
    errno = cause;
    return -1;
}

int json_file_begin(struct json_file *file, const char *path, const json_t *json, struct error *err)
{
    char *text = json_dumps(json, JSON_INDENT(2));
    *file = (struct json_file){0};
    file->fd = temp_file_create(&file->temp_file, path, 0666);
    bool is_written = text && file->fd >= 0 && dprintf(file->fd, "%s\n", text) >= 0;
    free(text);
    return is_written ? 0 : discard(file, path, err);
}

int json_file_commit(struct json_file *file, const char *path, unsigned flags, struct error *err)
{
    if (flags & JSON_FILE_SYNC && file_sync(file->fd) < 0)
        return discard(file, path, err);
    int rc = close(file->fd);
    file->fd = -1;
    if (rc == 0)
        rc = temp_file_publish(&file->temp_file, path,
                               flags & JSON_FILE_EXCLUSIVE ? TEMP_FILE_KEEP : TEMP_FILE_REPLACE);
    return rc < 0 ? discard(file, path, err) : 0;
}

int json_file_write(const char *path, const json_t *json, unsigned flags, struct error *err)
{
    struct json_file file;
    return json_file_begin(&file, path, json, err) < 0 ? -1
                                                       : json_file_commit(&file, path, flags, err);
}

bool json_file_names_match(const json_t *file, const json_t *output, const char *data_path,
                           const char *output_path)
{
    json_t *own_file = json_text(basename(data_path)), *own_output = json_text(output_path);
    bool matches = json_equal(file, own_file) && json_equal(output, own_output);
    json_decref(own_file);
    json_decref(own_output);
    return matches;
}
