/* Fuzzes the reading of recordings to their end. It leaves out the guesses of the target `files`,
 * and so is much faster. */
#include "fuzz.h"

#include "tools/inspect/gather.h"

static char folder[] = "/tmp/wirefft-fuzz-XXXXXX", archive[sizeof(folder) + 8];

static bool never_stop(void)
{
    return false;
}

static void remove_link(void)
{
    unlink(archive);
    rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const struct config *plain, *archived;
    const char *path = fuzz_file(data, bytes);
    if (!plain) {
        /* A SigMF archive is known by its name. */
        snprintf(archive, sizeof(archive), "%s/a.sigmf", mkdtemp(folder));
        if (symlink(path, archive) < 0 || atexit(remove_link))
            abort();
        plain = fuzz_config("", path);
        archived = fuzz_config("", archive);
    }
    struct error err;
    struct gather_result *gathered =
        gather_run(memmem(data, bytes, "ustar", 5) ? archived : plain, never_stop, &err);
    if (gathered)
        gather_free(gathered);
    return 0;
}
