/* reader.h: the bytes of a file or a pipe, with a look at the first few before they are read. */
#pragma once

#include "capture/intake.h"

#include <sys/types.h>

struct reader {
    int fd;
    const char *name;
    bool is_regular;
    bool at_end;
    uint8_t head[16];
    size_t head_bytes, head_read;
    /* While set, a wait for input keeps publishing, and a stop ends the input. */
    struct intake *intake;
};

/* "-" is standard input. */
int reader_open(struct reader *reader, const char *name, struct error *err);
void reader_close(struct reader *reader);
/* As read(2). */
ssize_t reader_read(struct reader *reader, void *buffer, size_t bytes);
bool reader_starts_with(const struct reader *reader, const char *magic);
