/* context_scan.h: scans ahead in a capture file for VITA 49 context packets, because they may come
 * after the data that they describe. */
#pragma once

#include "capture/source.h"

/* Lists, as PACKET_METADATA, each context packet that is the first to give some field for its
 * substream (VITA stream id). Reads the file through a separate handle, and ignores errors, which
 * the main pass will report. Capture thread only. */
void context_scan(const struct source *source, struct block_writer *block_writer);
