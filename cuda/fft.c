#include "fft.h"

#include "status.h"

size_t fft_bytes(const struct engine_shape *shape)
{
    /* With a large prime factor cuFFT pads to twice the size or more, and needs two such arrays. */
    uint32_t rest = shape->size;
    for (uint32_t factor = 2; factor <= 7; factor++)
        while (rest % factor == 0)
            rest /= factor;
    return (rest == 1 ? 1 : 8) * sizeof(float2) * shape->size * shape->n_signals *
           shape->max_frames;
}

int fft_open(struct fft *fft, const struct engine_shape *shape, cudaStream_t stream,
             struct error *err)
{
    fft->is_complex = shape->is_complex;
    size_t max_work_bytes = 0;
    for (uint32_t frames = shape->max_frames; frames; frames = frames > 1 ? (frames + 1) / 2 : 0) {
        cufftHandle *handle = &fft->plans[fft->n_plans].handle;
        TRY_CUFFT(cufftCreate, handle);
        fft->plans[fft->n_plans++].frames = frames;

        long long size = shape->size;
        size_t work_bytes = 0;
        TRY_CUFFT(cufftSetAutoAllocation, *handle, 0);
        TRY_CUFFT(cufftMakePlanMany64, *handle, 1, &size, NULL, 1, 0, NULL, 1, 0,
                  shape->is_complex ? CUFFT_C2C : CUFFT_R2C, (long long)frames * shape->n_signals,
                  &work_bytes);
        TRY_CUFFT(cufftSetStream, *handle, stream);
        max_work_bytes = MAX(max_work_bytes, work_bytes);
    }
    /* Plans on one stream never run at the same time, so they can share a work area. */
    if (max_work_bytes)
        TRY_CUDA(cudaMalloc, &fft->work_area, max_work_bytes);
    for (unsigned i = 0; i < fft->n_plans && max_work_bytes; i++)
        TRY_CUFFT(cufftSetWorkArea, fft->plans[i].handle, fft->work_area);
    return 0;
}

void fft_close(struct fft *fft)
{
    while (fft->n_plans)
        cufftDestroy(fft->plans[--fft->n_plans].handle);
    cudaFree(fft->work_area);
    fft->work_area = NULL;
}

int fft_run(const struct fft *fft, float2 *frames, float2 *spectra, uint32_t n_frames,
            struct error *err)
{
    unsigned at = 0;
    while (at + 1 < fft->n_plans && fft->plans[at + 1].frames >= n_frames)
        at++;
    if (fft->is_complex)
        TRY_CUFFT(cufftExecC2C, fft->plans[at].handle, frames, spectra, CUFFT_FORWARD);
    else
        TRY_CUFFT(cufftExecR2C, fft->plans[at].handle, (cufftReal *)frames, spectra);
    return 0;
}
