/* reread.h: serves a stream's first bytes a second time, once its kind is known, in the parts in
 * which they came. Each so keeps its time of arrival. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct reread {
    bool is_noting;
    struct reread_part {
        size_t bytes;
        int64_t arrival_ns;
    } * parts;
    size_t count, next;
    uint8_t *bytes; /* NULL until reread_begin */
    size_t taken;
};

void reread_note(struct reread *reread, size_t bytes, int64_t arrival_ns);
/* Ends the noting. `data` is the end of what was noted, and is copied to be served. */
void reread_begin(struct reread *reread, const uint8_t *data, size_t bytes);
/* Returns 0 if there is nothing to serve. */
int64_t reread_next_arrival_ns(const struct reread *reread);
/* Serves up to `bytes` of the next part, and returns their number. */
size_t reread_take(struct reread *reread, void *buffer, size_t bytes);
void reread_free(struct reread *reread);
