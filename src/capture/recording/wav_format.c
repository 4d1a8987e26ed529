#include "capture/recording/wav_format.h"

#include <sndfile.h>

/* Virtual I/O for libsndfile: a file that is long enough for any samples, of which only the header
 * can be read. */
struct cursor {
    const uint8_t *header;
    sf_count_t header_bytes, at, length;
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
    bytes = MIN(bytes, cursor->header_bytes - cursor->at);
    if (bytes <= 0)
        return 0;
    memcpy(buffer, cursor->header + cursor->at, (size_t)bytes);
    cursor->at += bytes;
    return bytes;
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

int wav_read_format(const uint8_t *chunk, size_t bytes, const struct config *config,
                    struct context *context, struct error *err)
{
    /* libsndfile gives up on sizes and chunks that recorders really write, so it gets a plain file
     * with the same format. */
    uint8_t header[256] = "RIFF\0\0\0\1WAVE";
    const size_t chunk_at = 12, data_bytes = 8;
    if (chunk_at + bytes + data_bytes > sizeof(header))
        return error_usage(err, "its fmt chunk has %zu bytes", bytes);
    memcpy(mempcpy(header + chunk_at, chunk, bytes), "data\0\0\1\0", data_bytes);
    struct cursor cursor = {header, (sf_count_t)(chunk_at + bytes + data_bytes), .length = 1 << 24};
    SF_VIRTUAL_IO io = {cursor_length, cursor_seek, cursor_read, NULL, cursor_tell};
    SF_INFO info = {0};
    SNDFILE *file = sf_open_virtual(&io, SFM_READ, &info, &cursor);
    if (!file)
        return error_usage(err, "%s", sf_strerror(NULL));
    sf_close(file);
    struct format format = sample_format(&info);
    if (!format.bits)
        return error_usage(err, "it is compressed; convert it to PCM or floats");
    bool is_complex =
        config->input.format.bits ? config->input.format.is_complex : format.is_complex;
    *context = (struct context){
        .known = CONTEXT_RATE | CONTEXT_FORMAT | CONTEXT_INTERLEAVE,
        .rate_hz = info.samplerate,
        .format = format,
        .interleave = (unsigned)MAX(info.channels / (is_complex ? 2 : 1), 1),
    };
    return 0;
}
