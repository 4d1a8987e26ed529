#include "snapshot/samples.h"

#include <string.h>

struct format samples_stored_format(struct format sent)
{
    /* SigMF has no half floats, and no way to give another full scale. */
    if (sent.kind == NUMBER_VDIF || sent.scale_bits ||
        (sent.kind == NUMBER_FLOAT && sent.bits < 32))
        return (struct format){32, NUMBER_FLOAT, sent.is_complex};
    unsigned bits = (unsigned)next_power_of_two(MAX(format_value_bits(sent), 8));
    return bits == sent.bits && !sent.valid_bits && sent.kind != NUMBER_OFFSET
               ? sent
               : (struct format){bits, NUMBER_SIGNED, sent.is_complex};
}

static void put_code(struct format format, uint64_t code, uint8_t *out)
{
    unsigned bytes = format.bits / 8;
    for (unsigned i = 0; i < bytes; i++)
        out[format.big_endian ? bytes - 1 - i : i] = (uint8_t)(code >> 8 * i);
}

static uint64_t widen(struct format sent, struct format stored, uint64_t code, float scale)
{
    float value = sample_value(sent, code) * scale;
    if (stored.kind != NUMBER_FLOAT)
        return (uint64_t)(int64_t)value;
    uint32_t word;
    memcpy(&word, &value, sizeof(word));
    return word;
}

/* `step` is the stride, in bytes, of the signal's samples in `out`. */
static void store_signal(const struct dump *dump, const struct signal_info *signal, int64_t first,
                         size_t count, uint8_t *out, size_t step)
{
    const struct sample_layout *layout = &dump->layout;
    struct format sent = layout->format, stored = samples_stored_format(sent);
    size_t parts = sent.is_complex ? 2 : 1, width = stored.bits / 8;
    bool is_as_sent = format_equal(sent, stored) && !sent.valid_bits;
    const uint8_t *substream = dump->substreams + signal->substream * dump->substream_bytes;
    uint64_t sample = (uint64_t)(dump->first_sample + first);
    if (is_as_sent && step == parts * width && layout->interleave == 1 && layout->iq_run <= 1 &&
        !layout->swap_iq) {
        memcpy(out, substream + (sample * step - dump->first_byte), count * step);
        return;
    }
    float scale = (float)(format_scale(sent) / format_scale(stored));
    for (size_t n = 0; n < count; n++, out += step) {
        uint64_t index = sample_index(layout, sample + n, signal->interleave_index);
        for (unsigned part = 0; part < parts; part++) {
            uint64_t code = sample_code_at(sent, substream, UINT64_MAX,
                                           sample_component(layout, index, part) * sent.bits -
                                               8 * dump->first_byte);
            put_code(stored, is_as_sent ? code : widen(sent, stored, code, scale),
                     out + part * width);
        }
    }
}

static void silence_gaps(const struct dump *dump, unsigned substream, int64_t first, size_t count,
                         uint8_t *out, size_t step)
{
    struct format stored = samples_stored_format(dump->layout.format);
    uint64_t zero = stored.kind == NUMBER_UNSIGNED ? UINT64_C(1) << (stored.bits - 1) : 0;
    const struct ranges *gaps = &dump->gaps[substream];
    for (size_t i = 0; i < gaps->count; i++)
        for (int64_t n = MAX(gaps->items[i].begin - first, 0);
             n < MIN(gaps->items[i].end - first, (int64_t)count); n++)
            for (size_t at = 0; at < format_sample_bits(stored) / 8; at += stored.bits / 8)
                put_code(stored, zero, out + (size_t)n * step + at);
}

void samples_store(const struct dump *dump, int64_t first, size_t count, uint8_t *out)
{
    const struct segment *segment = &dump->row_desc->segment;
    size_t sample_bytes = format_sample_bits(samples_stored_format(segment->format)) / 8,
           step = segment->n_signals * sample_bytes;
    for (unsigned i = 0; i < segment->n_signals; i++, out += sample_bytes) {
        store_signal(dump, &segment->signals[i], first, count, out, step);
        silence_gaps(dump, segment->signals[i].substream, first, count, out, step);
    }
}
