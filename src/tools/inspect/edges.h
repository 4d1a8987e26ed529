/* edges.h: finds where the samples begin and end in packets of one size, and with that their
 * encoding. A place holds samples if what the packets have there varies as it does further in. */
#pragma once

#include "tools/inspect/words.h"

/* What is already known. */
struct edge_hints {
    size_t least_header;     /* the end of the last field that was seen to change */
    int64_t header, trailer; /* in bytes, or -1 */
    struct format format;    /* may have no width */
    bool is_big_endian;      /* the counter is */
    bool is_order_known;     /* it was seen to carry */
    int64_t step;            /* the counter's */
};

struct edge_guess {
    size_t header, trailer;
    struct format format; /* real; has no width if there is no guess */
    double cost;          /* as in struct word_guess */
    double score;
};

/* Sets the likeliest guess, and the next that differs from it. */
void edges_guess(struct payloads packets, const struct edge_hints *hints,
                 struct edge_guess guesses[2]);
