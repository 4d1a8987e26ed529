/* Fuzzes config files: the prescan, and the parsing of every kind of value. */
#include "fuzz.h"

#include <jansson.h>

/* libconfig 1.5 leaks a string at some syntax errors. */
const char *__lsan_default_suppressions(void); // NOLINT(bugprone-reserved-identifier)
const char *__lsan_default_suppressions(void)  // NOLINT(bugprone-reserved-identifier)
{
    return "leak:libconfig";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    const struct config *config;
    struct error err;
    if (config_load(&config, &(struct config_request){.file = fuzz_file(data, bytes)}, &err) < 0)
        return 0;
    json_decref(config_to_json(config));
    config_unref(config);
    return 0;
}
