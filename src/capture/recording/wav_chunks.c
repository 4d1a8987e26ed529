#include "capture/recording/wav_chunks.h"

#include "capture/recording/kinds.h"

#include <math.h>
#include <stdlib.h>

enum {
    AUXI_FREQUENCY_AT = 32,
    RCVR_START_AT = 8,
    MAX_XML_BYTES = 16384,
    /* A KiwiSDR's first stamps are zero or stale. */
    KIWI_STALE_STAMPS = 2,
    KIWI_NO_FIX = 254,
    KIWI_MAX_NAME_ERROR_S = 60,
};

static const int64_t week_ns = NS_PER_S * 7 * 86400;

static void set_frequency(struct piece *piece, double hz)
{
    piece->has_frequency = hz > 0 && hz <= 1e15;
    piece->frequency_hz = piece->has_frequency ? hz : 0;
}

static void set_start(struct piece *piece, double posix_s)
{
    piece->start = recording_instant(posix_s > 0 ? (long double)posix_s * NS_PER_S : -1);
}

static double find_attribute(const char *xml, const char *start)
{
    const char *found = strstr(xml, start);
    return found ? strtod(found + strlen(start), NULL) : 0;
}

/* SDR Console writes UTF-16 or UTF-8. The two attributes are ASCII, so they read the same once the
 * zero bytes are out. */
static void read_xml(const uint8_t *body, size_t bytes, struct piece *piece)
{
    char xml[MAX_XML_BYTES];
    size_t length = 0;
    for (size_t at = 0; at < bytes && length + 1 < sizeof(xml); at++)
        if (body[at])
            xml[length++] = (char)body[at];
    xml[length] = '\0';
    set_frequency(piece, find_attribute(xml, " RadioCenterFreq=\""));
    set_start(piece, find_attribute(xml, " UTCSeconds=\""));
}

/* The start is a Windows SYSTEMTIME, whose third field is the weekday. */
static void read_auxi(const uint8_t *body, struct piece *piece)
{
    char text[64];
    snprintf(text, sizeof(text), "%u-%u-%uT%u:%u:%u.%03uZ", load_le16(body), load_le16(body + 2),
             load_le16(body + 6), load_le16(body + 8), load_le16(body + 10), load_le16(body + 12),
             load_le16(body + 14) % 1000U);
    piece->start = recording_parse_time(text);
    set_frequency(piece, load_le32(body + AUXI_FREQUENCY_AT));
}

void wav_read_chunk(const uint8_t *chunk, struct piece *piece)
{
    const uint8_t *body = chunk + CHUNK_HEADER_BYTES;
    size_t bytes = load_le32(chunk + 4);
    if (memcmp(chunk, "auxi", 4) == 0 && bytes >= AUXI_FREQUENCY_AT + 4) {
        if (memchr(body, '<', 4))
            read_xml(body, bytes, piece);
        else
            read_auxi(body, piece);
    } else if (memcmp(chunk, "rcvr", 4) == 0 && bytes >= RCVR_START_AT + 4) {
        set_frequency(piece, load_le32(body));
        set_start(piece, load_le32(body + RCVR_START_AT));
    }
}

/* Returns the time of the GPS week, or 0 unless the chunk is a valid stamp. */
static int64_t read_stamp(const uint8_t *chunk)
{
    const uint8_t *body = chunk + CHUNK_HEADER_BYTES;
    return memcmp(chunk, "kiwi\n\0\0\0", CHUNK_HEADER_BYTES) == 0 && *body < KIWI_NO_FIX
               ? load_le32(body + 2) * NS_PER_S + load_le32(body + 6)
               : 0;
}

/* Returns the time from one time of the week to another, the shorter way round. */
static int64_t between_ns(int64_t from_ns, int64_t to_ns)
{
    return ((to_ns - from_ns) % week_ns + week_ns * 3 / 2) % week_ns - week_ns / 2;
}

static int64_t time_of_week_ns(int64_t posix_ns)
{
    return (clock_gps_from_posix(posix_ns / NS_PER_S) * NS_PER_S + posix_ns % NS_PER_S) % week_ns;
}

void kiwi_refine_start(struct piece *piece, const uint8_t *chunks, size_t bytes, double chunk_s)
{
    size_t stamp_bytes = CHUNK_HEADER_BYTES + KIWI_STAMP_BYTES,
           at = (KIWI_STALE_STAMPS - 1) * (stamp_bytes + CHUNK_HEADER_BYTES + piece->bytes);
    int64_t stamp_ns = at + stamp_bytes <= bytes ? read_stamp(chunks + at) : 0;
    if (!stamp_ns || !piece->start.known)
        return;
    int64_t error_ns = between_ns(time_of_week_ns(piece->start.ns),
                                  stamp_ns - llround(KIWI_STALE_STAMPS * chunk_s * 1e9));
    if (llabs(error_ns) <= KIWI_MAX_NAME_ERROR_S * NS_PER_S)
        piece->start = recording_instant(piece->start.ns + error_ns);
}

void kiwi_check_stamp(struct kiwi_clock *clock, const uint8_t *chunk, double bytes_per_s,
                      const struct input_config *input, struct piece *piece)
{
    int64_t last_ns = clock->week_ns;
    /* The very first stamp is in the header, and does not come here. */
    clock->week_ns = ++clock->n_stamps >= KIWI_STALE_STAMPS ? read_stamp(chunk) : 0;
    if (!last_ns || !clock->week_ns || !piece->bytes)
        return;
    double chunk_s = (double)piece->bytes / bytes_per_s;
    double lost = rint((double)between_ns(last_ns, clock->week_ns) * 1e-9 / chunk_s) - 1;
    piece->is_discontinuity = lost < 0 || lost * chunk_s > input->max_gap;
    piece->missing_bytes = piece->is_discontinuity ? 0 : (uint64_t)lost * piece->bytes;
    if (piece->is_discontinuity && clock->start.known)
        piece->start = recording_instant(
            clock->start.ns + between_ns(time_of_week_ns(clock->start.ns), clock->week_ns));
}
