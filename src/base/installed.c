#include "base/installed.h"

#include "base/bounds.h"
#include "base/text.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

bool installed_find(const char *folder, const char *name, char path[PATH_MAX])
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof(program) - 1) <= 0)
        return false;
    *strrchr(program, '/') = '\0';
    const char *const folders[] = {".", folder};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        *path = '\0';
        text_append(path, PATH_MAX, "%s/%s/%s", program, folders[i], name);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

const void *installed_load(const char *path, const char *symbol, unsigned version,
                           struct error *err)
{
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const unsigned *found = module ? dlsym(module, symbol) : NULL;
    if (found && *found == version)
        return found;
    if (found)
        error_describe(err, false, "%s belongs to another version of wirefft", path);
    else
        error_describe(err, false, "%s does not load: %s", path, dlerror());
    return NULL;
}
