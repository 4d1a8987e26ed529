#include "tools/bench/verify_iq.h"

#include "engine/iq.h"
#include "output/chunk_flags.h"

bool iq_excerpt_take(struct iq_excerpt *excerpt, const struct chunk *chunk)
{
    const struct row_desc *row_desc = chunk->row_desc;
    const struct reduction work = {row_desc->layout, .n_rows = (uint32_t)chunk->n_rows,
                                   .rows = chunk->reservation.rows};
    struct format format = work.layout.iq_format;
    bool is_bare = work.layout.packing != PACKING_ROWS;
    uint32_t row = iq_rows(&work) - 1, last_signal = work.layout.n_signals - 1,
             end = is_bare ? work.n_rows
                           : (uint32_t)MIN(work.layout.iq_samples,
                                           config_frame_samples(&row_desc->output->fft)),
             first = end - MIN(end, CHECKED_SAMPLES);
    for (unsigned which = 0; which < 2; which++)
        if (is_bare
                ? chunk_find_missing(chunk, which * last_signal, (struct range){first, end}).begin <
                      end
                : !row_frames(&work.layout,
                              reduction_field(&work, row, 0))[which ? last_signal : 0])
            return false;
    excerpt->first = chunk->first_sample + row * row_desc_step(row_desc) + first;
    excerpt->count = end - first;
    for (unsigned which = 0; which < 2; which++) {
        for (uint32_t n = first; n < end; n++) {
            const uint8_t *sample = iq_sample(&work, row, which * last_signal, n);
            double parts[2] = {0};
            for (unsigned part = 0; part <= format.is_complex; part++)
                parts[part] = sample_value(format, sample_code(format, sample, UINT64_MAX, part));
            excerpt->numbers[which][n - first] = parts[0] + parts[1] * I;
        }
    }
    return true;
}

static double excess(struct format format, double number, double truth)
{
    double half = ldexp(1, (int)format.bits - 1);
    return format.kind == NUMBER_FLOAT
               ? number - truth
               : fdim(fabs(number - fmax(-half, fmin(truth, half - 1))), 0.5);
}

double iq_excerpt_error(const struct iq_excerpt *excerpt, const struct traffic *traffic,
                        const struct row_desc *row_desc)
{
    struct format format = row_desc->layout.iq_format;
    double error = 0;
    for (unsigned which = 0; which < 2; which++) {
        double complex truth[CHECKED_SAMPLES];
        if (!sent_samples(traffic, row_desc, which * (row_desc->layout.n_signals - 1),
                          excerpt->first, excerpt->count, truth))
            return INFINITY;
        double squares = 0, largest = 0;
        for (size_t n = 0; n < excerpt->count; n++) {
            double complex number = excerpt->numbers[which][n],
                           due = truth[n] / row_desc->complex_scale;
            double own = hypot(excess(format, creal(number), creal(due)),
                               excess(format, cimag(number), cimag(due)));
            largest = isnan(own) ? INFINITY : fmax(largest, own);
            squares += pow(cabs(due), 2);
        }
        error = fmax(error, largest / sqrt(squares / (double)excerpt->count));
    }
    return error;
}
