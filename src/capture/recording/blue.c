/* Parses the header of a Midas BLUE file, as X-Midas and NeXtMidas write it. */
#include "capture/recording/kinds.h"

#include "base/log.h"
#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HEADER_ORDER_AT = 4,
    DATA_ORDER_AT = 8,
    DETACHED_AT = 12,
    EXTENDED_BLOCK_AT = 24,
    EXTENDED_BYTES_AT = 28,
    DATA_START_AT = 32,
    DATA_BYTES_AT = 40,
    TYPE_AT = 48,
    FORMAT_AT = 52,
    TIME_CODE_AT = 56,
    KEYWORDS_AT = 164,
    KEYWORDS_BYTES = 92,
    X_START_AT = 256,
    X_DELTA_AT = 264,
    X_UNITS_AT = 272,
    FRAME_SAMPLES_AT = 276,
    Y_START_AT = 280,
    Y_DELTA_AT = 288,
    BLOCK_BYTES = 512,

    UNIT_SECONDS = 1,
    MAX_EXTENDED_BYTES = 16 << 20,
};

static const long double seconds_from_1950_to_1970 = 631152000;

struct fields {
    const uint8_t *data;
    bool is_big_endian;
};

static uint32_t load_u32(struct fields fields, size_t at)
{
    return (fields.is_big_endian ? load_be32 : load_le32)(fields.data + at);
}

static double load_f64(struct fields fields, size_t at)
{
    uint64_t bits = (fields.is_big_endian ? load_be64 : load_le64)(fields.data + at);
    double value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

bool blue_recognises(struct reader *reader)
{
    return reader_starts_with(reader, "BLUEEEEI") || reader_starts_with(reader, "BLUEIEEE");
}

/* Returns a format of 0 bits if wirefft has no such format. */
static struct format read_format(const uint8_t *header)
{
    static const struct format formats[UINT8_MAX + 1] = {
        ['B'] = {8},  ['O'] = {8, NUMBER_UNSIGNED}, ['I'] = {16},
        ['L'] = {32}, ['F'] = {32, NUMBER_FLOAT},   ['D'] = {64, NUMBER_FLOAT},
    };
    uint8_t shape = header[FORMAT_AT];
    struct format format = formats[shape == 'S' || shape == 'C' ? header[FORMAT_AT + 1] : 0];
    format.is_complex = shape == 'C';
    format.big_endian = format.bits > 8 && memcmp(header + DATA_ORDER_AT, "IEEE", 4) == 0;
    return format;
}

static double read_value(struct fields value, uint8_t type, size_t bytes)
{
    if (type == 'D' && bytes == 8)
        return load_f64(value, 0);
    if (type == 'X' && bytes == 8)
        return (double)(int64_t)(value.is_big_endian ? load_be64 : load_le64)(value.data);
    if (type == 'L' && bytes == 4)
        return (int32_t)load_u32(value, 0);
    if (type == 'F' && bytes == 4) {
        uint32_t bits = load_u32(value, 0);
        float number;
        memcpy(&number, &bits, sizeof(number));
        return number;
    }
    char text[40], *end;
    snprintf(text, sizeof(text), "%.*s", (int)bytes, (const char *)value.data);
    double number = strtod(text, &end);
    return type == 'A' && end > text && !end[strspn(end, " ")] ? number : NAN;
}

/* Returns the number of a keyword of the extended header or the main one, or NaN. */
static double find_keyword(const uint8_t *header, struct fields extended, size_t bytes,
                           const char *tag)
{
    size_t tag_bytes = strlen(tag);
    for (size_t at = 0, length; at + 8 <= bytes; at += length) {
        const uint8_t *record = extended.data + at;
        size_t rest = (extended.is_big_endian ? load_be16 : load_le16)(record + 4);
        length = load_u32(extended, at);
        if (rest < 8U + record[6] || length < rest || length > bytes - at)
            break;
        if (record[6] == tag_bytes && memcmp(record + 8 + length - rest, tag, tag_bytes) == 0)
            return read_value((struct fields){record + 8, extended.is_big_endian}, record[7],
                              length - rest);
    }
    const char *entry = (const char *)header + KEYWORDS_AT, *end = entry + KEYWORDS_BYTES;
    for (size_t length; entry < end; entry += length + 1) {
        length = strnlen(entry, (size_t)(end - entry));
        if (length > tag_bytes && memcmp(entry, tag, tag_bytes) == 0 && entry[tag_bytes] == '=')
            return read_value((struct fields){(const uint8_t *)entry + tag_bytes + 1}, 'A',
                              length - tag_bytes - 1);
    }
    return NAN;
}

/* Reads the frequency and the start time, for which keywords are needed. */
static void read_keywords(struct piece *piece, struct reader *reader, struct fields header,
                          double first_s)
{
    size_t bytes = MIN(load_u32(header, EXTENDED_BYTES_AT), MAX_EXTENDED_BYTES),
           at = (size_t)load_u32(header, EXTENDED_BLOCK_AT) * BLOCK_BYTES;
    uint8_t *data = memory_new(bytes + 1, 1);
    bool is_at_hand = reader_peek(reader, at + bytes);
    if (is_at_hand)
        memcpy(data, reader->next + at, bytes);
    else if (bytes && pread(reader->fd, data, bytes, (off_t)at) != (ssize_t)bytes)
        log_warning("the keywords of %s, which may give its frequency, are cut off or too far into "
                    "a pipe",
                    reader->name);

    struct fields extended = {data, header.is_big_endian};
    double frequency_hz = find_keyword(header.data, extended, bytes, "RF_FREQ"),
           fraction_s = find_keyword(header.data, extended, bytes, "TC_PREC"),
           time_code = load_f64(header, TIME_CODE_AT);
    free(data);
    piece->has_frequency = fabs(frequency_hz) <= 1e15;
    piece->frequency_hz = piece->has_frequency ? frequency_hz : 0;
    long double start_s =
        time_code - seconds_from_1950_to_1970 + first_s + (isnan(fraction_s) ? 0 : fraction_s);
    piece->start = recording_instant(roundl(start_s * NS_PER_S));
}

/* Returns why the data are no unbroken series in time, or NULL if they are. */
static const char *check_series(struct fields header)
{
    uint32_t type = load_u32(header, TYPE_AT) / 1000;
    if (load_u32(header, DETACHED_AT))
        return "its data are detached, in another file";
    if (type != 1 && type != 2)
        return "only types 1000 and 2000 hold samples";
    if (load_u32(header, X_UNITS_AT) > UNIT_SECONDS)
        return "its axis is not time";
    double frame_s = load_u32(header, FRAME_SAMPLES_AT) * load_f64(header, X_DELTA_AT);
    if (type == 2 && !(fabs(load_f64(header, Y_DELTA_AT) / frame_s - 1) < 1e-9))
        return "its frames do not follow each other in time";
    return NULL;
}

int blue_open(struct recording *recording, struct reader *reader, const struct config *config,
              struct error *err)
{
    uint8_t data[BLOCK_BYTES];
    if (!reader_peek(reader, sizeof(data)))
        return error_usage(err, "%s is a Midas BLUE file that is cut off in its header",
                           reader->name);
    memcpy(data, reader->next, sizeof(data));
    struct fields header = {data, data[HEADER_ORDER_AT] == 'I'};
    struct format format = read_format(data);
    double start = load_f64(header, DATA_START_AT), bytes = load_f64(header, DATA_BYTES_AT),
           rate_hz = 1 / load_f64(header, X_DELTA_AT);
    const char *problem = check_series(header);
    if (!problem && !format.bits)
        problem = "its samples are not scalars or pairs of B, O, I, L, F or D";
    if (!problem && !(start >= BLOCK_BYTES && start < 0x1p53 && bytes >= 0 && bytes < 0x1p53))
        problem = "its header is damaged";
    if (problem)
        return error_usage(err, "%s is a Midas BLUE file of type %u that cannot be read: %s",
                           reader->name, load_u32(header, TYPE_AT), problem);

    /* The reciprocal of a whole rate is rounded. */
    rate_hz = fabs(rate_hz - rint(rate_hz)) < 1e-15 * rate_hz ? rint(rate_hz) : rate_hz;
    bool has_rate = rate_hz >= 1e-3 && rate_hz <= 1e12;
    recording->context = (struct context){.known = CONTEXT_FORMAT | (has_rate ? CONTEXT_RATE : 0),
                                          .rate_hz = has_rate ? rate_hz : 0,
                                          .format = format};
    recording->pieces->skip_bytes = (uint64_t)start;
    recording->pieces->bytes = (uint64_t)bytes;
    bool has_frames = load_u32(header, TYPE_AT) >= 2000;
    read_keywords(recording->pieces, reader, header,
                  load_f64(header, X_START_AT) + (has_frames ? load_f64(header, Y_START_AT) : 0));
    return 0;
}
