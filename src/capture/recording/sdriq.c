/* Parses the header of SDRangel's .sdriq files. It has no signature, but ends in a checksum. */
#include "capture/recording/kinds.h"

#include <zlib.h>

enum {
    RATE_AT = 0,
    FREQUENCY_AT = 4,
    START_AT = 12,
    BITS_AT = 20,
    CRC_AT = 28,
    HEADER_BYTES = 32,
};

static bool has_header(struct reader *reader)
{
    return reader_peek(reader, HEADER_BYTES) &&
           crc32(0, reader->next, CRC_AT) == load_le32(reader->next + CRC_AT);
}

bool sdriq_recognises(struct reader *reader)
{
    return text_ends_with(reader->name, ".sdriq") || has_header(reader);
}

int sdriq_open(struct recording *recording, struct reader *reader, const struct config *config,
               struct error *err)
{
    if (!has_header(reader))
        return error_usage(err,
                           "the header of %s fails its checksum: it is damaged, or from an "
                           "SDRangel before 4.2.1; SDRangel's rescuesdriq mends it",
                           reader->name);
    const uint8_t *header = reader->next;
    uint32_t rate_hz = load_le32(header + RATE_AT), bits = load_le32(header + BITS_AT);
    if (bits != 16 && bits != 24)
        return error_usage(err, "the header of %s gives samples of %u bits, not 16 or 24",
                           reader->name, bits);
    recording->context = (struct context){
        .known = CONTEXT_FORMAT | (rate_hz ? CONTEXT_RATE : 0),
        .rate_hz = rate_hz,
        .format = {bits == 24 ? 32 : 16, .is_complex = true, .scale_bits = bits == 24 ? 24 : 0},
    };
    /* SDRangel wrote seconds before 6.16.2, and milliseconds since. */
    uint64_t start = load_le64(header + START_AT);
    long double unit_ns = start >> 32 ? NS_PER_MS : NS_PER_S;
    *recording->pieces = (struct piece){
        .skip_bytes = HEADER_BYTES,
        .bytes = TO_THE_END,
        .has_frequency = true,
        .frequency_hz = (double)load_le64(header + FREQUENCY_AT),
        .start = recording_instant(start ? start * unit_ns : -1),
    };
    return 0;
}
