#include "capture/recording/checksum.h"

#include "base/memory.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <string.h>

struct checksum {
    struct sha512_ctx hash;
    uint8_t expected[SHA512_DIGEST_SIZE];
};

struct checksum *checksum_create(const char *expected)
{
    struct checksum checksum;
    struct base16_decode_ctx decoder;
    size_t bytes = sizeof(checksum.expected);
    sha512_init(&checksum.hash);
    base16_decode_init(&decoder);
    if (strlen(expected) != 2 * bytes ||
        !base16_decode_update(&decoder, &bytes, checksum.expected, strlen(expected), expected) ||
        bytes != sizeof(checksum.expected))
        return NULL;
    return memcpy(memory_new(1, sizeof(checksum)), &checksum, sizeof(checksum));
}

void checksum_add(struct checksum *checksum, const void *data, size_t bytes)
{
    sha512_update(&checksum->hash, bytes, data);
}

bool checksum_matches(struct checksum *checksum)
{
    uint8_t found[SHA512_DIGEST_SIZE];
    sha512_digest(&checksum->hash, sizeof(found), found);
    return memcmp(found, checksum->expected, sizeof(found)) == 0;
}
