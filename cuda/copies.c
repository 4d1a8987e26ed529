#include "copies.h"

#include "base/clock.h"
#include "base/random.h"
#include "status.h"

#include <stdlib.h>

enum {
    /* The size of the benchmark's ring, so that caches favour neither measurement. */
    COPY_BYTES = 512 << 20,
    COPIES = 2,
    ROUNDS = 7,
};

/* Index 0 is host to device, and index 1 is device to host. */
struct directions {
    void *host[2], *device[2];
    cudaStream_t streams[2];
};

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int median_rate(const struct directions *directions, bool up, bool down, double *rate,
                       struct error *err)
{
    double rates[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        int64_t begun_ns = clock_monotonic_ns();
        for (int i = 0; i < COPIES; i++) {
            if (up)
                TRY_CUDA(cudaMemcpyAsync, directions->device[0], directions->host[0], COPY_BYTES,
                         cudaMemcpyHostToDevice, directions->streams[0]);
            if (down)
                TRY_CUDA(cudaMemcpyAsync, directions->host[1], directions->device[1], COPY_BYTES,
                         cudaMemcpyDeviceToHost, directions->streams[1]);
        }
        TRY_CUDA(cudaStreamSynchronize, directions->streams[0]);
        TRY_CUDA(cudaStreamSynchronize, directions->streams[1]);
        rates[round] = 8e9 * COPY_BYTES * COPIES / (double)(clock_monotonic_ns() - begun_ns);
    }
    qsort(rates, ROUNDS, sizeof(*rates), compare);
    *rate = rates[ROUNDS / 2];
    return 0;
}

static int time_directions(struct directions *directions, struct copy_rates *rates,
                           struct error *err)
{
    uint64_t seed = 1;
    for (int direction = 0; direction < 2; direction++) {
        TRY_CUDA(cudaHostAlloc, &directions->host[direction], COPY_BYTES, cudaHostAllocDefault);
        TRY_CUDA(cudaMalloc, &directions->device[direction], COPY_BYTES);
        TRY_CUDA(cudaStreamCreateWithFlags, &directions->streams[direction], cudaStreamNonBlocking);
        for (size_t i = 0; i < COPY_BYTES / sizeof(uint64_t); i++)
            ((uint64_t *)directions->host[direction])[i] = random_next(&seed);
        TRY_CUDA(cudaMemcpy, directions->device[direction], directions->host[direction], COPY_BYTES,
                 cudaMemcpyHostToDevice);
    }
    if (median_rate(directions, true, false, &rates->upload, err) < 0 ||
        median_rate(directions, false, true, &rates->download, err) < 0)
        return -1;
    return median_rate(directions, true, true, &rates->both_ways, err);
}

int copies_time(struct copy_rates *rates, struct error *err)
{
    struct directions directions = {0};
    int rc = time_directions(&directions, rates, err);
    for (int direction = 0; direction < 2; direction++) {
        if (directions.streams[direction])
            cudaStreamDestroy(directions.streams[direction]);
        cudaFree(directions.device[direction]);
        cudaFreeHost(directions.host[direction]);
    }
    return rc;
}
