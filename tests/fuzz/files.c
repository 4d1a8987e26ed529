/* Fuzzes the files that `wirefft inspect` reads (captures, bare packets and WAV), and its guesses
 * at a header, a format and a rate. */
#include "fuzz.h"

#include "tools/inspect/inspect.h"

static bool never_stop(void)
{
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *path = (char *)fuzz_file(data, bytes);
    struct error err;
    inspect_run(&(struct config_request){.sources = {&path, 1}},
                bytes % 2 ? INSPECT_TEXT : INSPECT_CONFIG, never_stop, &err);
    return 0;
}
