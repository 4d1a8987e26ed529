/* Fuzzes the parsing of SigMF metadata, of recordings' file names, and of a request's Host. */
#include "fuzz.h"

#include "capture/recording/kinds.h"
#include "capture/recording/sigmf.h"
#include "service/host_check.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const struct config *config;
    config = config ? config : fuzz_config("", NULL);
    char *text = memcpy(memory_new(bytes + 1, 1), data, bytes);
    struct recording recording = {
        .context.rate_hz = 1, .pieces = memory_new(1, sizeof(struct piece)), .n_pieces = 1};
    struct reader reader = {
        .fd = open("/dev/null", O_RDONLY), .name = text, .next = data, .ahead = bytes};
    struct sigmf_dataset dataset = {""};
    struct error err;
    host_is_allowed(text, &(struct text_list){(char *[]){"spectra.example"}, 1});
    name_describe_wav(&recording, text, config, &err);
    name_describe(&recording, text, config, &err);
    sigmf_read_metadata(&recording, &reader, config, &dataset, &err);
    close(reader.fd);
    recording_free(&recording);
    free(dataset.checksum);
    free(text);
    return 0;
}
