#include "analysis/row_notes.h"

static size_t count_fields(const struct row_desc *row_desc)
{
    return (size_t)row_desc->layout.header_fields.count * row_desc->layout.n_signals;
}

size_t row_notes_count(const struct row_desc *row_desc)
{
    return count_fields(row_desc) + (row_desc->output->fft.record_samples ? 2 : 0);
}

void row_notes_make(const struct row_desc *row_desc, const struct packet_log *log, int64_t origin,
                    int64_t offset, int64_t *notes)
{
    const struct row_layout *layout = &row_desc->layout;
    for (unsigned signal = 0; signal < layout->n_signals && layout->header_fields.count; signal++) {
        const int64_t *fields = packet_log_fields(log, &row_desc->segment.signals[signal],
                                                  origin + offset * row_desc->decimation);
        for (unsigned i = 0; i < layout->header_fields.count; i++)
            notes[i * layout->n_signals + signal] = fields ? fields[i] : -1;
    }
    if (row_desc->output->fft.record_samples) {
        notes[count_fields(row_desc)] = packet_log_time_ns(log, origin + offset);
        notes[count_fields(row_desc) + 1] = offset;
    }
}

void row_notes_write(const struct row_desc *row_desc, const int64_t *notes, uint8_t *rows,
                     size_t n_rows)
{
    size_t n_fields = count_fields(row_desc), count = row_notes_count(row_desc);
    for (; n_rows && count; n_rows--, rows += row_desc->layout.bytes, notes += count) {
        memcpy(rows + row_desc->layout.header_fields_at, notes, n_fields * sizeof(*notes));
        if (count > n_fields) {
            ((struct row_head *)rows)->time_ns = notes[n_fields];
            ((struct row_head *)rows)->sample = notes[n_fields + 1];
        }
    }
}
