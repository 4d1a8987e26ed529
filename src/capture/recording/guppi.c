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
#include <unistd.h>

enum {
    CARD_BYTES = 80,
    KEY_BYTES = 8,
    MAX_CARDS = 4096,
    DIRECT_IO_BYTES = 512,
    SEARCH_BYTES = 65536,
};

/* The block that is being read. */
struct guppi {
    /* A writer keeps its cards in order, so this is how the next header is found after damage. */
    uint8_t first_key[KEY_BYTES + 1];
    bool is_searching;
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

/* A value ends with its closing quote, or else where a comment begins. */
static size_t measure_value(const char *value, size_t bytes)
{
    const char *end = memchr(value, '/', bytes), *quote = memchr(value, '\'', bytes);
    if (quote && (!end || quote < end))
        end = memchr(quote + 1, '\'', (size_t)(value + bytes - quote - 1));
    return end ? (size_t)(end - value) : bytes;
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
        /* The next header may begin where this one's END was lost. */
        if (at && memcmp(card, reader->next, KEY_BYTES + 1) == 0)
            break;
        if (card[KEY_BYTES] == '=')
            telescope_add(header, card, KEY_BYTES, value,
                          measure_value(value, CARD_BYTES - KEY_BYTES - 1));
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

/* PKTIDX counts packets of PKTSIZE bytes, or else PIPERBLK to a block, from PKTSTART on. */
static void read_offset(struct telescope_header *header, uint64_t block_bytes, struct piece *piece)
{
    const int64_t most = INT64_C(1) << 59;
    if (!*telescope_text(header, "PKTIDX"))
        return;
    int64_t index = telescope_count(header, "PKTIDX", 0, 0, most),
            unit_bytes = telescope_count(header, "PKTSIZE", 0, 0, INT64_C(1) << 17),
            step = unit_bytes ? 0 : telescope_count(header, "PIPERBLK", 0, 0, most);
    if (step) {
        index = index / step - telescope_count(header, "PKTSTART", 0, 0, most) / step;
        unit_bytes = (int64_t)block_bytes;
    }
    piece->has_offset = unit_bytes && index >= 0;
    if (piece->has_offset && index > most / unit_bytes)
        telescope_fail(header, "has a PKTIDX beyond any observation's end");
    else if (piece->has_offset)
        piece->offset = (uint64_t)(index * unit_bytes);
    else if (!header->has_failed)
        log_repeating(LEVEL_WARNING,
                      "a lost block of %s would go unseen, since its PKTIDX has no PKTSIZE or "
                      "PIPERBLK, or lies before PKTSTART",
                      header->name);
}

/* Returns where a header begins, or else how many of these bytes surely begin none. */
static size_t find_header(const struct guppi *guppi, const uint8_t *data, size_t bytes,
                          bool *is_found)
{
    const uint8_t *at = memmem(data, bytes, guppi->first_key, sizeof(guppi->first_key));
    *is_found = at;
    return at ? (size_t)(at - data) : bytes - MIN(bytes, KEY_BYTES);
}

/* Whether the next header begins within these bytes of a file, and not after them. */
static bool is_cut_short(const struct guppi *guppi, const struct reader *reader, off_t begin,
                         off_t end)
{
    uint8_t data[SEARCH_BYTES];
    bool is_found = false;
    if (!reader->is_regular || end == reader->size ||
        (pread(reader->fd, data, CARD_BYTES, end) == CARD_BYTES &&
         memcmp(data, guppi->first_key, sizeof(guppi->first_key)) == 0))
        return false;
    for (ssize_t got; !is_found && (got = pread(reader->fd, data,
                                                (size_t)MIN(end + KEY_BYTES - begin, SEARCH_BYTES),
                                                begin)) > KEY_BYTES;)
        begin += (off_t)find_header(guppi, data, (size_t)got, &is_found);
    return is_found;
}

/* Makes the block's first piece, and changes nothing if its header is damaged. */
static int read_block(struct recording *recording, struct reader *reader,
                      const struct input_config *input, struct telescope_header *header,
                      struct piece *piece)
{
    size_t header_bytes = read_cards(header, reader);
    if (telescope_number(header, "DIRECTIO", 0) != 0)
        header_bytes = round_up(header_bytes, DIRECT_IO_BYTES);
    if (!reader_peek(reader, header_bytes))
        telescope_fail(header, "is cut short of the padding that DIRECTIO gives it");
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
    struct guppi block = {0};
    uint32_t samples = divide_block(&block, header, bytes,
                                    (uint64_t)format_sample_bits(context.format) *
                                        context.interleave * band.n_channels,
                                    is_simple ? 1 : band.n_channels);
    struct piece first = {header_bytes, block.run_bytes};
    read_offset(header, block.run_bytes * MAX(block.pieces_left, 1), &first);
    struct instant epoch = telescope_instant(telescope_number(header, "STT_IMJD", 0),
                                             telescope_number(header, "STT_SMJD", 0) +
                                                 telescope_number(header, "STT_OFFS", 0));
    if (header->has_failed)
        return -1;

    context.channelised.block = is_simple ? 1 : samples;
    context.channelised.order =
        is_simple ? CHANNELS_USUAL_ORDER
                  : (struct channel_order){3, {{AXIS_CHANNEL}, {AXIS_TIME}, {AXIS_SIGNAL}}};
    telescope_describe(band, &context, &first);
    memcpy(block.first_key, reader->next, sizeof(block.first_key));
    off_t begin = reader->offset + (off_t)header_bytes;
    if (is_cut_short(&block, reader, begin, begin + (off_t)bytes)) {
        log_repeating(LEVEL_WARNING, "at byte %jd, a block of %s is cut short, and is left out",
                      (intmax_t)reader->offset, reader->name);
        block.is_searching = true;
        first.bytes = block.pieces_left = 0;
    }
    *piece = first;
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

/* Returns how many bytes to skip on the way to the next header. */
static size_t search(struct guppi *guppi, struct reader *reader)
{
    bool is_found, has_more = reader_peek(reader, SEARCH_BYTES);
    size_t bytes = find_header(guppi, reader->next, reader->ahead, &is_found);
    guppi->is_searching = !is_found;
    return is_found || has_more ? bytes : reader->ahead;
}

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
    } else if (guppi->is_searching) {
        next.skip_bytes = search(guppi, reader);
    } else if (next_block(recording, reader, config, &next, &err) < 0) {
        log_repeating(LEVEL_WARNING, "at byte %jd, %s; that block is left out",
                      (intmax_t)reader->offset, err.text);
        next.skip_bytes = 1;
        guppi->is_searching = true;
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
