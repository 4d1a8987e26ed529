/* view.h: the newest rows, for the live page and `wirefft top`. Any thread.
 *
 * They come from an output of their own, which is made only while someone asks for them, and whose
 * rows are dropped rather than waited for. */
#pragma once

#include "output/output.h"

struct view {
    _Atomic int64_t watched_until_ns;
    struct monitor monitor;          /* guards the rest */
    const struct row_desc *row_desc; /* the newest row's */
    uint8_t *rows;
    size_t capacity;
    uint64_t first, next; /* numbers of the rows that are held */
};

struct view_query {
    bool is_throttled; /* gives no rows this time */
    uint64_t after;    /* rows before this number are known */
    bool has_signal;
    uint64_t signal;        /* its id; else the first */
    double low_hz, high_hz; /* everything, unless low is below high */
    size_t columns;
};

/* Its `lasting` is a view. */
extern const struct output_ops output_view;

void view_init(struct view *view);
void view_destroy(struct view *view);
bool view_is_watched(const struct view *view);
/* The answer to GET /spectrum. Asking keeps the rows coming for a few seconds. */
json_t *view_ask(struct view *view, const struct view_query *query);
