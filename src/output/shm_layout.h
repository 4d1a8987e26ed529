/* shm_layout.h: the layout of the shared-memory ring, for its writer and its readers. A generation
 * is one file of the ring; a restart, or a change in what the rows mean, starts a new one.
 * docs/reading.md has the protocol. No field may move within one SHM_VERSION. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define SHM_MAGIC "wirefft"
#define SHM_FOLDER "/dev/shm"
#define SHM_GPU_PREFIX "gpu:" /* such a ring's file has it in its name */

enum {
    SHM_VERSION = 1,
    SHM_MAX_FIELDS = 32,
    SHM_HANDLE_BYTES = 64,
};

enum shm_state {
    SHM_LIVE = 1,
    SHM_ENDED = 2,    /* the writer's run has ended */
    SHM_REPLACED = 3, /* the name now refers to a later generation */
};

struct shm_field {
    char name[24];
    uint64_t at;
    uint32_t planes, bins;
    char kind;
    uint8_t item_bytes;
    uint8_t parts; /* 2 if each bin is a pair of integers, else 0 */
    uint8_t unused[5];
};

/* Where the whole rows are, if the file has only their heads. */
struct shm_device {
    uint64_t row_bytes;  /* 0 if the file has whole rows */
    uint64_t first_slot; /* of the row that is in the file's slot 0 */
    char bus_address[32];
    uint8_t handle[SHM_HANDLE_BYTES];
};

struct shm_header {
    char magic[8];
    uint32_t version;
    _Atomic uint32_t state;
    uint64_t lineage; /* the same in all generations that share one row numbering */
    uint64_t generation;
    uint64_t first_row; /* the number of this generation's first row, which goes in slot 0 */
    uint64_t n_slots, row_bytes;
    uint64_t slots_at, rows_at, sidecar_at, sidecar_capacity;
    uint32_t n_fields;
    uint8_t unused[36];

    _Atomic uint64_t next_row;         /* every row before it has been published */
    _Atomic uint32_t futex;            /* incremented after next_row or state changes */
    _Atomic uint32_t sidecar_sequence; /* odd while the sidecar is being written */
    _Atomic uint64_t sidecar_bytes;
    uint8_t unused_too[104];

    struct shm_field fields[SHM_MAX_FIELDS];
    struct shm_device device;
    uint8_t unused_as_well[144];
    char row_type[2048];
};

struct shm_slot {
    _Atomic uint64_t sequence; /* its row's number plus 1; 0 while a row is being written */
    _Atomic int64_t arrival_ns;
};

_Static_assert(offsetof(struct shm_header, next_row) == 128 &&
                   offsetof(struct shm_header, fields) == 256 && sizeof(struct shm_header) == 4096,
               "the layout is fixed");
