/* status.h: converts CUDA and cuFFT status codes to struct error. */
#pragma once

#include "base/error.h"

#include <cuda_runtime_api.h>
#include <cufft.h>

static inline int status_cuda(cudaError_t status, const char *call, struct error *err)
{
    if (status == cudaSuccess)
        return 0;
    return error_set(err, "CUDA error: %s, in %s", cudaGetErrorString(status), call);
}

static inline int status_cufft(cufftResult status, const char *call, struct error *err)
{
    if (status == CUFFT_SUCCESS)
        return 0;
    if (status == CUFFT_ALLOC_FAILED)
        return error_set(err, "cuFFT ran out of GPU memory; lower fft.size or compute.streams");
    return error_set(err, "cuFFT error %d in %s", status, call);
}

/* Calls a CUDA or cuFFT function, and on failure returns -1 with `err` set. */
#define TRY_WITH(check, function, ...)                                                             \
    do {                                                                                           \
        if (check(function(__VA_ARGS__), #function, err) < 0)                                      \
            return -1;                                                                             \
    } while (0)
#define TRY_CUDA(...) TRY_WITH(status_cuda, __VA_ARGS__)
#define TRY_CUFFT(...) TRY_WITH(status_cufft, __VA_ARGS__)
