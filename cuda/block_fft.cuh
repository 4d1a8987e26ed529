// An FFT of a power of two within one thread block, in Stockham's order.
//
// Each of points / 16 threads holds 16 values in registers. Before and after, value j of thread t
// is point t + j * threads. The first pass has radix 2, 4, 8 or 16, and the others 16. Between
// passes the values go through shared memory.
#pragma once

constexpr unsigned thread_points = 16;

inline __device__ float2 operator+(float2 a, float2 b)
{
    return make_float2(a.x + b.x, a.y + b.y);
}

inline __device__ float2 operator-(float2 a, float2 b)
{
    return make_float2(a.x - b.x, a.y - b.y);
}

inline __device__ float2 operator*(float2 a, float2 b)
{
    return make_float2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

inline __device__ float2 conjugate(float2 a)
{
    return make_float2(a.x, -a.y);
}

// Returns exp(-2 pi i k / n).
inline __device__ float2 root_of_unity(unsigned k, unsigned n)
{
    float2 root;
    sincospif(-2.0F * (float)k / (float)n, &root.y, &root.x);
    return root;
}

// Multiplies by exp(-2 pi i k / 32), for a constant k below 16.
inline __device__ float2 rotate(float2 a, unsigned k)
{
    constexpr float cosines[] = {1.0F,         0.980785280F, 0.923879533F,
                                 0.831469612F, 0.707106781F, 0.555570233F,
                                 0.382683432F, 0.195090322F, 0.0F};
    if (k >= 8)
        a = make_float2(a.y, -a.x);
    return k % 8 ? a * make_float2(cosines[k % 8], -cosines[8 - k % 8]) : a;
}

// Keeps the compiler from computing what follows from this value before a loop, which would take
// more registers than there are.
inline __device__ float2 not_hoisted(float2 a)
{
    asm volatile("" : "+f"(a.x), "+f"(a.y));
    return a;
}

template <unsigned n> __device__ void small_dft(float2 (&values)[n])
{
    if constexpr (n > 1) {
        float2 even[n / 2], odd[n / 2];
#pragma unroll
        for (unsigned i = 0; i < n / 2; i++) {
            even[i] = values[2 * i];
            odd[i] = values[2 * i + 1];
        }
        small_dft(even);
        small_dft(odd);
#pragma unroll
        for (unsigned k = 0; k < n / 2; k++) {
            float2 turned = rotate(odd[k], 32 / n * k);
            values[k] = even[k] + turned;
            values[k + n / 2] = even[k] - turned;
        }
    }
}

constexpr __host__ __device__ unsigned count_later_passes(unsigned points)
{
    return points > 16 ? 1 + count_later_passes(points / 16) : 0;
}

template <unsigned points> struct block_fft {
    static constexpr unsigned threads = points / thread_points;
    // One spare point in 17 spreads every access over all banks.
    static constexpr unsigned shared_points = points + points / 16;
    static constexpr unsigned later_passes = count_later_passes(points);
    static constexpr unsigned first_radix = points >> 4 * later_passes;

    float2 *shared;
    unsigned thread;
    // The first and fourth power of each pass's twiddle factor. The others are products of these,
    // which is cheaper than loading them and nearly as exact.
    float2 first_powers[later_passes], fourth_powers[later_passes];
    float2 real_root;

    __device__ block_fft(float2 *shared_memory, unsigned index)
        : shared(shared_memory), thread(index), real_root(root_of_unity(index, 2 * points))
    {
#pragma unroll
        for (unsigned pass = 0; pass < later_passes; pass++) {
            unsigned done = first_radix << 4 * pass;
            first_powers[pass] = root_of_unity(thread % done, 16 * done);
            fourth_powers[pass] = root_of_unity(thread % done, 4 * done);
        }
    }

    // All indices here are sums whose terms can be padded apart, so the constant ones cost nothing.
    static constexpr __device__ unsigned padded(unsigned index)
    {
        return index + index / 16;
    }

    __device__ void first_pass(const float2 (&values)[thread_points]) const
    {
        constexpr unsigned butterflies = thread_points / first_radix;
        float2 *out = shared + padded(thread * first_radix);
#pragma unroll
        for (unsigned i = 0; i < butterflies; i++) {
            float2 group[first_radix];
#pragma unroll
            for (unsigned r = 0; r < first_radix; r++)
                group[r] = values[i + r * butterflies];
            small_dft(group);
#pragma unroll
            for (unsigned r = 0; r < first_radix; r++)
                out[padded(i * threads * first_radix) + r] = group[r];
        }
    }

    __device__ void later_pass(float2 (&values)[thread_points], unsigned pass) const
    {
        float2 low[4] = {{}, not_hoisted(first_powers[pass])},
               high[4] = {{}, not_hoisted(fourth_powers[pass])};
#pragma unroll
        for (unsigned i = 2; i < 4; i++) {
            low[i] = low[i - 1] * low[1];
            high[i] = high[i - 1] * high[1];
        }
        __syncthreads();
        const float2 *in = shared + padded(thread);
#pragma unroll
        for (unsigned r = 0; r < thread_points; r++) {
            values[r] = in[padded(r * threads)];
            if (r)
                values[r] = values[r] * (r < 4   ? low[r]
                                         : r % 4 ? low[r % 4] * high[r / 4]
                                                 : high[r / 4]);
        }
        small_dft(values);
        if (pass + 1 == later_passes)
            return;
        unsigned done = first_radix << 4 * pass;
        float2 *out = shared + padded(thread / done * done * 16 + thread % done);
        __syncthreads();
#pragma unroll
        for (unsigned r = 0; r < thread_points; r++)
            out[padded(r * done)] = values[r];
    }

    // The whole block must call this, and synchronise before it does so again.
    __device__ void transform(float2 (&values)[thread_points]) const
    {
        first_pass(values);
#pragma unroll
        for (unsigned pass = 0; pass < later_passes; pass++)
            later_pass(values, pass);
    }

    // Turns the transform of pairs of real samples into that of the samples. Afterwards value j
    // holds bin real_bin(j). Returns bin points / 2 in thread 0.
    __device__ float2 separate_real(float2 (&values)[thread_points]) const
    {
        constexpr unsigned half = thread_points / 2;
        float2 middle = conjugate(values[half]), root = not_hoisted(real_root);
        root = make_float2(0.5F * root.x, 0.5F * root.y);
        __syncthreads();
#pragma unroll
        for (unsigned j = half; j < thread_points; j++)
            shared[thread + j * threads] = values[j];
        if (thread == 0)
            shared[points] = values[0];
        __syncthreads();
#pragma unroll
        for (unsigned j = 0; j < half; j++) {
            float2 a = values[j], b = conjugate(shared[points - thread - j * threads]);
            float2 sum = a + b, difference = a - b;
            float2 odd = rotate(root, j) * make_float2(difference.y, -difference.x);
            values[j] = make_float2(fmaf(0.5F, sum.x, odd.x), fmaf(0.5F, sum.y, odd.y));
            values[j + half] = make_float2(fmaf(0.5F, sum.x, -odd.x), fmaf(-0.5F, sum.y, odd.y));
        }
        return middle;
    }

    __device__ unsigned real_bin(unsigned j) const
    {
        constexpr unsigned half = thread_points / 2;
        return j < half ? thread + j * threads : points - thread - (j - half) * threads;
    }
};
