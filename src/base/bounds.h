/* bounds.h: the program's fixed limits, and small arithmetic helpers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    MAX_SOURCES = 64,
    MAX_SUBSTREAMS = 1024,
    MAX_CHANNELS = 1 << 18, /* of a channelised signal */
    MAX_SIGNALS = 4096,
    MAX_LISTED_OUTPUTS = 64,
    MAX_OUTPUTS = MAX_LISTED_OUTPUTS + 2, /* plus the detector's and the live view's */
    MAX_MATCHES = 16,
    MAX_HEADER_FIELDS = 16, /* that are copied into rows */
    MAX_TAPS = 32,
    MAX_TUNED_FREQUENCIES = 1024,
    MAX_DECIMATION = 65536,
    TUNER_POINTS = 256, /* tuned samples that one frame of a tuner spans */
    MAX_STREAMS = 32,
    MAX_THREADS = 64,
    MAX_DATAGRAM = 65536,
};

/* Marks a function that compiles as C and as CUDA. */
#ifdef __CUDACC__
#define BOTH_ENGINES static inline __host__ __device__
#else
#define BOTH_ENGINES static inline
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

static inline size_t round_up(size_t value, size_t step)
{
    return (value + step - 1) / step * step;
}

static inline size_t next_power_of_two(size_t value)
{
    size_t power = 1;
    while (power < value)
        power *= 2;
    return power;
}
