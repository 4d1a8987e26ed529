/* row_notes.h: the parts of a row's head that come from its packets and not from the engine: the
 * time and the sample of a row of triggered records, and the header fields. The dispatcher notes
 * them when a row begins, and the drain thread writes them into the finished row. */
#pragma once

#include "analysis/packet_log.h"
#include "output/row_desc.h"

/* Returns the numbers that are noted for each row. With 0, nothing needs to be. */
size_t row_notes_count(const struct row_desc *row_desc);
/* Notes the row that begins at the rows' sample `offset`. Their sample 0 is `origin` in the ring.
 */
void row_notes_make(const struct row_desc *row_desc, const struct packet_log *log, int64_t origin,
                    int64_t offset, int64_t *notes);
void row_notes_write(const struct row_desc *row_desc, const int64_t *notes, uint8_t *rows,
                     size_t n_rows);
