/* Parses WAV and RF64 headers. Two channels are I and Q, and any other number of channels are real
 * signals. libsndfile reads only the header; the samples go to the engine unconverted. */
#include "capture/recording/kinds.h"

#include <sndfile.h>
#include <stdio.h>

/* Virtual I/O for libsndfile. It can read only the first READER_LOOKAHEAD bytes, and consumes none
 * of them. */
struct cursor {
    struct reader *reader;
    sf_count_t at, length;
};

static sf_count_t cursor_length(void *user)
{
    return ((struct cursor *)user)->length;
}

static sf_count_t cursor_tell(void *user)
{
    return ((struct cursor *)user)->at;
}

static sf_count_t cursor_seek(sf_count_t offset, int whence, void *user)
{
    struct cursor *cursor = user;
    sf_count_t from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? cursor->at : cursor->length;
    if (offset < -from || offset > INT64_MAX - from)
        return -1;
    return cursor->at = from + offset;
}

static sf_count_t cursor_read(void *buffer, sf_count_t bytes, void *user)
{
    struct cursor *cursor = user;
    if (cursor->at >= READER_LOOKAHEAD || bytes <= 0)
        return 0;
    reader_peek(cursor->reader, (size_t)(cursor->at + MIN(bytes, READER_LOOKAHEAD - cursor->at)));
    bytes = MAX(0, MIN(bytes, (sf_count_t)cursor->reader->ahead - cursor->at));
    memcpy(buffer, cursor->reader->next + cursor->at, (size_t)bytes);
    cursor->at += bytes;
    return bytes;
}

bool wav_recognises(struct reader *reader)
{
    return reader_starts_with(reader, "RIFF") || reader_starts_with(reader, "RF64");
}

static struct format sample_format(const SF_INFO *info)
{
    static const struct format formats[] = {
        [SF_FORMAT_PCM_U8] = {8, NUMBER_UNSIGNED},
        [SF_FORMAT_PCM_16] = {16},
        [SF_FORMAT_PCM_24] = {24},
        [SF_FORMAT_PCM_32] = {32},
        [SF_FORMAT_FLOAT] = {32, NUMBER_FLOAT},
        [SF_FORMAT_DOUBLE] = {64, NUMBER_FLOAT},
    };
    size_t encoding = (size_t)info->format & SF_FORMAT_SUBMASK;
    struct format format = encoding < COUNT_OF(formats) ? formats[encoding] : (struct format){0};
    format.is_complex = info->channels == 2;
    return format;
}

int wav_open(struct recording *recording, struct reader *reader, const struct config *config,
             struct error *err)
{
    struct cursor cursor = {reader, 0, reader->is_regular ? reader->size : INT64_C(1) << 60};
    SF_VIRTUAL_IO io = {cursor_length, cursor_seek, cursor_read, NULL, cursor_tell};
    SF_INFO info = {0};
    SNDFILE *file = sf_open_virtual(&io, SFM_READ, &info, &cursor);
    if (!file)
        return error_usage(err, "%s is not a readable WAV file: %s", reader->name,
                           sf_strerror(NULL));
    struct format format = sample_format(&info);
    bool is_found = format.bits && sf_seek(file, 0, SEEK_SET) == 0;
    uint64_t data_at = (uint64_t)cursor.at;
    sf_close(file);
    if (!is_found)
        return error_usage(err, "%s is a compressed WAV file; convert it to PCM or floats",
                           reader->name);

    bool is_complex =
        config->input.format.bits ? config->input.format.is_complex : format.is_complex;
    recording->kind = "wav";
    recording->context = (struct context){
        .known = CONTEXT_RATE | CONTEXT_FORMAT | CONTEXT_INTERLEAVE,
        .rate_hz = info.samplerate,
        .format = format,
        .interleave = (unsigned)MAX(info.channels / (is_complex ? 2 : 1), 1),
    };
    /* The header's length is wrong if the writer was streaming, was killed or overflowed 32 bits.
     * In those cases, read to the end of the file. */
    uint64_t bytes = (uint64_t)info.frames * (uint64_t)info.channels * (format.bits / 8);
    bool is_open_ended =
        bytes == 0 ||
        (reader->is_regular ? (uint64_t)reader->size - bytes > UINT32_MAX : bytes >= 0x7FF00000) ||
        (reader_starts_with(reader, "RIFF") && bytes >= 0xFFFF0000);
    recording->pieces->skip_bytes = data_at;
    recording->pieces->bytes = is_open_ended ? TO_THE_END : bytes;
    name_describe_wav(recording, reader->name, config);
    return 0;
}
