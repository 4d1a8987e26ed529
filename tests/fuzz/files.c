/* Fuzzes the files that `wirefft inspect` reads (captures, bare packets and recordings), and its
 * guesses at a header, a format and a rate. */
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
    char *fixed[] = {
        "input={ packet_bytes = 76; format = \"ci16_be\"; sample_rate = 1000; header = {"
        "bytes = 12; counter = { bytes = 8; }; match = ({ offset = 11; bytes = 1; "
        "value = 0; }); }; }"};
    inspect_run(
        &(struct config_request){.sources = {&path, 1}, .settings = {fixed, bytes % 19 == 0}},
        bytes % 2 ? INSPECT_TEXT : INSPECT_CONFIG, never_stop, &err);
    return 0;
}
