/* Finds the samples among the chunks of a WAV or RF64 file.
 *
 * There may be many data chunks, and a chunk's size is too small if the writer was streaming, was
 * killed or overflowed 32 bits. So what follows the samples is more samples unless it is a chunk.
 */
#include "capture/recording/kinds.h"

#include "base/log.h"
#include "base/memory.h"
#include "capture/recording/wav_chunks.h"
#include "capture/recording/wav_format.h"

#include <ctype.h>
#include <unistd.h>

enum {
    RIFF_HEADER_BYTES = 12,
    DS64_DATA_SIZE_AT = 16,
    ID3V1_BYTES = 128,
    MAX_TRAILER_BYTES = 16384,
    /* Enough to reach a KiwiSDR's first good stamp. */
    KIWI_LOOKAHEAD = 4096,
};

struct wav {
    double bytes_per_s;
    bool is_in_samples; /* the last piece ended with samples, and not with another chunk */
    bool has_overrun;
    struct kiwi_clock kiwi;
};

bool wav_recognises(struct reader *reader)
{
    return reader_starts_with(reader, "RIFF") || reader_starts_with(reader, "RF64");
}

static bool is_named(const uint8_t *chunk, const char *name)
{
    return memcmp(chunk, name, 4) == 0;
}

/* Returns a chunk's length with its header and padding. */
static uint64_t chunk_bytes(const uint8_t *chunk)
{
    uint64_t size = load_le32(chunk + 4);
    return CHUNK_HEADER_BYTES + size + size % 2;
}

/* Until they know the size, writers put nearly 2^31, nearly 2^32 or four dashes there. */
static bool is_placeholder(uint32_t size)
{
    return (size > MIB && (size + MIB) % (1U << 31) < 2 * MIB) || size == 0x2D2D2D2D;
}

static bool has_chunk_name(struct reader *reader, size_t at)
{
    for (size_t i = at; i < at + 4; i++)
        if (!reader_peek(reader, at + CHUNK_HEADER_BYTES) ||
            !(isalnum(reader->next[i]) || reader->next[i] == ' ' || reader->next[i] == '_'))
            return false;
    return true;
}

static bool is_known_chunk(const uint8_t *chunk)
{
    static const char names[][5] = {"data", "kiwi", "LIST", "id3 ", "ID3 ", "JUNK",
                                    "auxi", "bext", "cue ", "iXML", "_PMX"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_named(chunk, names[i]))
            return true;
    return false;
}

/* Returns whether the input ends at `at`, or one byte of padding before it. */
static bool ends_at(struct reader *reader, uint64_t at)
{
    if (reader->is_regular)
        return (uint64_t)reader->offset + at - (uint64_t)reader->size <= 1;
    return at < READER_LOOKAHEAD && !reader_peek(reader, at + 1) && at - reader->ahead <= 1;
}

/* Samples may spell a name, so an unknown one must have a size that leads to another or to the
 * end. */
static bool is_chunk(struct reader *reader, size_t at)
{
    if (!has_chunk_name(reader, at))
        return false;
    uint64_t end = at + chunk_bytes(reader->next + at);
    return is_known_chunk(reader->next + at) || ends_at(reader, end) || has_chunk_name(reader, end);
}

/* Tagging programs append ID3 tags with no chunk around them. */
static bool is_tag(struct reader *reader)
{
    return reader_starts_with(reader, "ID3\3") || reader_starts_with(reader, "ID3\4") ||
           (reader_starts_with(reader, "TAG") && ends_at(reader, ID3V1_BYTES));
}

/* Returns the length of the known chunks at the end of a regular file. */
static uint64_t measure_trailer(const struct reader *reader)
{
    uint8_t tail[MAX_TRAILER_BYTES];
    size_t bytes = MIN(sizeof(tail), (size_t)(reader->size - reader->offset)), start = bytes;
    if (pread(reader->fd, tail, bytes, reader->size - (off_t)bytes) != (ssize_t)bytes)
        return 0;
    for (size_t at = bytes; at-- > 0;)
        if (at + CHUNK_HEADER_BYTES <= start && at + chunk_bytes(tail + at) - start <= 1 &&
            is_known_chunk(tail + at))
            start = at;
    return bytes - start;
}

/* Makes the piece for samples that go on past their chunk's size. A size that overflowed is short
 * by a multiple of 2^32, so look for a chunk again after that. */
static void overrun(struct wav *wav, struct reader *reader, struct piece *piece)
{
    if (!wav->has_overrun && piece->bytes)
        log_info("%s goes on past the size in its header; the rest is read as samples",
                 reader->name);
    wav->has_overrun = true;
    piece->bytes = UINT64_C(1) << 32;
    piece->may_end_early = true;
    if (reader->is_regular && reader->size > reader->offset)
        piece->bytes =
            MIN(piece->bytes, (uint64_t)(reader->size - reader->offset) - measure_trailer(reader));
}

static void take_data_chunk(struct piece *piece, const uint8_t *chunk)
{
    piece->skip_bytes += CHUNK_HEADER_BYTES;
    piece->bytes = load_le32(chunk + 4);
    piece->may_end_early = is_placeholder((uint32_t)piece->bytes);
}

static bool find_next_piece(struct recording *recording, struct reader *reader,
                            const struct config *config, struct piece *piece)
{
    struct wav *wav = recording->state;
    *piece = (struct piece){.bytes = piece->bytes,
                            .has_frequency = piece->has_frequency,
                            .frequency_hz = piece->frequency_hz,
                            .start = piece->bytes ? (struct instant){0} : piece->start};
    size_t at = piece->bytes % 2 && !is_chunk(reader, 0);
    if (!reader_peek(reader, at + 1) || is_tag(reader))
        return false;
    if (!is_chunk(reader, at)) {
        if (wav->is_in_samples)
            overrun(wav, reader, piece);
        else if (reader_peek(reader, CHUNK_HEADER_BYTES))
            log_warning("%s has bytes that are no chunk from byte %jd on; they are not read",
                        reader->name, (intmax_t)reader->offset);
        return wav->is_in_samples && piece->bytes;
    }

    if (is_named(reader->next + at, "kiwi") &&
        reader_peek(reader, at + 2 * (size_t)CHUNK_HEADER_BYTES + KIWI_STAMP_BYTES) &&
        load_le32(reader->next + at + 4) == KIWI_STAMP_BYTES) {
        kiwi_check_stamp(&wav->kiwi, reader->next + at, wav->bytes_per_s, &config->input, piece);
        at += CHUNK_HEADER_BYTES + KIWI_STAMP_BYTES;
    }
    piece->skip_bytes = at;
    piece->bytes = 0;
    wav->is_in_samples = is_named(reader->next + at, "data");
    if (wav->is_in_samples)
        take_data_chunk(piece, reader->next + at);
    else
        piece->skip_bytes += chunk_bytes(reader->next + at);
    piece->may_end_early |= !wav->is_in_samples;
    return true;
}

/* Reads the chunks up to the first samples, and makes those the piece. */
static int read_header(struct recording *recording, struct reader *reader,
                       const struct config *config, struct error *err)
{
    struct piece *piece = recording->pieces;
    uint64_t at = RIFF_HEADER_BYTES, rf64_bytes = TO_THE_END;
    while (reader_peek(reader, at + CHUNK_HEADER_BYTES) && !is_named(reader->next + at, "data")) {
        uint64_t bytes = chunk_bytes(reader->next + at);
        /* Some writers leave out the padding. */
        bytes -= load_le32(reader->next + at + 4) % 2 && !has_chunk_name(reader, at + bytes);
        if (reader_peek(reader, at + bytes)) {
            const uint8_t *chunk = reader->next + at;
            if (is_named(chunk, "ds64") && bytes >= DS64_DATA_SIZE_AT + 8)
                rf64_bytes = load_le64(chunk + DS64_DATA_SIZE_AT);
            if (is_named(chunk, "fmt ") &&
                wav_read_format(chunk, bytes, config, &recording->context, err) < 0)
                return -1;
            wav_read_chunk(chunk, piece);
        }
        at += bytes;
    }
    if (!reader_peek(reader, at + CHUNK_HEADER_BYTES))
        return error_usage(err, "there is no data chunk%s",
                           at < READER_LOOKAHEAD - CHUNK_HEADER_BYTES ? "" : " in its first MiB");
    if (!recording->context.known)
        return error_usage(err, "there is no fmt chunk before the samples");
    piece->skip_bytes = at;
    take_data_chunk(piece, reader->next + at);
    if (piece->bytes == UINT32_MAX && rf64_bytes != TO_THE_END) {
        piece->bytes = rf64_bytes;
        piece->may_end_early = false;
    }
    /* A placeholder may reach past the chunks that follow the samples. */
    if (piece->may_end_early && reader->is_regular && at + piece->bytes > (uint64_t)reader->size)
        piece->bytes = 0;
    return 0;
}

int wav_open(struct recording *recording, struct reader *reader, const struct config *config,
             struct error *err)
{
    struct wav *wav = recording->state = memory_new(1, sizeof(*wav));
    struct piece *piece = recording->pieces;
    recording->find_next_piece = find_next_piece;
    wav->is_in_samples = true;
    if (read_header(recording, reader, config, err) < 0) {
        error_prefix(err, "%s is not a readable WAV file", reader->name);
        return -1;
    }
    if (name_describe_wav(recording, reader->name, config, err) < 0)
        return -1;

    const struct context *context = &recording->context;
    wav->bytes_per_s =
        (double)context->rate_hz * context->interleave * format_sample_bits(context->format) / 8;
    uint64_t end = piece->skip_bytes + piece->bytes;
    if (piece->start.known && piece->bytes < KIWI_LOOKAHEAD &&
        reader_peek(reader, end + KIWI_LOOKAHEAD))
        kiwi_refine_start(piece, reader->next + end, KIWI_LOOKAHEAD,
                          (double)piece->bytes / wav->bytes_per_s);
    wav->kiwi.start = piece->start;
    return 0;
}
