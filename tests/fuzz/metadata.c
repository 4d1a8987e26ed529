/* Fuzzes the parsing of SigMF metadata and of recordings' file names. */
#include "fuzz.h"

#include "capture/recording/kinds.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const struct config *config;
    config = config ? config : fuzz_config("", NULL);
    char *text = memcpy(memory_new(bytes + 1, 1), data, bytes);
    struct recording recording = {.pieces = memory_new(1, sizeof(struct piece)), .n_pieces = 1};
    struct sigmf_extras extras = {0};
    struct error err;
    name_describe(&recording, text, config, &err);
    name_describe_wav(&recording, text, config);
    sigmf_parse(&recording, &extras, text, bytes, config, &err);
    recording_free(&recording);
    free(text);
    return 0;
}
