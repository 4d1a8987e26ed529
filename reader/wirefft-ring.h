/* wirefft-ring.h: reads the rows that wirefft writes to an output shm:NAME.
 *
 * A reader never slows the writer. It gets whole rows in order, learns how many it has missed, and
 * carries on across the writer's restarts. One thread at a time may use a ring.
 *
 *     cc yours.c $(pkg-config --cflags --libs wirefft-ring)
 */
#ifndef WIREFFT_RING_H
#define WIREFFT_RING_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct wirefft_ring;

enum wirefft_start {
    WIREFFT_FROM_NOW,    /* the next row that is written */
    WIREFFT_FROM_OLDEST, /* the oldest that the ring still holds */
};

/* A copy that the ring owns, good until its next read. Members may be added at the end. */
struct wirefft_row {
    uint64_t number;     /* counts rows from 0, through the writer's restarts */
    uint64_t missed;     /* rows between the last one read and this; for the first, all before it */
    uint64_t generation; /* when it changes, so may the shape and the meaning of the rows */
    int64_t arrival_ns;  /* POSIX; the row's last packet arrived no earlier. 0 if unknown */

    int64_t time_ns; /* POSIX, of its first sample */
    int64_t sample;
    uint32_t segment;
    uint32_t signals, bins;
    double bin_width_hz;
    const double *first_frequency_hz; /* [signals] */
    const uint32_t *frames;           /* [signals] */

    const void *data; /* the whole row, as in an .npy file */
    size_t bytes;
};

/* The ring need not exist yet. NULL, with errno set, if the name is bad or memory is short. */
struct wirefft_ring *wirefft_ring_open(const char *name, enum wirefft_start start);
/* Accepts NULL. */
void wirefft_ring_close(struct wirefft_ring *ring);

/* Sleeps until there is a row, or for `timeout_ms` if that is not negative. NULL with errno
 * ETIMEDOUT, EINTR, EPROTO for a file that is no ring of this version, or as open(2) sets it. */
const struct wirefft_row *wirefft_ring_read(struct wirefft_ring *ring, int timeout_ms);

/* A field of the row just read, such as "power" or "complex", or NULL if it has none. Products are
 * [planes][bins] of float, or of pairs of float if complex. `count` may be NULL. */
const void *wirefft_ring_field(const struct wirefft_ring *ring, const char *name, size_t *count);
/* The sidecar of the generation just read from, as JSON, good until the next call; or NULL. */
const char *wirefft_ring_sidecar(struct wirefft_ring *ring);
/* Whether the writer has ended in good order and all its rows are read. Another may yet start. */
int wirefft_ring_has_ended(const struct wirefft_ring *ring);

#ifdef __cplusplus
}
#endif

#endif
