#include "capture/reread.h"

#include "base/bounds.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

void reread_note(struct reread *reread, size_t bytes, int64_t arrival_ns)
{
    reread->parts = memory_grow(reread->parts, reread->count, sizeof(*reread->parts));
    reread->parts[reread->count++] = (struct reread_part){bytes, arrival_ns};
}

void reread_begin(struct reread *reread, const uint8_t *data, size_t bytes)
{
    reread->is_noting = false;
    reread->bytes = memcpy(memory_new(bytes + 1, 1), data, bytes);
    for (reread->next = reread->count; bytes && reread->next;) {
        struct reread_part *part = &reread->parts[--reread->next];
        part->bytes = MIN(part->bytes, bytes);
        bytes -= part->bytes;
    }
}

int64_t reread_next_arrival_ns(const struct reread *reread)
{
    return reread->bytes && reread->next < reread->count ? reread->parts[reread->next].arrival_ns
                                                         : 0;
}

size_t reread_take(struct reread *reread, void *buffer, size_t bytes)
{
    struct reread_part *part = &reread->parts[reread->next];
    bytes = MIN(bytes, part->bytes);
    memcpy(buffer, reread->bytes + reread->taken, bytes);
    reread->taken += bytes;
    part->bytes -= bytes;
    reread->next += !part->bytes;
    return bytes;
}

void reread_free(struct reread *reread)
{
    free(reread->parts);
    free(reread->bytes);
}
