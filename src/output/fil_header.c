#include "output/fil_header.h"

#include "base/clock.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The longest source name that fits the buffer in SIGPROC's own reader. */
enum {
    LONGEST_NAME = 79
};

/* Converts "-DD:MM:SS.S", whose seconds are optional, to the number -DDMMSS.S. Returns NaN if the
 * text is malformed. */
static double parse_angle(const char *text)
{
    if (!text)
        return 0;
    double sign = *text == '-' ? -1 : 1, parts[3] = {0};
    text += *text == '-' || *text == '+';
    for (int i = 0; i < 3; i++) {
        char *end;
        parts[i] = strtod(text, &end);
        if (!isdigit((unsigned char)*text) ||
            (size_t)(end - text) != strspn(text, i < 2 ? "0123456789" : "0123456789.") ||
            (i && parts[i] >= 60))
            return NAN;
        if (i && !*end)
            return sign * (parts[0] * 1e4 + parts[1] * 100 + parts[2]);
        if (*end != ':')
            return NAN;
        text = end + 1;
    }
    return NAN;
}

int fil_header_check(const struct config *config, const struct fil_config *fil, struct error *err)
{
    double ra = parse_angle(fil->ra), dec = parse_angle(fil->dec);
    if (!(ra >= 0 && ra < 240000))
        return config_refuse(config, &fil->ra, err, "\"%s\" is not HH:MM:SS.S below 24 hours",
                             fil->ra);
    if (!(fabs(dec) <= 900000))
        return config_refuse(config, &fil->dec, err, "\"%s\" is not +DD:MM:SS.S within 90 degrees",
                             fil->dec);
    if (fil->source_name && strlen(fil->source_name) > LONGEST_NAME)
        return config_refuse(config, &fil->source_name, err, "is longer than %d bytes",
                             LONGEST_NAME);
    if (fil->bits && fil->bits != 8 && fil->bits != 32)
        return config_refuse(config, &fil->bits, err, "must be 8 or 32");
    return 0;
}

struct header {
    uint8_t bytes[512];
    size_t length;
};

static void put(struct header *header, const void *value, size_t bytes)
{
    memcpy(header->bytes + header->length, value, bytes);
    header->length += bytes;
}

static void put_text(struct header *header, const char *text)
{
    int32_t length = (int32_t)strlen(text);
    put(header, &length, sizeof(length));
    put(header, text, (size_t)length);
}

static void put_integer(struct header *header, const char *keyword, int32_t value)
{
    put_text(header, keyword);
    put(header, &value, sizeof(value));
}

static void put_real(struct header *header, const char *keyword, double value)
{
    put_text(header, keyword);
    put(header, &value, sizeof(value));
}

int fil_header_write(struct output_file *file, size_t channels, double top_hz, struct error *err)
{
    const long double posix_epoch_mjd = 40587, ns_per_day = 86400.0L * NS_PER_S;
    const struct row_desc *row_desc = file->row_desc;
    const struct fil_config *fil = &row_desc->output->fil;
    /* A filter bank's frame is centred this much later than a plain one that begins with it. */
    long double delay_ns = (row_desc->output->fft.taps - 1) * row_desc->output->fft.size * 0.5e9L /
                           row_desc->segment.rate_hz;
    struct header header = {0};
    put_text(&header, "HEADER_START");
    put_text(&header, "source_name");
    put_text(&header, fil->source_name ? fil->source_name : "unknown");
    put_integer(&header, "telescope_id", (int32_t)fil->telescope_id);
    put_integer(&header, "machine_id", (int32_t)fil->machine_id);
    put_integer(&header, "data_type", 1);
    put_real(&header, "src_raj", parse_angle(fil->ra));
    put_real(&header, "src_dej", parse_angle(fil->dec));
    put_real(&header, "fch1", top_hz / 1e6);
    put_real(&header, "foff", -row_desc_bin_width_hz(row_desc) / 1e6);
    put_integer(&header, "nchans", (int32_t)channels);
    put_integer(&header, "nbits", fil->bits ? (int32_t)fil->bits : 32);
    put_integer(&header, "nifs", (int32_t)fil_header_planes(&row_desc->layout));
    put_real(&header, "tstart",
             (double)(posix_epoch_mjd + (file->first.time_ns + delay_ns) / ns_per_day));
    put_real(&header, "tsamp", row_desc_row_seconds(row_desc));
    put_text(&header, "HEADER_END");
    return output_append(file, header.bytes, header.length, 1, err) == 1 ? 0 : -1;
}
