/* Parses GUPPI RAW: blocks of samples, each after a header of 80-byte cards.
 *
 * A block's last OVERLAP samples of each channel come again in the next. They are skipped, so such
 * a block is a piece for each channel, and a last one that only skips. */
#include "capture/recording/kinds.h"

#include "base/log.h"
#include "base/memory.h"
#include "capture/recording/telescope.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    CARD_BYTES = 80,
    KEY_BYTES = 8,
    MAX_CARDS = 4096,
    DIRECT_IO_BYTES = 512,
};

/* The block that is being read. */
struct guppi {
    uint64_t whole_bytes; /* with its header */
    uint64_t run_bytes, overlap_bytes;
    uint32_t pieces_left;
};

static bool is_card(const uint8_t *card)
{
    for (size_t at = 0; at < CARD_BYTES; at++)
        if (!isprint(card[at]))
            return false;
    return isupper(*card) && card[KEY_BYTES] == '=';
}

/* No key need come first. */
bool guppi_recognises(struct reader *reader)
{
    const size_t cards = 4;
    bool are_cards = reader_peek(reader, cards * CARD_BYTES);
    for (size_t i = 0; i < cards && are_cards; i++)
        are_cards = is_card(reader->next + i * CARD_BYTES);
    return are_cards && !reader_starts_with(reader, "SIMPLE  =");
}

/* Returns the bytes of the cards, with the last. */
static size_t read_cards(struct telescope_header *header, struct reader *reader)
{
    for (size_t at = 0; at < (size_t)MAX_CARDS * CARD_BYTES; at += CARD_BYTES) {
        if (!reader_peek(reader, at + CARD_BYTES)) {
            telescope_fail(header, "is cut short of the END that GUPPI RAW needs");
            return 0;
        }
        const char *card = (const char *)reader->next + at, *value = card + KEY_BYTES + 1;
        if (memcmp(card, "END ", strlen("END ")) == 0)
            return at + CARD_BYTES;
        size_t bytes = CARD_BYTES - KEY_BYTES - 1;
        const char *quote = memrchr(value, '\'', bytes), *comment = memchr(value, '/', bytes);
        if (card[KEY_BYTES] == '=')
            telescope_add(header, card, KEY_BYTES, value,
                          quote     ? (size_t)(quote - value)
                          : comment ? (size_t)(comment - value)
                                    : bytes);
        else if (!at)
            break;
    }
    telescope_fail(header, "is not up to %d GUPPI RAW cards with an END", MAX_CARDS);
    return 0;
}

/* A single channel is real, unless it has only one sample for each hertz. */
static struct format read_format(struct telescope_header *header, const struct input_config *input,
                                 struct telescope_band band)
{
    unsigned bits = (unsigned)telescope_count(header, "NBITS", 8, 1, 16);
    if (input->format.bits == bits)
        return input->format;
    if (bits != 4 && bits != 8 && bits != 16)
        telescope_fail(header,
                       "has NBITS %u, whose levels GUPPI RAW does not fix; set input.format", bits);
    return (struct format){bits, NUMBER_SIGNED,
                           band.n_channels > 1 || fabsl(band.sample_s * band.width_hz) > 0.75L,
                           bits == 4};
}

/* Divides the block into runs. Returns its samples of each channel, less the overlap. */
static uint32_t divide_block(struct guppi *guppi, struct telescope_header *header, uint64_t bytes,
                             uint64_t time_bits, uint32_t n_runs)
{
    uint64_t samples = 8 * bytes / time_bits,
             overlap = (uint64_t)telescope_count(header, "OVERLAP", 0, 0, INT32_MAX);
    n_runs = overlap ? n_runs : 1;
    if (samples <= overlap || 8 * bytes % time_bits || bytes % n_runs ||
        overlap * time_bits / n_runs % 8) {
        telescope_fail(
            header,
            "has a BLOCSIZE that is no whole number of samples, or no more than its OVERLAP");
        return 0;
    }
    guppi->overlap_bytes = overlap * time_bits / n_runs / 8;
    guppi->run_bytes = bytes / n_runs - guppi->overlap_bytes;
    guppi->pieces_left = overlap ? n_runs : 0;
    return (uint32_t)(samples - overlap);
}

/* Makes the block's first piece, and changes nothing if its header is damaged. */
static int read_block(struct recording *recording, struct reader *reader,
                      const struct input_config *input, struct telescope_header *header,
                      struct piece *piece)
{
    size_t header_bytes = read_cards(header, reader);
    if (telescope_number(header, "DIRECTIO", 0) != 0)
        header_bytes = round_up(header_bytes, DIRECT_IO_BYTES);
    uint64_t bytes = (uint64_t)telescope_count(header, "BLOCSIZE", -1, 1, INT64_C(1) << 31);
    const struct telescope_band band = {
        1e6L * telescope_number(header, "OBSFREQ", 0), 1e6L * telescope_number(header, "OBSBW", 0),
        telescope_number(header, "TBIN", 0),
        (uint32_t)telescope_count(header, "OBSNCHAN", -1, 1, MAX_CHANNELS)};
    if (telescope_number(header, "NANTS", 1) > 1)
        telescope_fail(header, "has several antennas (NANTS), which wirefft does not read");
    struct context context = {.format = read_format(header, input, band),
                              .interleave = telescope_count(header, "NPOL", -1, 1, 4) > 1 ? 2 : 1};
    bool is_simple = strcmp(telescope_text(header, "PKTFMT"), "SIMPLE") == 0;
    struct guppi block = {header_bytes + bytes};
    uint32_t samples = divide_block(&block, header, bytes,
                                    (uint64_t)format_sample_bits(context.format) *
                                        context.interleave * band.n_channels,
                                    is_simple ? 1 : band.n_channels);
    uint64_t offset = (uint64_t)telescope_count(header, "PKTIDX", 0, 0, INT64_C(1) << 42) *
                      (uint64_t)telescope_count(header, "PKTSIZE", 0, 0, INT64_C(1) << 17);
    struct instant epoch = telescope_instant(telescope_number(header, "STT_IMJD", 0),
                                             telescope_number(header, "STT_SMJD", 0) +
                                                 telescope_number(header, "STT_OFFS", 0));
    if (header->has_failed)
        return -1;

    context.channelised.block = is_simple ? 1 : samples;
    context.channelised.order =
        is_simple ? CHANNELS_USUAL_ORDER
                  : (struct channel_order){3, {{AXIS_CHANNEL}, {AXIS_TIME}, {AXIS_SIGNAL}}};
    *piece = (struct piece){header_bytes, block.run_bytes, .offset = offset,
                            .has_offset = *telescope_text(header, "PKTIDX") &&
                                          telescope_number(header, "PKTSIZE", 0) > 0};
    telescope_describe(band, &context, piece);
    recording->context = context;
    recording->epoch = epoch;
    *(struct guppi *)recording->state = block;
    return 0;
}

static int next_block(struct recording *recording, struct reader *reader,
                      const struct config *config, struct piece *piece, struct error *err)
{
    struct telescope_header header = {reader->name, json_object(), err};
    int rc = read_block(recording, reader, &config->input, &header, piece);
    json_decref(header.values);
    return rc;
}

/* A block whose header is damaged is taken to be as long as the last, and is skipped. */
static bool find_next_piece(struct recording *recording, struct reader *reader,
                            const struct config *config, struct piece *piece)
{
    struct guppi *guppi = recording->state;
    struct piece next = {.has_frequency = piece->has_frequency,
                         .frequency_hz = piece->frequency_hz};
    struct error err;
    if (guppi->pieces_left) {
        next.skip_bytes = guppi->overlap_bytes;
        next.bytes = --guppi->pieces_left ? guppi->run_bytes : 0;
    } else if (!reader_peek(reader, 1)) {
        return false;
    } else if (next_block(recording, reader, config, &next, &err) < 0) {
        log_repeating(LEVEL_WARNING, "at byte %jd, %s; that block is left out",
                      (intmax_t)reader->offset, err.text);
        next.skip_bytes = guppi->whole_bytes;
        next.may_end_early = true;
    }
    *piece = next;
    return true;
}

int guppi_open(struct recording *recording, struct reader *reader, const struct config *config,
               struct error *err)
{
    recording->state = memory_new(1, sizeof(struct guppi));
    recording->find_next_piece = find_next_piece;
    recording->is_sequence = recording->has_whole_blocks = true;
    return next_block(recording, reader, config, recording->pieces, err);
}
