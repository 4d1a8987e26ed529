#include "output/shm_ring.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "output/npy_header.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Enough for every signal and the longest config. */
static const size_t sidecar_capacity = MIB;

static struct shm_ring *map_ring(int fd, size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    struct shm_ring *ring = memory_new(1, sizeof(*ring));
    *ring = (struct shm_ring){memory, bytes, .fd = fd};
    atomic_init(&ring->references, 1);
    return ring;
}

static void describe_rows(struct shm_header *header, const struct row_layout *layout)
{
    struct row_field fields[MAX_ROW_FIELDS];
    header->n_fields = row_fields(layout, fields);
    for (unsigned i = 0; i < header->n_fields; i++) {
        header->fields[i] = (struct shm_field){"",
                                               fields[i].at,
                                               (uint32_t)fields[i].planes,
                                               (uint32_t)fields[i].bins,
                                               fields[i].kind,
                                               (uint8_t)fields[i].item_bytes,
                                               (uint8_t)fields[i].parts};
        text_append(header->fields[i].name, sizeof(header->fields[i].name), "%s", fields[i].name);
    }
    npy_append_row_type(header->row_type, sizeof(header->row_type), layout);
}

int shm_ring_create(struct shm_ring **out, const char *path, const struct row_layout *layout,
                    size_t n_slots, size_t spare_rows, struct error *err)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE),
           slots_at = sizeof(struct shm_header) + sidecar_capacity;
    size_t rows_at = round_up(slots_at + n_slots * sizeof(struct shm_slot), page);
    size_t bytes = round_up(rows_at + (n_slots + spare_rows) * layout->bytes, page);
    struct temp_file temp_file = {0};
    int fd = temp_file_create(&temp_file, path, SHM_MODE);
    if (fd < 0)
        return error_set(err, "cannot create %s: %m", path);
    /* Allocate the pages now, or a full /dev/shm would raise SIGBUS at some later write. */
    errno = posix_fallocate(fd, 0, (off_t)bytes);
    struct shm_ring *ring = errno ? NULL : map_ring(fd, bytes);
    if (!ring) {
        int cause = errno;
        error_describe(err, false,
                       "cannot have %s of " SHM_FOLDER ": %s; lower the output's ring_size",
                       quantity_label_bytes((double)bytes).text, strerror(cause));
        temp_file_discard(&temp_file);
        close(fd);
        return -1;
    }

    *ring->header = (struct shm_header){SHM_MAGIC,
                                        SHM_VERSION,
                                        SHM_LIVE,
                                        .n_slots = n_slots,
                                        .row_bytes = layout->bytes,
                                        .slots_at = slots_at,
                                        .rows_at = rows_at,
                                        .sidecar_at = sizeof(struct shm_header),
                                        .sidecar_capacity = sidecar_capacity};
    ring->header->device.row_bytes = layout->is_head_only ? layout->whole_bytes : 0;
    describe_rows(ring->header, layout);
    /* Readers can ask whether this is held, and so whether the writer is alive. */
    fcntl(fd, F_OFD_SETLK, &(struct flock){F_WRLCK});
    ring->rows = (uint8_t *)ring->header + rows_at;
    ring->rows_bytes = bytes - rows_at;
    ring->temp_file = temp_file;
    *out = ring;
    return 0;
}

static size_t gpu_bytes(const struct shm_ring *ring)
{
    return ring->header->n_slots * ring->header->device.row_bytes;
}

int shm_ring_share(struct shm_ring *ring, const struct pinned_allocator *allocator,
                   struct error *err)
{
    ring->allocator = *allocator;
    ring->gpu_memory =
        allocator->allocate_shared(allocator->user, gpu_bytes(ring), &ring->header->device);
    return ring->gpu_memory ? 0
                            : error_set(err,
                                        "cannot have %s of GPU memory that other processes can "
                                        "open; lower the output's ring_size, or use shm:",
                                        quantity_label_bytes((double)gpu_bytes(ring)).text);
}

int shm_ring_inherit(struct shm_ring **out, const char *path, struct error *err)
{
    *out = NULL;
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_set(err, "cannot take over %s: %m", path);
    struct shm_header header;
    bool is_ring = read(fd, &header, sizeof(header)) == sizeof(header) &&
                   memcmp(header.magic, SHM_MAGIC, sizeof(header.magic)) == 0;
    /* The ring stays readable until this run's first row, so close it to other users now. */
    struct stat info;
    if (is_ring && fstat(fd, &info) == 0)
        fchmod(fd, info.st_mode & SHM_MODE);
    if (is_ring && header.version == SHM_VERSION)
        *out = map_ring(fd, sizeof(header));
    /* From now on, readers must not take the earlier run's rows and end for this run's. */
    if (*out)
        atomic_store(&(*out)->header->state, SHM_REPLACED);
    else
        close(fd);
    return is_ring ? 0
                   : error_usage(err, "%s exists and is no ring; remove it, or choose another name",
                                 path);
}

struct shm_ring *shm_ring_ref(struct shm_ring *ring)
{
    atomic_fetch_add(&ring->references, 1);
    return ring;
}

void shm_ring_unref(struct shm_ring *ring)
{
    if (!ring || atomic_fetch_sub(&ring->references, 1) > 1)
        return;
    temp_file_discard(&ring->temp_file);
    if (ring->gpu_memory)
        ring->allocator.release(ring->allocator.user, ring->gpu_memory, gpu_bytes(ring));
    munmap(ring->header, ring->bytes);
    close(ring->fd);
    free(ring);
}

static struct shm_slot *slot_of(const struct shm_ring *ring, uint64_t index)
{
    return (struct shm_slot *)((uint8_t *)ring->header + ring->header->slots_at) +
           index % ring->header->n_slots;
}

static void wake_readers(struct shm_header *header)
{
    atomic_fetch_add(&header->futex, 1);
    syscall(SYS_futex, &header->futex, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void shm_ring_claim(struct shm_ring *ring, uint64_t index, size_t n_rows)
{
    /* Use an exchange, not a store, so that no write to the row is reordered before it. */
    for (size_t i = 0; i < n_rows; i++)
        atomic_exchange(&slot_of(ring, index + i)->sequence, 0);
}

void shm_ring_publish(struct shm_ring *ring, uint64_t index, const uint8_t *rows, size_t n_rows,
                      int64_t arrival_ns)
{
    struct shm_header *header = ring->header;
    for (uint64_t end = index + n_rows; index < end; index++, rows += header->row_bytes) {
        uint8_t *place = ring->rows + index % header->n_slots * header->row_bytes;
        if (place != rows)
            memcpy(place, rows, header->row_bytes);
        struct shm_slot *slot = slot_of(ring, index);
        atomic_store_explicit(&slot->arrival_ns, arrival_ns, memory_order_relaxed);
        atomic_store_explicit(&slot->sequence, header->first_row + index + 1, memory_order_release);
    }
    atomic_store(&header->next_row, header->first_row + index);
    wake_readers(header);
}

int shm_ring_set_sidecar(struct shm_ring *ring, const char *text, struct error *err)
{
    struct shm_header *header = ring->header;
    size_t bytes = strlen(text);
    if (bytes > header->sidecar_capacity)
        return error_set(err, "the sidecar does not fit into the ring's header");
    atomic_fetch_add(&header->sidecar_sequence, 1);
    memcpy((char *)header + header->sidecar_at, text, bytes);
    atomic_store(&header->sidecar_bytes, bytes);
    atomic_fetch_add(&header->sidecar_sequence, 1);
    return 0;
}

int shm_ring_activate(struct shm_ring *ring, struct shm_ring *before, const char *path,
                      struct error *err)
{
    struct shm_header *header = ring->header;
    header->lineage = before ? before->header->lineage : (uint64_t)clock_utc_ns();
    header->generation = before ? before->header->generation + 1 : 1;
    header->first_row = before ? atomic_load(&before->header->next_row) : 0;
    atomic_store(&header->next_row, header->first_row);
    if (temp_file_publish(&ring->temp_file, path, TEMP_FILE_REPLACE) < 0)
        return error_set(err, "cannot create %s: %m", path);

    if (before) {
        atomic_store(&before->header->state, SHM_REPLACED);
        wake_readers(before->header);
    }
    return 0;
}

void shm_ring_end(struct shm_ring *ring)
{
    atomic_store(&ring->header->state, SHM_ENDED);
    wake_readers(ring->header);
}
