/* view.h: the newest rows, for the live page and `wirefft top`. Any thread.
 *
 * The rows come from an internal output that is computed only while a client is polling. If its
 * queue is full, its rows are dropped, so it never holds up the pipeline. */
#pragma once

#include "output/output.h"

struct view {
    _Atomic int64_t watched_until_ns;
    struct monitor monitor;          /* guards the rest */
    const struct row_desc *row_desc; /* describes the newest row */
    uint8_t *rows;
    size_t capacity;
    uint64_t first, next; /* the rows held are numbered from `first` to `next` - 1 */
};

struct view_query {
    bool is_throttled; /* return no rows this time */
    uint64_t after;    /* the client already has the rows before this number */
    bool has_signal;
    uint64_t signal;        /* the signal's id; the first signal is the default */
    double low_hz, high_hz; /* the whole band, unless low_hz < high_hz */
    size_t columns;
};

/* The view's output kind. Its `priv` is a struct view. */
extern const struct output_ops output_view;

void view_init(struct view *view);
void view_destroy(struct view *view);
bool view_is_watched(const struct view *view);
/* Returns the body of GET /spectrum. Each call keeps the view's output running for 3 more
 * seconds. */
json_t *view_get_rows(struct view *view, const struct view_query *query);
