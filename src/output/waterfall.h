/* waterfall.h: an output's latest rows as the live page shows them, in bounded memory. Rows are
 * combined into lines of a least duration, each with the mean and the maximum of every bin.
 *
 * The output's writer adds rows, and any thread may read the lines while it holds the monitor. */
#pragma once

#include "base/thread.h"
#include "output/row_desc.h"

#include <stdatomic.h>

/* The upper bits of a float that is not negative, which keep its order and 0.01 dB. */
typedef uint16_t packed_level;

static inline float waterfall_unpack(packed_level level)
{
    union {
        uint32_t bits;
        float value;
    } number = {(uint32_t)level << 15};
    return number.value;
}

struct line {
    int64_t time_ns;
    double seconds, bin_width_hz;
    uint32_t segment;
    uint64_t tuned; /* the number of the first line with these frequencies */
    struct line_plane {
        double first_hz;
        float share; /* of its frames that arrived */
    } planes[];
};

/* The line that is being made. Writer thread only. */
struct pending_line {
    const struct row_desc *row_desc; /* NULL if it has no rows */
    int64_t time_ns, end_ns, last_end_ns;
    uint64_t n_rows;
    double *frames;      /* [plane] */
    float *sums;         /* [plane][bin], and then the maxima alike, and one spectrum of scratch */
    double budget_bytes; /* of rows that may be read */
    int64_t budget_ns;
};

struct waterfall {
    _Atomic int64_t watched_until_ns;
    struct waterfall *slow; /* the live view has a second, with longer lines */
    bool is_slow;
    struct pending_line pending;

    struct monitor monitor;          /* guards the rest */
    const struct row_desc *row_desc; /* of the newest line, or NULL */
    size_t n_planes, bins;
    uint8_t *lines;
    size_t line_bytes, capacity;
    uint64_t first, next; /* the lines held are numbered from `first` to `next` - 1 */
    packed_level *hold;   /* [plane][bin]: the maximum since the newest line's `tuned` */
};

struct waterfall *waterfall_create(enum output_role role);
/* Accepts NULL. */
void waterfall_destroy(struct waterfall *waterfall);

/* Has it take rows for 3 more seconds, even if control.history does not. */
void waterfall_watch(struct waterfall *waterfall);
/* Whether it takes rows like these now. `row_desc` may be NULL. */
bool waterfall_is_wanted(const struct waterfall *waterfall, const struct row_desc *row_desc);
/* With `is_last`, the rows end their segment. */
void waterfall_add(struct waterfall *waterfall, const struct row_desc *row_desc,
                   const uint8_t *rows, size_t n_rows, bool is_last);

/* These need the monitor, and at least one line. */
double waterfall_line_seconds(const struct waterfall *waterfall);
const struct line *waterfall_line(const struct waterfall *waterfall, uint64_t number);
const packed_level *waterfall_levels(const struct waterfall *waterfall, const struct line *line,
                                     size_t plane, bool is_max);
