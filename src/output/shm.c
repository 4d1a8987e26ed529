/* shm:NAME: a ring in shared memory that is also the output's queue, so that the engine writes rows
 * straight into it. */
#include "base/log.h"
#include "base/memory.h"
#include "output/output.h"
#include "output/shm_ring.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    LONGEST_NAME = 200
};

struct shm {
    char name[LONGEST_NAME + 1];
    int lock;
    unsigned drafts;        /* the dispatcher's */
    struct shm_ring *shown; /* the writer thread's; NULL while the name leads nowhere */
};

struct shm_store {
    struct store store;
    struct shm_ring *ring;
    const struct series *series; /* the latest that it was provided for */
    size_t spare_rows;
};

struct shm_path {
    char text[LONGEST_NAME + 48];
};

static const char *name_of(const struct output_config *output)
{
    return output->path + strlen(output_shm.name);
}

/* With a tail it is a hidden file of ours. */
static struct shm_path path_of(const char *name, const char *tail)
{
    struct shm_path path = {""};
    text_append(path.text, sizeof(path.text), SHM_FOLDER "/%s%s%s", *tail ? "." : "", name, tail);
    return path;
}

static int shm_check(const struct config *config, const struct output_config *output,
                     struct error *err)
{
    const char *name = name_of(output);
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

static void shm_close(void *lasting)
{
    struct shm *shm = lasting;
    if (shm->shown)
        shm_ring_end(shm->shown);
    shm_ring_unref(shm->shown);
    unlink(path_of(shm->name, ".lock").text);
    close(shm->lock);
    free(shm);
}

static int take_lock(const char *name, struct error *err)
{
    int fd = open(path_of(name, ".lock").text, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd < 0)
        return error_set(err, "cannot write into " SHM_FOLDER ": %m");
    /* A lock on a file that its last holder has just removed is none. */
    struct stat info;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &info) == 0 && info.st_nlink)
        return fd;
    close(fd);
    return error_set(err, "another wirefft is writing shm:%s; choose another name", name);
}

static int shm_take_name(void **lasting, const struct output_config *output, struct error *err)
{
    int lock = take_lock(name_of(output), err);
    if (lock < 0)
        return -1;
    struct shm *shm = memory_new(1, sizeof(*shm));
    text_append(shm->name, sizeof(shm->name), "%s", name_of(output));
    shm->lock = lock;
    if (shm_ring_inherit(&shm->shown, path_of(shm->name, "").text, err) < 0) {
        shm_close(shm);
        return -1;
    }
    *lasting = shm;
    return 0;
}

static void claim(struct store *store, uint64_t begin, size_t bytes)
{
    struct shm_ring *ring = ((struct shm_store *)store)->ring;
    shm_ring_claim(ring, begin / ring->header->row_bytes, bytes / ring->header->row_bytes);
}

static void free_store(struct store *store, const struct pinner *pinner)
{
    struct shm_store *own = (struct shm_store *)store;
    if (store->memory == own->ring->rows)
        pinner->disown(pinner->user, store->memory);
    else
        pinner->unpin(pinner->user, store->memory, own->ring->rows_bytes);
    shm_ring_unref(own->ring);
    series_unref(own->series);
    free(own);
}

/* A reader that lags must be able to go by the newest sidecar, for all but the tuning and the time.
 */
static bool means_the_same(const struct series *a, const struct series *b)
{
    bool is_same = a->segment.rate_hz == b->segment.rate_hz && a->hop == b->hop &&
                   a->average == b->average && a->power_scale == b->power_scale &&
                   a->output->threshold_db == b->output->threshold_db;
    for (unsigned i = 0; i < a->layout.n_signals; i++)
        is_same &= a->segment.signals[i].id == b->segment.signals[i].id &&
                   series_calibration_db(a, i) == series_calibration_db(b, i);
    return is_same;
}

static bool can_go_on(const struct shm_store *own, const struct queue_need *need, size_t n_slots)
{
    const struct row_layout *a = &own->series->layout, *b = &need->series->layout;
    return a->n_signals == b->n_signals && a->bins == b->bins && a->products == b->products &&
           own->ring->header->n_slots == n_slots && own->spare_rows >= need->batch_rows &&
           (!own->store.reserved || means_the_same(own->series, need->series));
}

static int shm_provide(void *lasting, struct queue *queue, const struct queue_need *need,
                       struct error *err)
{
    struct shm *shm = lasting;
    const struct row_layout *layout = &need->series->layout;
    size_t n_slots = MAX(need->bytes / layout->bytes, 4 * need->batch_rows);
    struct shm_store *own = (struct shm_store *)queue->store;
    if (own && can_go_on(own, need, n_slots)) {
        series_unref(own->series);
        own->series = series_ref(need->series);
        return 0;
    }

    char tail[16];
    snprintf(tail, sizeof(tail), ".%u", shm->drafts++);
    struct shm_ring *ring;
    if (shm_ring_create(&ring, path_of(shm->name, tail).text, layout, n_slots, need->batch_rows,
                        err) < 0)
        return -1;
    const struct pinner *pinner = &queue->pinner;
    uint8_t *memory = ring->rows;
    if (!pinner->adopt(pinner->user, memory, ring->rows_bytes)) {
        log_repeating(LEVEL_WARNING,
                      "the GPU cannot write into shm:%s, so its rows take one more copy",
                      shm->name);
        memory = pinner->pin(pinner->user, ring->rows_bytes);
    }
    if (!memory) {
        shm_ring_unref(ring);
        return error_set(err, "no pinned memory for shm:%s; lower its ring_size", shm->name);
    }
    /* Half of the ring always holds rows that can be read. */
    own = memory_new(1, sizeof(*own));
    *own = (struct shm_store){{memory, n_slots * layout->bytes, n_slots / 2 * layout->bytes,
                               .claim = claim, .free = free_store},
                              ring,
                              series_ref(need->series),
                              need->batch_rows};
    queue_install(queue, &own->store);
    return 0;
}

static int shm_begin(struct output_file *file, struct error *err)
{
    file->state = shm_ring_ref(((struct shm_store *)file->parcel->room.store)->ring);
    return 0;
}

/* Named only now, so that no reader finds it without its sidecar. */
static int shm_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                     struct error *err)
{
    struct shm *shm = file->lasting;
    struct shm_ring *ring = file->state;
    if (ring != shm->shown) {
        if (shm_ring_show(ring, shm->shown, path_of(shm->name, "").text, err) < 0)
            return -1;
        shm_ring_unref(shm->shown);
        shm->shown = shm_ring_ref(ring);
    }
    uint64_t index = file->parcel->room.end / ring->header->row_bytes - n_rows;
    shm_ring_publish(ring, index, rows, n_rows, file->parcel->arrival_ns);
    file->rows += n_rows;
    return 0;
}

static int shm_keep_sidecar(const struct output_file *file, const json_t *sidecar,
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

const struct output_ops output_shm = {
    .name = "shm:",
    .check = shm_check,
    .open = shm_take_name,
    .close = shm_close,
    .ring_bytes = shm_ring_bytes,
    .provide = shm_provide,
    .begin = shm_begin,
    .write = shm_write,
    .keep_sidecar = shm_keep_sidecar,
    .release = shm_release,
};
