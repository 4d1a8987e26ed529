/* The reader of a shared-memory ring. Each generation of the ring is a file of its own, which takes
 * over the name. Generations of the same `lineage` continue one numbering of rows. */
#include "wirefft-ring.h"

#include "gpu.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* If the ring does not exist yet, or its writer was killed, no futex is woken when a new ring
 * appears. So the reader also polls the name, at these intervals. */
enum {
    ABSENT_POLL_MS = 1,
    IDLE_POLL_MS = 100
};

struct wirefft_ring {
    char path[sizeof(SHM_FOLDER) + NAME_MAX + 1];
    bool predates_end; /* false if opened with WIREFFT_FROM_NOW after the mapped run had ended */

    const struct shm_header *header; /* NULL until a ring is mapped */
    size_t mapped_bytes;
    ino_t inode;
    int fd;
    bool is_gpu;
    struct gpu_memory gpu;
    uint64_t next;      /* the row to try next */
    uint64_t accounted; /* every row before it has been read or reported as missed */
    uint64_t missed;    /* rows missed in an earlier lineage, and not yet reported */

    struct wirefft_row row;
    uint8_t *copy;
    char *sidecar;
};

static const struct shm_field *find_field(const struct shm_header *header, const char *name)
{
    for (uint32_t i = 0; header && i < header->n_fields; i++)
        if (strncmp(header->fields[i].name, name, sizeof(header->fields[i].name)) == 0)
            return &header->fields[i];
    return NULL;
}

static size_t field_count(const struct shm_field *field)
{
    return (size_t)(field->planes ? field->planes : 1) * (field->bins ? field->bins : 1);
}

static bool fits(uint64_t at, uint64_t count, uint64_t item_bytes, uint64_t bytes)
{
    return item_bytes && at <= bytes && count <= (bytes - at) / item_bytes;
}

static bool header_is_valid(const struct shm_header *header, size_t bytes)
{
    static const char *const needed[] = {"time_ns", "sample", "bin_width_hz", "first_frequency_hz",
                                         "segment", "frames"};
    bool is_valid = memcmp(header->magic, SHM_MAGIC, sizeof(header->magic)) == 0 &&
                    header->version == SHM_VERSION && header->n_slots &&
                    header->n_fields <= SHM_MAX_FIELDS &&
                    fits(header->slots_at, header->n_slots, sizeof(struct shm_slot), bytes) &&
                    fits(header->rows_at, header->n_slots, header->row_bytes, bytes) &&
                    fits(header->sidecar_at, header->sidecar_capacity, 1, bytes);
    for (uint32_t i = 0; is_valid && i < header->n_fields; i++)
        is_valid = fits(header->fields[i].at, field_count(&header->fields[i]),
                        (uint64_t)header->fields[i].item_bytes *
                            (header->fields[i].parts ? header->fields[i].parts : 1),
                        header->fields[i].at < header->row_bytes ? header->row_bytes
                                                                 : header->device.row_bytes);
    for (size_t i = 0; is_valid && i < sizeof(needed) / sizeof(*needed); i++)
        is_valid = find_field(header, needed[i]);
    return is_valid;
}

static void unmap(struct wirefft_ring *ring)
{
    gpu_memory_close(&ring->gpu);
    if (!ring->header)
        return;
    munmap((void *)ring->header, ring->mapped_bytes);
    close(ring->fd);
}

/* The writer of a gpu: ring holds a lock on it, so one that was killed shows too. */
static enum shm_state read_state(const struct wirefft_ring *ring)
{
    struct flock lock = {F_RDLCK};
    bool is_gone =
        ring->is_gpu && fcntl(ring->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
    enum shm_state state = atomic_load(&ring->header->state);
    return is_gone && state == SHM_LIVE ? SHM_ENDED : state;
}

static void switch_generation(struct wirefft_ring *ring, const struct shm_header *header, int fd,
                              const struct stat *file)
{
    if (ring->header && ring->header->lineage != header->lineage) {
        ring->missed += atomic_load(&ring->header->next_row) - ring->accounted;
        ring->accounted = 0;
    }
    unmap(ring);
    ring->header = header;
    ring->fd = fd;
    ring->mapped_bytes = (size_t)file->st_size;
    ring->inode = file->st_ino;
    ring->next = header->first_row;
    ring->predates_end = true;
}

/* Maps the file that now has the ring's name, if it is a new one. Returns 1 if the caller should
 * look for rows again, 0 if there is no new file, or -1 on error. */
static int attach(struct wirefft_ring *ring)
{
    struct stat file;
    int fd = open(ring->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    if (fstat(fd, &file) < 0 || (ring->header && file.st_ino == ring->inode)) {
        close(fd);
        return 0;
    }
    /* The old ring may have received its last rows since the caller checked. Read those first. */
    if (ring->header && ring->next < atomic_load(&ring->header->next_row)) {
        close(fd);
        return 1;
    }
    /* The pages are mapped as they are read, since doing all at once would delay the first rows. */
    size_t bytes = (size_t)file.st_size;
    struct shm_header *header =
        bytes < sizeof(*header) ? MAP_FAILED : mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
    bool is_ring = header != MAP_FAILED && header_is_valid(header, bytes);
    uint8_t *copy = is_ring ? realloc(ring->copy, header->row_bytes) : NULL;
    if (!copy) {
        if (header != MAP_FAILED)
            munmap(header, bytes);
        close(fd);
        errno = is_ring ? ENOMEM : EPROTO;
        return -1;
    }
    ring->copy = copy;
    switch_generation(ring, header, fd, &file);
    return 1;
}

struct wirefft_ring *wirefft_ring_open(const char *name, enum wirefft_start start)
{
    name += strncmp(name, "shm:", 4) == 0 ? 4 : 0;
    if (!*name || strchr(name, '/') || strlen(name) > NAME_MAX) {
        errno = EINVAL;
        return NULL;
    }
    struct wirefft_ring *ring = calloc(1, sizeof(*ring));
    if (!ring)
        return NULL;
    snprintf(ring->path, sizeof(ring->path), SHM_FOLDER "/%s", name);
    ring->is_gpu = strncmp(name, SHM_GPU_PREFIX, strlen(SHM_GPU_PREFIX)) == 0;
    if (attach(ring) <= 0)
        return ring;
    /* A ring that has the name although it is replaced holds the rows of an earlier run, and the
     * present run has yet to write its first. */
    enum shm_state state = read_state(ring);
    if (start == WIREFFT_FROM_NOW || state == SHM_REPLACED)
        ring->next = atomic_load(&ring->header->next_row);
    ring->predates_end = start != WIREFFT_FROM_NOW || state != SHM_ENDED;
    return ring;
}

void wirefft_ring_close(struct wirefft_ring *ring)
{
    if (!ring)
        return;
    unmap(ring);
    free(ring->copy);
    free(ring->sidecar);
    free(ring);
}

static size_t index_of(const struct shm_header *header, uint64_t number)
{
    return (number - header->first_row) % header->n_slots;
}

static const struct shm_slot *slot_of(const struct shm_header *header, uint64_t number)
{
    return (const struct shm_slot *)((const uint8_t *)header + header->slots_at) +
           index_of(header, number);
}

const void *wirefft_ring_field(const struct wirefft_ring *ring, const char *name, size_t *count)
{
    const struct shm_field *field = find_field(ring->header, name);
    if (count)
        *count = field ? field_count(field) : 0;
    if (!field || field->at < ring->header->row_bytes)
        return field ? ring->copy + field->at : NULL;
    const struct shm_device *device = &ring->header->device;
    size_t index = index_of(ring->header, ring->row.number + device->first_slot);
    return ring->gpu.rows ? ring->gpu.rows + index * device->row_bytes + field->at : NULL;
}

static const uint8_t *required_field(const struct wirefft_ring *ring, const char *name)
{
    return ring->copy + find_field(ring->header, name)->at;
}

static void describe_row(struct wirefft_ring *ring, int64_t arrival_ns)
{
    const struct shm_header *header = ring->header;
    ring->row = (struct wirefft_row){
        .number = ring->next,
        .missed = ring->missed + ring->next - ring->accounted,
        .generation = header->generation,
        .arrival_ns = arrival_ns,
        .time_ns = *(const int64_t *)required_field(ring, "time_ns"),
        .sample = *(const int64_t *)required_field(ring, "sample"),
        .segment = *(const uint32_t *)required_field(ring, "segment"),
        .signals = find_field(header, "frames")->planes,
        .bins = header->fields[header->n_fields - 1].bins,
        .bin_width_hz = *(const double *)required_field(ring, "bin_width_hz"),
        .first_frequency_hz = (const double *)required_field(ring, "first_frequency_hz"),
        .frames = (const uint32_t *)required_field(ring, "frames"),
        .data = ring->copy,
        .bytes = header->row_bytes,
        .device = ring->gpu.rows ? ring->gpu.device : -1,
    };
    ring->missed = 0;
    ring->accounted = ++ring->next;
}

/* Orders the reads of a copy before the load of the sequence number that validates the copy. */
static void read_fence(void)
{
#ifndef __SANITIZE_THREAD__
    atomic_thread_fence(memory_order_acquire);
#endif
}

static bool is_last_row_intact(const struct wirefft_ring *ring)
{
    return ring->row.generation == ring->header->generation &&
           atomic_load(&slot_of(ring->header, ring->row.number)->sequence) == ring->row.number + 1;
}

/* The writer has overwritten a row that was in use. That could happen to every row while the reader
 * stays at the oldest one, so it goes on in the newest quarter of the ring. */
static void skip_ahead(struct wirefft_ring *ring)
{
    uint64_t skip_to = atomic_load(&ring->header->next_row) - ring->header->n_slots / 4 - 1;
    ring->next = (int64_t)(skip_to - ring->next) > 0 ? skip_to : ring->next;
}

static bool try_read_row(struct wirefft_ring *ring)
{
    const struct shm_header *header = ring->header;
    if (ring->gpu.rows && ring->accounted > header->first_row && !is_last_row_intact(ring))
        skip_ahead(ring);
    for (uint64_t end; ring->next < (end = atomic_load(&header->next_row)); ring->next++) {
        if (end - ring->next > header->n_slots)
            ring->next = end - header->n_slots;
        size_t index = index_of(header, ring->next);
        const struct shm_slot *slot = slot_of(header, ring->next);
        if (atomic_load(&slot->sequence) != ring->next + 1)
            continue;
        int64_t arrival_ns = atomic_load(&slot->arrival_ns);
        memcpy(ring->copy, (const uint8_t *)header + header->rows_at + index * header->row_bytes,
               header->row_bytes);
        read_fence();
        if (atomic_load(&slot->sequence) == ring->next + 1) {
            describe_row(ring, arrival_ns);
            return true;
        }
        skip_ahead(ring);
    }
    return false;
}

/* Opens the GPU memory, if the ring has some. It has gone with a ring that is no longer
 * live, whose rows are then missed. Returns false on error. */
static bool open_gpu_memory(struct wirefft_ring *ring)
{
    const struct shm_header *header = ring->header;
    if (!header->device.row_bytes || ring->gpu.rows)
        return true;
    bool is_open = read_state(ring) == SHM_LIVE && gpu_memory_open(&ring->gpu, &header->device);
    if (read_state(ring) == SHM_LIVE) {
        errno = ENODEV;
        return is_open;
    }
    gpu_memory_close(&ring->gpu);
    ring->next = atomic_load(&header->next_row);
    return true;
}

int wirefft_ring_is_intact(const struct wirefft_ring *ring)
{
    if (!ring->gpu.rows)
        return !ring->header || !ring->header->device.row_bytes;
    gpu_memory_await(&ring->gpu);
    return is_last_row_intact(ring);
}

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Sleeps for one poll interval or `max_ms`, whichever is shorter. Returns 1 if the futex was woken
 * or no longer holds `futex_value`, 0 on timeout, or -1 on error. */
static int wait_for_writer(const struct shm_header *header, uint32_t futex_value, int64_t max_ms)
{
    int64_t ms = header ? IDLE_POLL_MS : ABSENT_POLL_MS;
    struct timespec time = {0, (max_ms < ms ? max_ms : ms) * 1000000};
    if (!header)
        return nanosleep(&time, NULL);
    if (syscall(SYS_futex, &header->futex, FUTEX_WAIT, futex_value, &time, NULL, 0) == 0 ||
        errno == EAGAIN)
        return 1;
    return errno == ETIMEDOUT ? 0 : -1;
}

const struct wirefft_row *wirefft_ring_read(struct wirefft_ring *ring, int timeout_ms)
{
    int64_t deadline_ms = timeout_ms < 0 ? INT64_MAX : now_ms() + timeout_ms;
    for (int was_woken = 1;;) {
        const struct shm_header *header = ring->header;
        uint32_t futex_value = header ? atomic_load(&header->futex) : 0;
        bool is_live = header && atomic_load(&header->state) == SHM_LIVE;
        if (header && !open_gpu_memory(ring))
            return NULL;
        if (header && try_read_row(ring))
            return &ring->row;

        int64_t left_ms = deadline_ms - now_ms();
        int attach_result = is_live && was_woken && left_ms > 0 ? 0 : attach(ring);
        if (attach_result > 0)
            continue;
        if (attach_result == 0 && left_ms <= 0)
            errno = ETIMEDOUT;
        if (attach_result < 0 || left_ms <= 0 ||
            (was_woken = wait_for_writer(header, futex_value, left_ms)) < 0)
            return NULL;
    }
}

const char *wirefft_ring_sidecar(struct wirefft_ring *ring)
{
    const struct shm_header *header = ring->header;
    if (!header)
        return NULL;
    /* Give up after 1 s, because a writer that was killed while it wrote the sidecar leaves the
     * sequence odd forever. */
    for (int64_t deadline_ms = now_ms() + 1000; now_ms() < deadline_ms;) {
        uint32_t sequence = atomic_load(&header->sidecar_sequence);
        size_t bytes = atomic_load(&header->sidecar_bytes);
        char *text = bytes <= header->sidecar_capacity ? realloc(ring->sidecar, bytes + 1) : NULL;
        if (!text)
            return NULL;
        ring->sidecar = memcpy(text, (const char *)header + header->sidecar_at, bytes);
        text[bytes] = '\0';
        read_fence();
        if (sequence % 2 == 0 && atomic_load(&header->sidecar_sequence) == sequence)
            return text;
    }
    return NULL;
}

int wirefft_ring_has_ended(const struct wirefft_ring *ring)
{
    const struct shm_header *header = ring->header;
    return header && ring->predates_end && read_state(ring) == SHM_ENDED &&
           ring->next >= atomic_load(&header->next_row);
}
