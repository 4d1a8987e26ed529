/* VDIF frames, bare or after VTP's sequence number. Each VDIF thread is a substream, in which its
 * channels are interleaved. The count is in samples since the GPS epoch (or the POSIX epoch,
 * without input.leap_seconds), so it needs the rate. */
#include "base/bytes.h"
#include "base/clock.h"
#include "protocol/protocol.h"

#include <math.h>

enum {
    VTP_BYTES = 8,
    LEGACY_BYTES = 16,
    HEADER_BYTES = 32,
    IS_LEGACY = 1 << 30,
    RATE_IN_MHZ = 1 << 23,
    /* A format code has the header's rate field in its low 24 bits, then log2 of the channels, the
     * bits per sample minus 1, the complex flag, a bit that keeps the code nonzero, and flags from
     * the extended data. */
    CODE_CHANNELS_SHIFT = 24,
    CODE_BITS_SHIFT = 32,
    CODE_COMPLEX_SHIFT = 37,
    CODE_PRESENT_SHIFT = 38,
    CODE_HAS_SIDEBAND_SHIFT = 39,
    CODE_LOWER_SHIFT = 40,
    CODE_MARK5B_SHIFT = 41,

    /* Extended data versions. */
    EDV_NICT = 1,
    EDV_VLBA = 3,
    EDV_MULTIPLEXED = 4,
    EDV_MARK5B = 0xAB,
};

static const uint32_t sync_word = 0xACABFEED, mark5b_sync_word = 0xABADDEED;
/* What recorders write in place of data that they lack. */
static const uint64_t fill_pattern = 0x1122334411223344;

static size_t header_bytes(const uint8_t *frame)
{
    return load_le32(frame) & IS_LEGACY ? LEGACY_BYTES : HEADER_BYTES;
}

/* Returns the length that the header after `prefix` bytes claims, including the prefix, or 0 if
 * there is no valid header. */
static size_t claimed_bytes(const uint8_t *data, size_t bytes, size_t prefix)
{
    if (bytes < prefix + LEGACY_BYTES)
        return 0;
    size_t length = 8 * (size_t)(load_le32(data + prefix + 8) & 0xFFFFFF);
    return length > header_bytes(data + prefix) ? prefix + length : 0;
}

static size_t vdif_measure(const uint8_t *data, size_t bytes)
{
    size_t bare = claimed_bytes(data, bytes, 0), prefixed = claimed_bytes(data, bytes, VTP_BYTES);
    bool is_prefixed = prefixed && bare != bytes && bytes % prefixed == 0 &&
                       (prefixed == bytes || !bare || bare > MAX_DATAGRAM);
    return is_prefixed ? prefixed : bare;
}

static size_t vdif_measure_fill(const uint8_t *data, size_t bytes)
{
    size_t at = 0;
    while (at + 8 <= bytes && load_le64(data + at) == fill_pattern)
        at += 8;
    return at;
}

/* Returns the version of the header's extended data, or 0 if it has none that is known. */
static unsigned extended_version(const uint8_t *frame)
{
    if (header_bytes(frame) != HEADER_BYTES)
        return 0;
    if (load_le32(frame + 16) == mark5b_sync_word)
        return EDV_MARK5B;
    return load_le32(frame + 20) == sync_word && frame[19] != EDV_MARK5B ? frame[19] : 0;
}

static uint64_t read_format_code(const uint8_t *frame)
{
    unsigned version = extended_version(frame);
    uint64_t code = (uint64_t)(frame[11] & 31) << CODE_CHANNELS_SHIFT |
                    (uint64_t)(frame[15] >> 2) << CODE_BITS_SHIFT |
                    UINT64_C(1) << CODE_PRESENT_SHIFT |
                    (uint64_t)(version == EDV_MARK5B) << CODE_MARK5B_SHIFT;
    if (version == EDV_NICT || version == EDV_VLBA)
        code |= load_le32(frame + 16) & 0xFFFFFF;
    /* Some writers leave the tuning words blank, which does not mean the lower sideband. */
    if (version == EDV_VLBA && load_le64(frame + 24))
        code |= UINT64_C(1) << CODE_HAS_SIDEBAND_SHIFT | (uint64_t) !(frame[30] & 1)
                                                             << CODE_LOWER_SHIFT;
    return code;
}

/* A frame that was made of several threads has a validity bit for each group of channels. Returns
 * whether a wanted channel is not valid. */
static bool lacks_channel(const struct input_config *input, const uint8_t *frame, uint64_t thread)
{
    uint64_t groups = frame[18], channels = UINT64_C(1) << (frame[11] & 31);
    if (extended_version(frame) != EDV_MULTIPLEXED || !groups || groups > 64)
        return false;
    uint64_t wanted =
        input->signals.count && !input->channels.count ? 0 : low_bits((unsigned)groups);
    for (size_t i = 0; i < input->signals.count; i++) {
        uint64_t id = (uint64_t)input->signals.items[i];
        wanted |= id / channels == thread ? UINT64_C(1) << (id % channels * groups / channels) : 0;
    }
    return wanted & ~load_le64(frame + 24);
}

static struct format decode_format(uint64_t format_code)
{
    return (struct format){(unsigned)(format_code >> CODE_BITS_SHIFT & 31) + 1, NUMBER_VDIF,
                           format_code >> CODE_COMPLEX_SHIFT & 1};
}

/* The header gives the rate of complex samples, or half that of real ones. */
static uint64_t decode_rate_hz(uint64_t format_code)
{
    uint64_t rate =
        (format_code & (RATE_IN_MHZ - 1)) * (format_code & RATE_IN_MHZ ? 1000000 : 1000);
    return decode_format(format_code).is_complex ? rate : 2 * rate;
}

/* Epochs are half-years since 2000. All 64 of them lie where every fourth year is a leap year. */
static int64_t epoch_posix_s(int64_t epoch)
{
    int64_t years = epoch / 2, days = 365 * years + (years + 3) / 4;
    return 946684800 + 86400 * (days + (epoch % 2 ? 181 + (years % 4 == 0) : 0));
}

/* Returns what a header would call the number of channels. */
static uint64_t configured_channels(const struct input_config *input)
{
    return (uint64_t)input->interleave * channels_per_packet(&input->channels);
}

static void read_time(const struct input_config *input, const uint8_t *frame, struct packet *packet)
{
    uint64_t format_code = packet->format_code;
    struct format format = input->format.bits ? input->format : decode_format(format_code);
    uint64_t channels = input->interleave > 1 || input->channels.count
                            ? configured_channels(input)
                            : UINT64_C(1) << (format_code >> CODE_CHANNELS_SHIFT & 31);
    uint64_t samples = packet->bits / (format_sample_bits(format) * channels);
    uint64_t first = (load_le32(frame + 4) & 0xFFFFFF) * samples;
    uint64_t rate = input->sample_rate > 0 ? (uint64_t)((double)input->sample_rate + 0.5)
                                           : decode_rate_hz(format_code);
    if (!samples || (rate && first >= rate)) {
        packet_drop(packet, DROP_MALFORMED);
        return;
    }

    int64_t epoch_s = epoch_posix_s(frame[7] & 63), since = load_le32(frame) & 0x3FFFFFFF;
    int64_t second = (input->leap_seconds ? clock_gps_from_posix(epoch_s) : epoch_s) + since;
    packet->count = (uint64_t)second * rate + first;
    packet->timestamp = (struct timestamp){
        .fraction = first,
        .seconds = (uint32_t)(input->leap_seconds ? clock_posix_from_gps(second) : second),
        .kind = TIMESTAMP_SAMPLES,
        .is_utc = true,
    };
}

static void vdif_parse(struct parser *parser, const uint8_t *data, size_t bytes,
                       struct packet *packet)
{
    size_t prefix = claimed_bytes(data, bytes, 0) == bytes ? 0 : VTP_BYTES;
    if (!bytes || claimed_bytes(data, bytes, prefix) != bytes) {
        bool is_fill = bytes >= LEGACY_BYTES && vdif_measure_fill(data + VTP_BYTES, 8);
        packet_drop(packet, is_fill ? DROP_INVALID : DROP_MALFORMED);
        return;
    }
    /* Drop a frame that is flagged invalid without reading its time, because senders fill the rest
     * of such a header with anything. Its samples become a gap. */
    const uint8_t *frame = data + prefix;
    if (frame[3] & 0x80) {
        packet_drop(packet, DROP_INVALID);
        return;
    }
    packet->payload = frame + header_bytes(frame);
    packet->bits = (uint32_t)(8 * (bytes - prefix - header_bytes(frame)));
    packet->substream = load_le32(frame + 12) >> 16 & 0x3FF;
    packet->format_code = read_format_code(frame);
    packet->is_invalid = vdif_measure_fill(packet->payload, 8) ||
                         lacks_channel(parser->input, frame, packet->substream);
    read_time(parser->input, frame, packet);
}

static void vdif_read_context(const struct packet *packet, struct context *context)
{
    struct format format = decode_format(packet->format_code);
    unsigned channels_log2 = packet->format_code >> CODE_CHANNELS_SHIFT & 31;
    *context = (struct context){
        .known = CONTEXT_FORMAT | CONTEXT_INTERLEAVE,
        .rate_hz = decode_rate_hz(packet->format_code),
        .interleave = 1U << channels_log2,
        .inverted = packet->format_code >> CODE_LOWER_SHIFT & 1,
        .packing.is_mark5b = packet->format_code >> CODE_MARK5B_SHIFT & 1,
    };
    context->known |= packet->format_code >> CODE_HAS_SIDEBAND_SHIFT & 1 ? CONTEXT_INVERSION : 0;
    context->known |= context->rate_hz > 0 ? CONTEXT_RATE : 0;
    if (32 % format.bits)
        context->unsupported = "VDIF of a width that is no power of two";
    else
        context->format = format;
}

/* VDIF's codes are offset binary, yet some instruments send two's complement. Small values of
 * either sign then lie at the two ends of the range, and leave its middle empty, as no real signal
 * does. */
static void vdif_infer_format(const struct packet *const *packets, size_t count,
                              struct context *context)
{
    unsigned bits = decode_format(packets[0]->format_code).bits;
    if (bits < 4 || 32 % bits)
        return;
    size_t eighths[8] = {0}, total = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t top = bits; top <= MIN(packets[i]->bits, 4096) && !packets[i]->is_invalid;
             top += bits, total++)
            eighths[packets[i]->payload[(top - 1) / 8] >> (top - 3) % 8 & 7]++;
    size_t ends = eighths[0] + eighths[7], middle = eighths[3] + eighths[4];
    bool is_signed = total >= 256 && 10 * ends >= 6 * total && 50 * middle < total &&
                     5 * MIN(eighths[0], eighths[7]) >= total;
    context->format = is_signed ? (struct format){0} : decode_format(packets[0]->format_code);
    context->unsupported =
        is_signed ? "VDIF whose codes crowd at both ends, as if in two's complement (such as ci8)"
                  : NULL;
}

/* Returns header word 4: extended data version 1 with the rate, or 0 if the rate does not fit. */
static uint32_t rate_field(const struct tx_packet *tx_packet)
{
    double hz = tx_packet->rate_hz / (tx_packet->input->format.is_complex ? 1 : 2);
    if (fmod(hz, 1e6) == 0)
        return 1 << 24 | RATE_IN_MHZ | (uint32_t)(hz / 1e6);
    return fmod(hz, 1e3) == 0 && hz / 1e3 < RATE_IN_MHZ ? 1 << 24 | (uint32_t)(hz / 1e3) : 0;
}

static size_t vdif_write_header(const struct tx_packet *tx_packet, uint8_t *data)
{
    const struct input_config *input = tx_packet->input;
    uint64_t samples = tx_packet->payload_bits / config_stride_bits(input);
    uint64_t rate = (uint64_t)tx_packet->rate_hz;
    int64_t second = tx_packet->start_s + (int64_t)(tx_packet->sample / rate), epoch = 0;
    while (epoch < 63 && epoch_posix_s(epoch + 1) <= tx_packet->start_s)
        epoch++;
    uint32_t extension = rate_field(tx_packet);

    memset(data, 0, HEADER_BYTES);
    uint8_t *at = store_le32(data, (uint32_t)(second - epoch_posix_s(epoch)) & 0x3FFFFFFF);
    at = store_le32(at, (uint32_t)epoch << 24 | (uint32_t)(tx_packet->sample % rate / samples));
    at = store_le32(at, (uint32_t)__builtin_ctzll(configured_channels(input)) << 24 |
                            (HEADER_BYTES + tx_packet->payload_bits / 8) / 8);
    at = store_le32(at, (uint32_t)input->format.is_complex << 31 |
                            (input->format.bits - 1) % 32 << 26 | tx_packet->substream << 16);
    store_le32(store_le32(at, extension), extension ? sync_word : 0);
    return HEADER_BYTES;
}

static int vdif_check(const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    if (input->epoch.known)
        return config_refuse(config, &input->epoch, err,
                             "VDIF has its own epoch; set input.start_time to override its times");
    if (input->sample_rate != floorl(input->sample_rate))
        return config_refuse(config, &input->sample_rate, err,
                             "VDIF has a whole number of samples in a second");
    if (input->interleave & (input->interleave - 1))
        return config_refuse(config, &input->interleave, err,
                             "VDIF's channels number a power of two");
    return 0;
}

static struct counting vdif_counting(const struct input_config *input)
{
    return (struct counting){
        .bits = 64, .unit = UNIT_SAMPLES, .scale = 1, .shared = true, .has_exact_time = true};
}

const struct protocol_ops protocol_vdif = {
    .name = "vdif",
    .context_fields = CONTEXT_RATE | CONTEXT_FORMAT,
    .has_ids = true,
    .whole_packets_per_second = true,
    .payload_step = 8,
    .test_format = "cv8",
    .check = vdif_check,
    .has_sub_bands = true,
    .counting = vdif_counting,
    .measure = vdif_measure,
    .measure_fill = vdif_measure_fill,
    .parse = vdif_parse,
    .read_context = vdif_read_context,
    .infer_format = vdif_infer_format,
    .write_header = vdif_write_header,
};
