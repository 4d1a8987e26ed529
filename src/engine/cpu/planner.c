#include "engine/cpu/planner.h"

#include "base/temp_file.h"
#include "base/text.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Small sizes are one codelet anyway, and large ones take too long to measure. */
    SMALLEST_MEASURED = 256,
    LARGEST_MEASURED = 1 << 16,
};

/* FFTW's planner takes one thread at a time. */
static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;

struct problem {
    int size;
    bool is_complex;
    float *frame;
    fftwf_complex *spectrum;
};

static fftwf_plan plan(const struct problem *problem, unsigned flags)
{
    flags |= FFTW_DESTROY_INPUT;
    if (problem->is_complex)
        return fftwf_plan_dft_1d(problem->size, (fftwf_complex *)problem->frame, problem->spectrum,
                                 FFTW_FORWARD, flags);
    return fftwf_plan_dft_r2c_1d(problem->size, problem->frame, problem->spectrum, flags);
}

static bool make_wisdom_path(const struct problem *problem, char path[PATH_MAX])
{
    const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    *path = '\0';
    if (cache && *cache == '/')
        text_append(path, PATH_MAX, "%s", cache);
    else if (home && *home == '/')
        text_append(path, PATH_MAX, "%s/.cache", home);
    else
        return false;
    mkdir(path, 0700);
    text_append(path, PATH_MAX, "/wirefft");
    mkdir(path, 0700);
    text_append(path, PATH_MAX, "/%c%d.wisdom", problem->is_complex ? 'c' : 'r', problem->size);
    return true;
}

/* Returns NULL if the wisdom file is missing, or comes from another FFTW build or processor. */
static fftwf_plan plan_from_wisdom(const struct problem *problem, const char *path)
{
    fftwf_forget_wisdom();
    return fftwf_import_wisdom_from_filename(path) ? plan(problem, FFTW_MEASURE | FFTW_WISDOM_ONLY)
                                                   : NULL;
}

/* Measures a plan and saves its wisdom at `path`. If two processes create the file at once, only
 * the first succeeds, so both use the same plan. */
static void measure_and_save(const struct problem *problem, const char *path, bool replaces)
{
    struct temp_file temp_file = {0};
    int fd = temp_file_create(&temp_file, path, 0600);
    if (fd < 0)
        return;
    close(fd);
    fftwf_forget_wisdom();
    fftwf_destroy_plan(plan(problem, FFTW_MEASURE));
    if (fftwf_export_wisdom_to_filename(temp_file.path))
        temp_file_publish(&temp_file, path, replaces ? TEMP_FILE_REPLACE : TEMP_FILE_KEEP);
    temp_file_discard(&temp_file);
}

static fftwf_plan find_plan(struct problem problem)
{
    int size = problem.size;
    char path[PATH_MAX];
    fftwf_plan found = NULL;
    /* Only powers of two are measured, because sizes with large prime factors take too long. */
    bool is_power_of_two = (size & (size - 1)) == 0;
    if (is_power_of_two && size >= SMALLEST_MEASURED && size <= LARGEST_MEASURED &&
        make_wisdom_path(&problem, path)) {
        bool exists = access(path, F_OK) == 0;
        if (!exists || !(found = plan_from_wisdom(&problem, path))) {
            measure_and_save(&problem, path, exists);
            found = plan_from_wisdom(&problem, path);
        }
    }
    fftwf_forget_wisdom();
    return found ? found : plan(&problem, FFTW_ESTIMATE);
}

fftwf_plan planner_plan(int size, bool is_complex)
{
    struct problem problem = {size, is_complex, fftwf_alloc_real(2 * (size_t)size),
                              fftwf_alloc_complex((size_t)size)};
    pthread_mutex_lock(&planner);
    fftwf_plan found = problem.frame && problem.spectrum ? find_plan(problem) : NULL;
    pthread_mutex_unlock(&planner);
    fftwf_free(problem.frame);
    fftwf_free(problem.spectrum);
    return found;
}

void planner_destroy(fftwf_plan plan)
{
    pthread_mutex_lock(&planner);
    fftwf_destroy_plan(plan);
    pthread_mutex_unlock(&planner);
}
