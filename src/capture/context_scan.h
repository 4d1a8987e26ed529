/* context_scan.h: looks ahead in a capture file for VITA context packets, which may follow the
 * data. */
#pragma once

#include "capture/source.h"

/* Capture thread. Lists each lane's first description as a note. It reads the file
 * through a handle of its own, and leaves any error for the real pass to find. */
void context_scan(const struct source *source, struct block_writer *block_writer);
