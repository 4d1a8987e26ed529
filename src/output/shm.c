/* shm.c: the outputs shm:NAME and gpu:NAME, rings in shared memory. The ring is also the output's
 * queue, so the engine writes rows straight into it. Where the rows of gpu:NAME stay on the GPU,
 * the ring has only their heads.
 *
 * A removed file cannot be given a name again, and the engine may be writing into it. So if the
 * ring is removed, the writer thread makes a substitute and copies the rows there. */
#include "base/file_use.h"
#include "base/log.h"
#include "base/memory.h"
#include "output/output.h"
#include "output/shm_ring.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    LONGEST_NAME = 200
};

struct shm {
    char path[LONGEST_NAME + sizeof(SHM_GPU_PREFIX)]; /* as configured */
    const char *name;                                 /* of the file */
    int lock;

    struct shm_ring *active; /* writer thread only: the ring under the public name, or NULL */
    struct shm_ring *source; /* writer thread only: `active`, or the ring that it substitutes for */
};

struct shm_buffer {
    struct queue_buffer buffer;
    struct shm_ring *ring;
    struct row_layout layout;
    size_t spare_rows;
};

struct shm_path {
    char text[LONGEST_NAME + 48];
};

static const char *after_colon(const char *path)
{
    return strchr(path, ':') + 1;
}

/* Returns the ring's public path or, if `tail` is not empty, the path of a hidden file beside
 * it. */
static struct shm_path path_of(const char *name, const char *tail)
{
    struct shm_path path = {""};
    text_append(path.text, sizeof(path.text), SHM_FOLDER "/%s%s%s", *tail ? "." : "", name, tail);
    return path;
}

static int shm_check(const struct config *config, const struct output_config *output,
                     struct error *err)
{
    const char *name = after_colon(output->path);
    if (!*name || *name == '.' || strchr(name, '/') || strlen(name) > LONGEST_NAME)
        return config_refuse(config, &output->path, err,
                             "%s: a name must follow the colon, with no slash and no leading dot",
                             output->path);
    return 0;
}

static size_t shm_ring_bytes(const struct output_config *output)
{
    if (output->ring_size)
        return (size_t)output->ring_size;
    size_t wanted = products_are_per_frame(output->products) ? 256 * MIB : 32 * MIB;
    struct statvfs disk;
    return statvfs(SHM_FOLDER, &disk) == 0 && disk.f_blocks
               ? MIN(wanted, disk.f_blocks * disk.f_frsize / 4)
               : wanted;
}

static void shm_close(void *priv)
{
    struct shm *shm = priv;
    if (shm->active)
        shm_ring_end(shm->active);
    shm_ring_unref(shm->active);
    shm_ring_unref(shm->source);
    if (!file_is_removed(shm->lock))
        unlink(path_of(shm->name, ".lock").text);
    close(shm->lock);
    free(shm);
}

static int take_lock(const struct shm *shm, struct error *err)
{
    int fd = open(path_of(shm->name, ".lock").text, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
                  SHM_MODE);
    if (fd < 0)
        return error_set(err, "cannot write into " SHM_FOLDER ": %m");
    /* The lock is worthless if its previous holder has just unlinked the file. */
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && !file_is_removed(fd))
        return fd;
    close(fd);
    return error_set(err, "another wirefft is writing %s; choose another name", shm->path);
}

static int shm_open_output(void **priv, const struct output_config *output, struct error *err)
{
    struct shm *shm = memory_new(1, sizeof(*shm));
    text_append(shm->path, sizeof(shm->path), "%s", output->path);
    shm->name = text_starts_with(shm->path, SHM_GPU_PREFIX) ? shm->path : after_colon(shm->path);
    shm->lock = take_lock(shm, err);
    if (shm->lock < 0) {
        free(shm);
        return -1;
    }
    /* A ring that a killed run had not yet named holds memory. */
    temp_file_remove_stale(SHM_FOLDER "/");
    if (shm_ring_inherit(&shm->active, path_of(shm->name, "").text, err) < 0) {
        shm_close(shm);
        return -1;
    }
    *priv = shm;
    return 0;
}

static void claim(struct queue_buffer *buffer, uint64_t begin, size_t bytes)
{
    struct shm_ring *ring = ((struct shm_buffer *)buffer)->ring;
    shm_ring_claim(ring, begin / ring->header->row_bytes, bytes / ring->header->row_bytes);
}

static void free_buffer(struct queue_buffer *buffer)
{
    const struct pinned_allocator *allocator = &buffer->allocator;
    struct shm_buffer *shm_buffer = (struct shm_buffer *)buffer;
    if (buffer->memory == shm_buffer->ring->rows)
        allocator->unregister_memory(allocator->user, buffer->memory);
    else
        allocator->unpin(allocator->user, buffer->memory, shm_buffer->ring->rows_bytes);
    shm_ring_unref(shm_buffer->ring);
    free(shm_buffer);
}

/* Whether rows of `a` and `b` may share a generation. A lagging reader sees only the newest
 * sidecar, which must hold for older rows too, apart from their tuning and time. */
static bool have_same_meaning(const struct row_desc *a, const struct row_desc *b)
{
    bool is_same = a->segment.rate_hz == b->segment.rate_hz && a->average == b->average &&
                   row_desc_bin_width_hz(a) == row_desc_bin_width_hz(b) &&
                   a->power_scale == b->power_scale &&
                   a->output->threshold_db == b->output->threshold_db &&
                   a->complex_scale == b->complex_scale &&
                   config_spectra_equal(&a->output->fft, &b->output->fft);
    for (unsigned i = 0; i < a->layout.n_signals; i++)
        is_same &= a->segment.signals[i].id == b->segment.signals[i].id &&
                   row_desc_calibration_db(a, i) == row_desc_calibration_db(b, i);
    return is_same;
}

static size_t count_slots(const struct queue_request *need)
{
    return MAX(need->bytes / need->row_desc->layout.whole_bytes, 4 * need->batch_rows);
}

static bool shm_suits(const struct queue_buffer *buffer, const struct queue_request *need)
{
    const struct shm_buffer *shm_buffer = (const struct shm_buffer *)buffer;
    const struct row_layout *a = &shm_buffer->layout, *b = &need->row_desc->layout;
    const struct row_desc *used = buffer->row_desc;
    return a->n_signals == b->n_signals && a->bins == b->bins && a->products == b->products &&
           a->complex_bits == b->complex_bits && a->iq_samples == b->iq_samples &&
           a->channels == b->channels && format_equal(a->iq_format, b->iq_format) &&
           shm_buffer->ring->header->n_slots == count_slots(need) &&
           shm_buffer->spare_rows >= need->batch_rows && !file_is_removed(shm_buffer->ring->fd) &&
           (!used || have_same_meaning(used, need->row_desc));
}

static int shm_allocate(void *priv, const struct pinned_allocator *allocator,
                        const struct queue_request *need, struct queue_buffer **out,
                        struct error *err)
{
    const struct shm *shm = priv;
    const struct row_layout *layout = &need->row_desc->layout;
    size_t n_slots = count_slots(need);
    struct shm_ring *ring;
    if (shm_ring_create(&ring, path_of(shm->name, "").text, layout, n_slots, need->batch_rows,
                        err) < 0)
        return -1;
    if (layout->is_head_only && shm_ring_share(ring, allocator, err) < 0) {
        shm_ring_unref(ring);
        return -1;
    }
    uint8_t *memory = ring->rows;
    if (!allocator->register_memory(allocator->user, memory, ring->rows_bytes)) {
        log_repeating(LEVEL_WARNING, "the GPU cannot write into %s, so its rows take one more copy",
                      shm->path);
        memory = allocator->pin(allocator->user, ring->rows_bytes);
    }
    if (!memory) {
        shm_ring_unref(ring);
        return error_set(err, "no pinned memory for %s; lower its ring_size", shm->path);
    }
    /* At most half of the ring is reserved at once, so the other half always holds readable
     * rows. */
    struct shm_buffer *shm_buffer = memory_new(1, sizeof(*shm_buffer));
    *shm_buffer = (struct shm_buffer){{memory, n_slots * layout->bytes, n_slots / 2 * layout->bytes,
                                       *allocator, 1, .claim = claim, .free = free_buffer,
                                       .gpu_memory = ring->gpu_memory},
                                      ring,
                                      *layout,
                                      need->batch_rows};
    *out = &shm_buffer->buffer;
    return 0;
}

/* Returns the ring into which the engine wrote the chunk's rows. */
static struct shm_ring *source_of(const struct chunk *chunk)
{
    return ((struct shm_buffer *)chunk->reservation.buffer)->ring;
}

static uint64_t first_index_of(const struct chunk *chunk)
{
    return chunk->reservation.end / chunk->row_desc->layout.bytes - chunk->n_rows;
}

/* Whatever removed the ring may have removed the lock too. */
static int renew_lock(struct shm *shm, struct error *err)
{
    int lock = take_lock(shm, err);
    if (lock < 0)
        return -1;
    close(shm->lock);
    shm->lock = lock;
    return 0;
}

static int shm_begin(struct output_file *file, struct error *err)
{
    struct shm *shm = file->priv;
    struct shm_ring *source = source_of(file->chunk);
    struct shm_ring *ring = source == shm->source ? shm->active : source;
    if (file_is_removed(shm->lock) && renew_lock(shm, err) < 0)
        return -1;
    if (!file_is_removed(ring->fd)) {
        file->state = shm_ring_ref(ring);
        return 0;
    }
    if (shm_ring_create(&ring, path_of(shm->name, "").text, &file->row_desc->layout,
                        source->header->n_slots, 0, err) < 0)
        return -1;
    ring->first_index = first_index_of(file->chunk);
    ring->header->device = source->header->device;
    ring->header->device.first_slot = ring->first_index % source->header->n_slots;
    file->state = ring;
    return 0;
}

/* The ring gets its public name only at the first write, so that no reader finds it without its
 * sidecar. */
static int shm_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                     struct error *err)
{
    struct shm *shm = file->priv;
    struct shm_ring *ring = file->state, *source = source_of(file->chunk);
    if (ring != shm->active) {
        if (shm_ring_activate(ring, shm->active, path_of(shm->name, "").text, err) < 0)
            return -1;
        shm_ring_unref(shm->active);
        shm_ring_unref(shm->source);
        shm->active = shm_ring_ref(ring);
        shm->source = shm_ring_ref(source);
    }
    uint64_t index = first_index_of(file->chunk) - ring->first_index;
    /* On the GPU a substitute has the source's rows, of which the engine may be writing half. */
    if (ring != source)
        shm_ring_claim(ring, index + (source->gpu_memory ? ring->header->n_slots / 2 : 0), n_rows);
    shm_ring_publish(ring, index, rows, n_rows, file->chunk->arrival_ns);
    file->rows += n_rows;
    return 0;
}

static bool shm_is_removed(const struct output_file *file)
{
    const struct shm_ring *ring = file->state;
    return ring && file_is_removed(ring->fd);
}

static int shm_store_sidecar(const struct output_file *file, const json_t *sidecar,
                             struct error *err)
{
    char *text = json_dumps(sidecar, JSON_COMPACT);
    int rc = text ? shm_ring_set_sidecar(file->state, text, err) : error_set(err, "out of memory");
    free(text);
    return rc;
}

static void shm_release(struct output_file *file)
{
    shm_ring_unref(file->state);
}

#define RING_OUTPUT(prefix)                                                                        \
    {                                                                                              \
        .name = (prefix), .check = shm_check, .open = shm_open_output, .close = shm_close,         \
        .ring_bytes = shm_ring_bytes, .allocate = shm_allocate, .suits = shm_suits,                \
        .begin = shm_begin, .write = shm_write, .store_sidecar = shm_store_sidecar,                \
        .is_removed = shm_is_removed, .release = shm_release,                                      \
    }

const struct output_ops output_shm = RING_OUTPUT("shm:"), output_gpu = RING_OUTPUT(SHM_GPU_PREFIX);
