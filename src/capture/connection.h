/* connection.h: what the sources that connect to a server or a device share. Capture thread only,
 * but for the check. */
#pragma once

#include "capture/source.h"

/* Checks the form of SCHEME://HOST:PORT. The name need not resolve yet. */
int connection_check_url(const struct source *source, struct error *err);
/* Connects to that address, and opens `reader` on the socket. Close it afterwards, even on failure.
 */
int connection_open(struct reader *reader, const char *url, struct block_writer *block_writer,
                    struct error *err);
/* Sets `err` to say why the reader has no more bytes. Returns -1. */
int connection_describe_end(const struct reader *reader, struct error *err);
/* Says why the source has broken off, and waits until it may try again. Returns as `receive` does.
 */
int connection_pause(struct block_writer *block_writer, const struct error *reason);
