#include "slice/parts.h"

#include "base/json.h"
#include "base/memory.h"
#include "slice/manifest.h"

#include <stdlib.h>
#include <string.h>

static int compare_slices(const void *a, const void *b)
{
    double left = json_number_at(((const struct part *)a)->manifest, "slice"),
           right = json_number_at(((const struct part *)b)->manifest, "slice");
    return (left > right) - (left < right);
}

static int load_part(struct part *part, const char *name, struct error *err)
{
    part->path = memory_copy_text(name);
    if (text_ends_with(name, ".slice"))
        *strrchr(part->path, '.') = '\0';
    json_error_t problem;
    part->manifest = json_load_file(manifest_path(part->path).text, 0, &problem);
    if (!part->manifest)
        return error_set(err, "%s is no slice, or that slice has not been run: %s", part->path,
                         problem.text);
    if (json_number_at(part->manifest, "format_version") != 1 || !output_kind(part->path) ||
        !output_kind(part->path)->suffix)
        return error_set(err, "%s is not a manifest that this version knows",
                         manifest_path(part->path).text);
    if (!json_is_true(json_object_get(part->manifest, "finished")))
        return error_set(err, "slice %.0f, %s, is unfinished; run it again",
                         json_number_at(part->manifest, "slice"), part->path);
    return 0;
}

static bool members_equal(const struct part *a, const char *in_a, const struct part *b,
                          const char *in_b)
{
    return json_equal(json_object_get(a->manifest, in_a), json_object_get(b->manifest, in_b));
}

static int check_coverage(const struct parts *parts, struct error *err)
{
    const struct part *first = parts->items;
    for (const struct part *part = first; part < first + parts->count; part++)
        if (!members_equal(first, "job", part, "job") ||
            !members_equal(first, "slices", part, "slices") ||
            output_kind(first->path) != output_kind(part->path))
            return error_set(
                err, "%s and %s differ in their input, their settings or their number of slices",
                first->path, part->path);

    double count = json_number_at(first->manifest, "slices");
    for (size_t i = 0; i < parts->count || (double)i < count; i++) {
        double index = i < parts->count ? json_number_at(first[i].manifest, "slice") : count;
        if (i && index < (double)i)
            return error_set(err, "%s and %s are the same slice", first[i - 1].path, first[i].path);
        if (index != (double)i)
            return error_set(
                err,
                "slice %zu of %.0f is missing; run it, and name every slice, or their .slice files",
                i, count);
        if (i && !members_equal(&first[i - 1], "end", &first[i], "begin"))
            return error_set(
                err,
                "slice %zu does not begin where slice %zu ends, since it skipped a break in the "
                "recording; run it and those after it again with --force -s input.seek=false",
                i, i - 1);
    }
    return 0;
}

int parts_load(struct parts *parts, const struct text_list *names, struct error *err)
{
    *parts = (struct parts){memory_new(names->count, sizeof(struct part))};
    while (parts->count < names->count) {
        size_t i = parts->count++;
        if (load_part(&parts->items[i], names->items[i], err) < 0)
            return -1;
    }
    qsort(parts->items, parts->count, sizeof(struct part), compare_slices);
    return check_coverage(parts, err);
}

void parts_free(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        free(parts->items[i].path);
        json_decref(parts->items[i].manifest);
    }
    free(parts->items);
}

bool parts_file_path(const struct part *part, size_t index, char path[PATH_MAX])
{
    json_t *number = json_array_get(json_object_get(part->manifest, "files"), index);
    pattern_number(part->path, (unsigned)json_integer_value(number), path);
    return number;
}
