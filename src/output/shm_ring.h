/* shm_ring.h: one generation of a shared-memory ring, from the writing side. Shared by count.
 *
 * The dispatcher makes it under a hidden name and claims slots; the writer thread gives it its real
 * name once the generation before has had its last row, and publishes rows. */
#pragma once

#include "base/error.h"
#include "base/row.h"
#include "output/shm_layout.h"

struct shm_ring {
    struct shm_header *header;
    size_t bytes; /* that are mapped */
    uint8_t *rows;
    size_t rows_bytes; /* with the spare rows past the last slot */
    char *temp_file;   /* its path until it is shown, then NULL */
    atomic_int references;
};

int shm_ring_create(struct shm_ring **out, const char *temp_file, const struct row_layout *layout,
                    size_t n_slots, size_t spare_rows, struct error *err);
/* The ring that an earlier run left, with only its header mapped; NULL if there is none. */
int shm_ring_inherit(struct shm_ring **out, const char *path, struct error *err);
struct shm_ring *shm_ring_ref(struct shm_ring *ring);
/* Accepts NULL. */
void shm_ring_unref(struct shm_ring *ring);

/* An index counts this generation's rows from 0. */
void shm_ring_claim(struct shm_ring *ring, uint64_t index, size_t n_rows);
/* Copies the rows into their slots, unless they are there. */
void shm_ring_publish(struct shm_ring *ring, uint64_t index, const uint8_t *rows, size_t n_rows,
                      int64_t arrival_ns);
int shm_ring_set_sidecar(struct shm_ring *ring, const char *text, struct error *err);
/* Takes over the name and the numbering from `before`, which may be NULL. */
int shm_ring_show(struct shm_ring *ring, struct shm_ring *before, const char *path,
                  struct error *err);
void shm_ring_end(struct shm_ring *ring);
