#include "capture/recording/gapped.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    MAX_BYTES = 1 << 20
};

/* Returns the samples up to where a gap of any substream begins or ends. */
static int64_t count_to_edge(struct recording *recording, int64_t sample)
{
    int64_t edge = INT64_MAX;
    for (struct ranges *gaps = recording->gaps; gaps < recording->gaps + recording->n_substreams;
         gaps++) {
        struct range passed;
        while (ranges_take_below(gaps, sample, &passed))
            continue;
        if (gaps->count)
            edge = MIN(edge, gaps->items->begin > sample ? gaps->items->begin : gaps->items->end);
    }
    return edge - sample;
}

static ssize_t read_fully(struct recording *recording, struct reader *reader, uint8_t *data,
                          size_t bytes, struct error *err)
{
    size_t total = 0;
    ssize_t got = 1;
    while (total < bytes &&
           (got = recording_read(recording, reader, data + total, bytes - total, err)) > 0)
        total += (size_t)got;
    return got < 0 ? -1 : (ssize_t)total;
}

ssize_t gapped_list(struct gapped *gapped, struct recording *recording, struct reader *reader,
                    struct block_writer *block_writer, size_t bytes, const struct packet *first,
                    struct error *err)
{
    if (!gapped->samples) {
        gapped->samples = memory_new(MAX_BYTES, 1);
        gapped->channel = memory_new(MAX_BYTES, 1);
    }
    size_t stride = format_sample_bits(recording->context.format) / 8 *
                    (size_t)recording->context.interleave,
           width = stride / recording->n_substreams;
    size_t count =
        MIN((MIN(bytes, MAX_BYTES - stride) + stride - 1) / stride, MAX(MAX_DATAGRAM / width, 1));
    count = MIN(count, (size_t)count_to_edge(recording, gapped->sample));
    ssize_t got = read_fully(recording, reader, gapped->samples, count * stride, err);
    count = (size_t)MAX(got, 0) / stride;

    uint64_t offset = block_writer->parser.bytes_seen;
    for (unsigned i = 0; i < recording->n_substreams && count; i++) {
        for (size_t n = 0; n < count; n++)
            memcpy(gapped->channel + n * width, gapped->samples + n * stride + i * width, width);
        block_writer->parser.bytes_seen = offset;
        struct packet *packet =
            block_writer_add(block_writer, gapped->channel, count * width, (int64_t)offset);
        if (!packet)
            continue;
        packet->substream += i;
        packet->timestamp = first->timestamp;
        packet->is_discontinuity = first->is_discontinuity;
        packet->is_invalid =
            ranges_cover(&recording->gaps[i], (struct range){gapped->sample, gapped->sample + 1});
    }
    gapped->sample += (int64_t)count;
    return got;
}

void gapped_free(struct gapped *gapped)
{
    free(gapped->samples);
    free(gapped->channel);
}
