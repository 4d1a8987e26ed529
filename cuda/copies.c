#include "copies.h"

#include "base/clock.h"
#include "base/random.h"
#include "status.h"

#include <stdlib.h>

enum {
    /* As the benchmark's ring, so that caches favour neither. */
    COPY_BYTES = 512 << 20,
    COPIES = 2,
    ROUNDS = 7,
};

/* Index 0 goes to the GPU and 1 comes back. */
struct ways {
    void *host[2], *device[2];
    cudaStream_t streams[2];
};

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int median_rate(const struct ways *ways, bool up, bool down, double *rate, struct error *err)
{
    double rates[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        int64_t begun_ns = clock_monotonic_ns();
        for (int i = 0; i < COPIES; i++) {
            if (up)
                TRY_CUDA(cudaMemcpyAsync, ways->device[0], ways->host[0], COPY_BYTES,
                         cudaMemcpyHostToDevice, ways->streams[0]);
            if (down)
                TRY_CUDA(cudaMemcpyAsync, ways->host[1], ways->device[1], COPY_BYTES,
                         cudaMemcpyDeviceToHost, ways->streams[1]);
        }
        TRY_CUDA(cudaStreamSynchronize, ways->streams[0]);
        TRY_CUDA(cudaStreamSynchronize, ways->streams[1]);
        rates[round] = 8e9 * COPY_BYTES * COPIES / (double)(clock_monotonic_ns() - begun_ns);
    }
    qsort(rates, ROUNDS, sizeof(*rates), compare);
    *rate = rates[ROUNDS / 2];
    return 0;
}

static int time_ways(struct ways *ways, struct copy_rates *rates, struct error *err)
{
    uint64_t seed = 1;
    for (int way = 0; way < 2; way++) {
        TRY_CUDA(cudaHostAlloc, &ways->host[way], COPY_BYTES, cudaHostAllocDefault);
        TRY_CUDA(cudaMalloc, &ways->device[way], COPY_BYTES);
        TRY_CUDA(cudaStreamCreateWithFlags, &ways->streams[way], cudaStreamNonBlocking);
        for (size_t i = 0; i < COPY_BYTES / sizeof(uint64_t); i++)
            ((uint64_t *)ways->host[way])[i] = random_next(&seed);
        TRY_CUDA(cudaMemcpy, ways->device[way], ways->host[way], COPY_BYTES,
                 cudaMemcpyHostToDevice);
    }
    if (median_rate(ways, true, false, &rates->upload, err) < 0 ||
        median_rate(ways, false, true, &rates->download, err) < 0)
        return -1;
    return median_rate(ways, true, true, &rates->both_ways, err);
}

int copies_time(struct copy_rates *rates, struct error *err)
{
    struct ways ways = {0};
    int rc = time_ways(&ways, rates, err);
    for (int way = 0; way < 2; way++) {
        if (ways.streams[way])
            cudaStreamDestroy(ways.streams[way]);
        cudaFree(ways.device[way]);
        cudaFreeHost(ways.host[way]);
    }
    return rc;
}
