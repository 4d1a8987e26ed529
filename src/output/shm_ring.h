/* shm_ring.h: the writing side of one generation (see shm_layout.h) of a shared-memory ring. It is
 * reference-counted.
 *
 * The ring is created under a hidden name, and the dispatcher claims its slots. Once the previous
 * generation has had its last row, the writer thread gives the ring its public name and publishes
 * rows. */
#pragma once

#include "base/error.h"
#include "base/row.h"
#include "base/temp_file.h"
#include "output/queue.h"

enum {
    SHM_MODE = 0660 /* less the umask: rows and config are for the owner and the group alone */
};

struct shm_ring {
    struct shm_header *header;
    size_t bytes; /* size of the mapping */
    uint8_t *rows;
    size_t rows_bytes;          /* includes the spare rows past the last slot */
    struct temp_file temp_file; /* until shm_ring_activate */
    int fd;                     /* tells whether the ring has been removed */
    uint64_t first_index; /* the queue's index of the first row; above 0 only in a substitute */
    /* It is freed with the ring, and so only once readers can see that the ring is not live. */
    uint8_t *gpu_memory;
    struct pinned_allocator allocator;
    atomic_int references;
};

/* Creates the ring under a hidden name, beside `path`. */
int shm_ring_create(struct shm_ring **out, const char *path, const struct row_layout *layout,
                    size_t n_slots, size_t spare_rows, struct error *err);
/* Gives a new ring of heads the GPU memory for its whole rows. */
int shm_ring_share(struct shm_ring *ring, const struct pinned_allocator *allocator,
                   struct error *err);
/* Maps the header of the ring that an earlier run left at `path`, and marks it as replaced. Sets
 * `*out` to NULL if there is none. */
int shm_ring_inherit(struct shm_ring **out, const char *path, struct error *err);
struct shm_ring *shm_ring_ref(struct shm_ring *ring);
/* Accepts NULL. */
void shm_ring_unref(struct shm_ring *ring);

/* Marks slots as being written, so that readers reject them. `index` counts this generation's rows
 * from 0. */
void shm_ring_claim(struct shm_ring *ring, uint64_t index, size_t n_rows);
/* Makes rows visible to readers, first copying them into their slots unless they are already
 * there. */
void shm_ring_publish(struct shm_ring *ring, uint64_t index, const uint8_t *rows, size_t n_rows,
                      int64_t arrival_ns);
int shm_ring_set_sidecar(struct shm_ring *ring, const char *text, struct error *err);
/* Renames the ring to `path`, continues the row numbering of `before`, and marks `before` as
 * replaced. `before` may be NULL. */
int shm_ring_activate(struct shm_ring *ring, struct shm_ring *before, const char *path,
                      struct error *err);
void shm_ring_end(struct shm_ring *ring);
