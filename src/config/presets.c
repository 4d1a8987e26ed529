#include "config/presets.h"

#include "base/installed.h"
#include "base/memory.h"
#include "build_config.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

static const char suffix[] = ".conf";

static bool find_folder(char path[PATH_MAX])
{
    return installed_find(DATA_FOLDER_FROM_PROGRAM, "presets", path);
}

static int is_preset(const struct dirent *entry)
{
    return text_ends_with(entry->d_name, suffix) && *entry->d_name != '.';
}

char **presets_list(void)
{
    char folder[PATH_MAX];
    struct dirent **entries = NULL;
    int count = find_folder(folder) ? scandir(folder, &entries, is_preset, alphasort) : 0;
    char **names = memory_new((size_t)MAX(count, 0) + 1, sizeof(*names));
    for (int i = 0; i < count; i++) {
        *strrchr(entries[i]->d_name, '.') = '\0';
        names[i] = memory_copy_text(entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return names;
}

void presets_free(char **names)
{
    for (char **name = names; *name; name++)
        free(*name);
    free(names);
}

int preset_find(const char *name, char path[PATH_MAX], struct error *err)
{
    char **names = presets_list();
    int index = *names ? config_parse_choice(name, (const char *const *)names, err)
                       : error_usage(err, "no presets are installed beside this program");
    if (index >= 0 && find_folder(path))
        text_append(path, PATH_MAX, "/%s%s", names[index], suffix);
    presets_free(names);
    return MIN(index, 0);
}
