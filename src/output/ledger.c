#include "output/ledger.h"

#include "base/clock.h"

#include <string.h>

struct output_report ledger_read(struct ledger *ledger)
{
    monitor_enter(&ledger->monitor);
    struct output_report report = ledger->report;
    monitor_leave(&ledger->monitor);
    return report;
}

void ledger_count_dropped(struct ledger *ledger, uint64_t rows)
{
    monitor_enter(&ledger->monitor);
    ledger->report.rows_dropped += rows;
    ledger->report.dropped_ns = clock_monotonic_ns();
    monitor_leave(&ledger->monitor);
}

/* One NaN or infinity among a frame's samples spoils every bin, so one bin tells. */
static bool is_valid(const struct row_layout *layout, const uint8_t *row, size_t signal)
{
    enum product product = (enum product)__builtin_ctz(layout->products);
    size_t floats = PRODUCT_BIT(product) & PAIR_PRODUCTS
                        ? 0
                        : (size_t)layout->bins * (products[product].is_complex ? 2 : 1);
    /* Of many pairs, the first says nothing about the others. */
    bool tells = product != PRODUCT_CROSS || layout->n_signals == 2;
    return row_frames(layout, row)[signal] &&
           (!tells || isfinite(row_values(layout, row, product)[signal * floats]));
}

/* Returns the signal that has gone longest without a valid value. */
static unsigned note_valid_signals(struct ledger *ledger, const struct series *series,
                                   const uint8_t *rows, size_t n_rows, int64_t made_ns)
{
    unsigned stalest = 0;
    for (unsigned signal = 0; signal < series->layout.n_signals; signal++) {
        if (ledger->ids[signal] != series->segment.signals[signal].id)
            ledger->valid_ns[signal] = 0;
        ledger->ids[signal] = series->segment.signals[signal].id;
        for (size_t i = 0; i < n_rows && ledger->valid_ns[signal] != made_ns; i++)
            if (is_valid(&series->layout, rows + i * series->layout.bytes, signal))
                ledger->valid_ns[signal] = made_ns;
        stalest = ledger->valid_ns[signal] < ledger->valid_ns[stalest] ? signal : stalest;
    }
    return stalest;
}

static void note_file(struct output_report *report, const struct output_file *file, bool is_new)
{
    if (is_new) {
        report->files++;
        *report->path = '\0';
        text_append(report->path, sizeof(report->path), "%s", file->path);
    }
    if (report->files > LISTED_FILES)
        return;
    memcpy(report->listed[report->files - 1].path, report->path, sizeof(report->path));
    report->listed[report->files - 1].rows = file->rows;
}

bool ledger_enter_rows(struct ledger *ledger, const struct output_file *file, const uint8_t *rows,
                       size_t n_rows, int64_t made_ns)
{
    unsigned stalest = note_valid_signals(ledger, file->series, rows, n_rows, made_ns);
    struct output_report *report = &ledger->report;
    monitor_enter(&ledger->monitor);
    bool was_failing = report->is_failing;
    report->is_failing = false;
    report->rows += n_rows;
    report->row_s = series_row_seconds(file->series) +
                    (double)(config_span(file->series->config) / file->series->segment.rate_hz);
    report->newest_ns = made_ns;
    report->valid_ns = ledger->valid_ns[stalest];
    report->stalest_signal = ledger->ids[stalest];
    if (*file->path)
        note_file(report, file, n_rows == file->rows);
    monitor_leave(&ledger->monitor);
    return was_failing;
}

void ledger_enter_error(struct ledger *ledger, const struct error *err)
{
    monitor_enter(&ledger->monitor);
    ledger->report.errors++;
    ledger->report.is_failing = true;
    ledger->report.error = *err;
    monitor_leave(&ledger->monitor);
}

void ledger_enter_time(struct ledger *ledger, int64_t spent_ns)
{
    monitor_enter(&ledger->monitor);
    ledger->report.write_s += (double)spent_ns * 1e-9;
    monitor_leave(&ledger->monitor);
}
