/* wirefft-ring.h: reads the rows that wirefft writes to an output shm:NAME or gpu:NAME.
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
    WIREFFT_FROM_OLDEST, /* the oldest that the ring still holds of the latest run */
};

/* A copy of one row. The ring owns it, and it is valid until the next wirefft_ring_read(). Later
 * versions may add members at the end. */
struct wirefft_row {
    uint64_t number;     /* counts rows from 0, and continues across the writer's restarts */
    uint64_t missed;     /* rows skipped since the previous read; on the first read, since row 0 */
    uint64_t generation; /* when it changes, so may the shape and the meaning of the rows */
    int64_t arrival_ns;  /* POSIX time; the row's last packet arrived no earlier. 0 if unknown */

    int64_t time_ns; /* POSIX time of the row's first sample */
    int64_t sample;
    uint32_t segment;
    uint32_t signals, bins;
    double bin_width_hz;
    const double *first_frequency_hz; /* [signals] */
    const uint32_t *frames;           /* [signals] */

    const void
        *data; /* the whole row, as in an .npy file; without the products if they are on a GPU */
    size_t bytes;
    int device; /* the CUDA device on which the products are, or -1 for the host */
};

/* `name` is "NAME", "shm:NAME" or "gpu:NAME". The ring need not exist yet. Returns NULL, with errno
 * set, if the name is invalid or allocation fails. */
struct wirefft_ring *wirefft_ring_open(const char *name, enum wirefft_start start);
/* Accepts NULL. */
void wirefft_ring_close(struct wirefft_ring *ring);

/* Returns the next row, waiting up to `timeout_ms` for it, or forever if that is negative. On
 * failure returns NULL with errno ETIMEDOUT, EINTR, EPROTO (the file is not a ring of this
 * version), ENODEV (the ring's GPU memory cannot be opened), or as open(2) sets it. */
const struct wirefft_row *wirefft_ring_read(struct wirefft_ring *ring, int timeout_ms);

/* Returns a field of the row just read, such as "power" or "complex", or NULL if the row has no
 * such field. Products are [planes][bins] of float, or of pairs of float if complex (of int8_t
 * or int16_t with the output's `format`). `count` receives the number of floats or pairs, and may
 * be NULL. If the row has a `device`, a product is a device pointer into the ring itself, which
 * must not be written to. */
const void *wirefft_ring_field(const struct wirefft_ring *ring, const char *name, size_t *count);
/* Waits for this process's work on the GPU, and returns whether the writer has left the row just
 * read alone until then. If not, discard what came of it. A row on the host is a copy, and always
 * intact. */
int wirefft_ring_is_intact(const struct wirefft_ring *ring);
/* Returns the sidecar (the JSON metadata) of the generation just read from, or NULL. The text is
 * valid until the next call. */
const char *wirefft_ring_sidecar(struct wirefft_ring *ring);
/* Whether the writer has exited, for shm: cleanly, and all its rows have been read. Another writer
 * may still start later. With WIREFFT_FROM_NOW, a run that ended before the ring was opened does
 * not count.
 */
int wirefft_ring_has_ended(const struct wirefft_ring *ring);

#ifdef __cplusplus
}
#endif

#endif
