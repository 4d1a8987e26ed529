/* checksum.h: verifies a SHA-512 hash while a file is read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct checksum;

/* Returns NULL unless the text is a hash in hexadecimal. The caller frees the result. */
struct checksum *checksum_create(const char *expected);
void checksum_add(struct checksum *checksum, const void *data, size_t bytes);
bool checksum_matches(struct checksum *checksum);
