/* Parses the header of a PSRDADA file: lines of a key and a value, padded to HDR_SIZE bytes. */
#include "capture/recording/kinds.h"
#include "capture/recording/telescope.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_HEADER_BYTES = 4096,
    MAX_HEADER_BYTES = READER_LOOKAHEAD,
    MKBF_HEAP_SAMPLES = 256,
};

/* Returns the length of the text at the reader's position, up to `most`. */
static size_t measure_text(struct reader *reader, size_t most)
{
    reader_peek(reader, most);
    return strnlen((const char *)reader->next, MIN(reader->ahead, most));
}

static void read_lines(struct telescope_header *header, const char *text, size_t bytes)
{
    json_object_clear(header->values);
    for (const char *end = text + bytes, *line_end; text < end; text = line_end + 1) {
        line_end = memchr(text, '\n', (size_t)(end - text));
        line_end = line_end ? line_end : end;
        const char *comment = memchr(text, '#', (size_t)(line_end - text)), *value;
        comment = comment ? comment : line_end;
        while (text < comment && isspace((unsigned char)*text))
            text++;
        for (value = text; value < comment && !isspace((unsigned char)*value);)
            value++;
        telescope_add(header, text, (size_t)(value - text), value, (size_t)(comment - value));
    }
}

/* No line need come first, and a long header may name its size late. */
bool dada_recognises(struct reader *reader)
{
    size_t bytes = measure_text(reader, USUAL_HEADER_BYTES);
    if (bytes == USUAL_HEADER_BYTES && reader->is_regular)
        bytes = measure_text(reader, MAX_HEADER_BYTES);
    return memmem(reader->next, bytes, "HDR_SIZE", strlen("HDR_SIZE")) ||
           memmem(reader->next, bytes, "HDR_VERSION", strlen("HDR_VERSION")) ||
           text_ends_with(reader->name, ".dada");
}

static struct instant read_start(struct telescope_header *header)
{
    char text[64] = "";
    long double extra_s = telescope_number(header, "PICOSECONDS", 0) * 1e-12L;
    text_append(text, sizeof(text), "%sZ", telescope_text(header, "UTC_START"));
    if (strlen(text) == 1)
        return telescope_instant(telescope_number(header, "MJD_START", 0), 0);
    if (strlen(text) > strlen("2000-01-01"))
        text[strlen("2000-01-01")] = 'T';
    struct instant start = recording_parse_time(text);
    if (!start.known)
        telescope_fail(header, "has UTC_START %.40s, which is not YYYY-MM-DD-HH:MM:SS",
                       telescope_text(header, "UTC_START"));
    return recording_instant(start.ns + roundl(extra_s * NS_PER_S));
}

/* Other widths have codes that differ from one instrument to the next. */
static struct format read_format(struct telescope_header *header, const struct input_config *input)
{
    int64_t bits = llabs(telescope_count(header, "NBIT", -1, -64, 64)),
            parts = telescope_count(header, "NDIM", 1, 1, 4);
    const char *state = telescope_text(header, "STATE");
    if (parts > 2 || telescope_number(header, "NPOL", 1) == 4 ||
        (*state && strcmp(state, "Analytic") != 0 && strcmp(state, "Nyquist") != 0))
        telescope_fail(
            header,
            "describes detected PSRDADA data (NDIM, NPOL or STATE), and wirefft needs voltages");
    if (input->format.bits == bits)
        return input->format;
    if (bits != 8 && bits != 16 && bits != 32)
        telescope_fail(header, "has NBIT %jd, whose codes PSRDADA does not fix; set input.format",
                       (intmax_t)bits);
    return (struct format){(unsigned)bits, bits == 32 ? NUMBER_FLOAT : NUMBER_SIGNED, parts == 2};
}

static void read_order(struct telescope_header *header, const struct input_config *input,
                       struct context *context)
{
    const char *order = telescope_text(header, "ORDER");
    context->channelised = (struct channels){.block = 1, .order = CHANNELS_USUAL_ORDER};
    if (strcmp(telescope_text(header, "INSTRUMENT"), "MKBF") == 0) {
        context->channelised.block = context->interleave_run = MKBF_HEAP_SAMPLES;
        context->channelised.order = (struct channel_order){
            4, {{AXIS_TIME}, {AXIS_SIGNAL}, {AXIS_CHANNEL}, {AXIS_TIME, MKBF_HEAP_SAMPLES}}};
    } else if (strcmp(order, "TPF") == 0) {
        context->channelised.order =
            (struct channel_order){3, {{AXIS_TIME}, {AXIS_SIGNAL}, {AXIS_CHANNEL}}};
    } else if (*order && strcmp(order, "TFP") != 0 && strcmp(order, "TF") != 0 &&
               !input->channel_keys.order.count && telescope_number(header, "NCHAN", 1) > 1) {
        telescope_fail(header,
                       "has ORDER %.20s, which wirefft does not know; set input.channels.order",
                       order);
    }
}

static void describe(struct recording *recording, struct telescope_header *header,
                     const struct input_config *input)
{
    struct context *context = &recording->context;
    const struct telescope_band band = {
        1e6L * telescope_number(header, "FREQ", 0), 1e6L * telescope_number(header, "BW", 0),
        1e-6L * telescope_number(header, "TSAMP", 0),
        (uint32_t)telescope_count(header, "NCHAN", 1, 1, MAX_CHANNELS)};
    context->format = read_format(header, input);
    context->interleave = (unsigned)telescope_count(header, "NPOL", 1, 1, 2);
    if (band.n_channels > 1 && !context->format.is_complex)
        telescope_fail(header,
                       "has several channels of real samples, and wirefft takes only complex ones");
    if (telescope_number(header, "NANT", 1) > 1)
        telescope_fail(header, "has several antennas (NANT), whose order PSRDADA does not fix");
    read_order(header, input, context);
    telescope_describe(band, context, recording->pieces);
    context->interleave_run = context->channelised.count ? 0 : context->interleave_run;
    recording->pieces->has_offset = recording->is_sequence = true;
    recording->pieces->offset =
        (uint64_t)telescope_count(header, "OBS_OFFSET", 0, 0, INT64_C(1) << 59);
    recording->epoch = read_start(header);
}

int dada_open(struct recording *recording, struct reader *reader, const struct config *config,
              struct error *err)
{
    struct telescope_header header = {reader->name, json_object(), err};
    size_t bytes = measure_text(reader, USUAL_HEADER_BYTES);
    if (bytes == USUAL_HEADER_BYTES && !memmem(reader->next, bytes, "HDR_SIZE", strlen("HDR_SIZE")))
        bytes = measure_text(reader, MAX_HEADER_BYTES);
    read_lines(&header, (const char *)reader->next, bytes);
    if (!*telescope_text(&header, "HDR_SIZE"))
        telescope_fail(&header, "lacks HDR_SIZE, which a PSRDADA recording must have");
    size_t header_bytes = (size_t)telescope_count(&header, "HDR_SIZE", -1, 1, MAX_HEADER_BYTES);
    if (!reader_peek(reader, header_bytes))
        telescope_fail(&header, "is cut short of its HDR_SIZE, %zu", header_bytes);
    bytes = measure_text(reader, header_bytes);
    read_lines(&header, (const char *)reader->next, bytes);
    recording->pieces->skip_bytes = header_bytes;
    if (!header.has_failed)
        describe(recording, &header, &config->input);
    json_decref(header.values);
    return header.has_failed ? -1 : 0;
}
