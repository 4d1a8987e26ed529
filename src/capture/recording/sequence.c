#include "capture/recording/sequence.h"

#include "capture/recording/kinds.h"

#include <math.h>

enum {
    /* A longer jump than this many files, or than input.max_gap, begins a new segment. */
    MAX_LOST_FILES = 16
};

static bool is_same_observation(const struct sequence *sequence, const struct context *context,
                                struct instant epoch)
{
    const struct context *last = &sequence->context;
    return sequence->has_begun && sequence->epoch.ns == epoch.ns &&
           last->rate_hz == context->rate_hz && format_equal(last->format, context->format) &&
           last->frequency_hz == context->frequency_hz && last->interleave == context->interleave &&
           last->interleave_run == context->interleave_run && last->inverted == context->inverted &&
           channels_equal(&last->channelised, &context->channelised);
}

static long double measure_bytes_per_s(const struct context *context,
                                       const struct input_config *input)
{
    return (input->sample_rate > 0 ? input->sample_rate : context->rate_hz) * context->interleave *
           channels_per_packet(&context->channelised) * format_sample_bits(context->format) / 8;
}

void sequence_link(struct sequence *sequence, const struct recording *recording,
                   const struct input_config *input, uint64_t file_bytes, struct piece *piece)
{
    const struct context context = recording_context(recording, piece);
    long double bytes_per_s = measure_bytes_per_s(&context, input);
    uint64_t block_bytes = recording_block_bytes(recording),
             offset = piece->has_offset ? piece->offset : sequence->next_offset;
    bool begins_block = piece->has_offset && recording->has_whole_blocks;
    /* A segment gets its time with its first samples, so one that has had none begins anew. */
    if (is_same_observation(sequence, &context, recording->epoch) &&
        sequence->next_offset > sequence->first_offset && offset >= sequence->next_offset &&
        offset - sequence->next_offset <=
            fmaxl(input->max_gap * bytes_per_s, MAX_LOST_FILES * (long double)file_bytes) &&
        !(begins_block && (offset - sequence->first_offset) % block_bytes)) {
        piece->missing_bytes = offset - sequence->next_offset;
        sequence->next_offset = offset;
        return;
    }
    offset = piece->offset;
    uint64_t unused =
        recording->has_whole_blocks ? 0 : (block_bytes - offset % block_bytes) % block_bytes;
    piece->skip_bytes += unused;
    offset += unused;
    piece->is_discontinuity = sequence->has_begun;
    if (recording->epoch.known && bytes_per_s > 0)
        piece->start =
            recording_instant(recording->epoch.ns + roundl(offset / bytes_per_s * NS_PER_S));
    *sequence = (struct sequence){true, context, recording->epoch, offset, offset};
}
