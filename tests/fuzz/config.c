/* Fuzzes config files: the prescan, and the parsing of every kind of value. An input that is JSON
 * is the request for a scan instead. */
#include "fuzz.h"

#include "base/json.h"
#include "output/path_check.h"

#include <stdlib.h>

/* libconfig 1.5 leaks a string at some syntax errors. */
const char *__lsan_default_suppressions(void); // NOLINT(bugprone-reserved-identifier)
const char *__lsan_default_suppressions(void)  // NOLINT(bugprone-reserved-identifier)
{
    return "leak:libconfig";
}

static void start_scan(json_t *request)
{
    const struct config *base, *config;
    const char *name = json_text_at(request, "path");
    char path[PATH_MAX];
    struct error err;
    if (config_load(&base,
                    &(struct config_request){.settings = {(char *[]){"control.output_dir=."}, 1}},
                    &err) < 0)
        abort();
    if (*name && path_confine(base, name, path, &err) == 0 &&
        config_load_started(&config, base, request, path, &err) == 0) {
        json_decref(config_to_json(config));
        config_unref(config);
    }
    config_unref(base);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    const struct config *config;
    struct error err;
    json_t *request = json_loadb((const char *)data, bytes, 0, NULL);
    if (request) {
        start_scan(request);
        json_decref(request);
        return 0;
    }
    if (config_load(&config, &(struct config_request){.file = fuzz_file(data, bytes)}, &err) < 0)
        return 0;
    json_decref(config_to_json(config));
    config_unref(config);
    return 0;
}
