#include "tools/inspect/rate.h"

#include <math.h>

static double round_to_digits(double value, int digits)
{
    double step = pow(10, floor(log10(value)) + 1 - digits);
    return rint(value / step) * step;
}

/* Returns the number of samples between the starts of two packets of one substream. `stride_bits`
 * is the size of one sample of all the interleaved signals together. */
static double samples_between(struct counting counting, double stride_bits,
                              const struct packet *from, const struct packet *to)
{
    int spare_bits = 64 - (int)counting.bits;
    int64_t ticks = (int64_t)((to->count - from->count) << spare_bits) >> spare_bits;
    const double units[] = {[UNIT_PACKETS] = floor(from->bits / stride_bits),
                            [UNIT_SAMPLES] = 1,
                            [UNIT_BYTES] = 8 / stride_bits};
    return (double)ticks * (double)counting.scale * units[counting.unit];
}

double rate_guess(const struct protocol_ops *protocol, const struct input_config *input,
                  const struct context *context, struct flow_group flow_group,
                  bool has_arrival_times)
{
    struct counting counting = protocol->counting(input);
    double stride_bits = format_sample_bits(input->format.bits ? input->format : context->format) *
                         (double)MAX(input->interleave, context->interleave);
    struct parser parser = {.input = input};
    struct packet first = {0}, last = {0};
    double samples = 0, samples_per_second = 0;
    for (size_t i = 0; i < flow_group.count; i++) {
        const struct kept_datagram *datagram = flow_group.items[i];
        for (size_t at = 0, left = datagram->bytes, length; left; at += length, left -= length) {
            struct packet packet = {.arrival_ns = datagram->arrival_ns};
            length = protocol_split(protocol, &parser, datagram->data + at, &left, false);
            protocol->parse(&parser, datagram->data + at, length, &packet);
            if (packet.kind != PACKET_DATA ||
                (first.payload && packet.substream != first.substream))
                continue;
            samples += first.payload ? samples_between(counting, stride_bits, &last, &packet) : 0;
            samples_per_second = fmax(samples_per_second, (double)packet.timestamp.fraction +
                                                              floor(packet.bits / stride_bits));
            first = first.payload ? first : packet;
            last = packet;
        }
    }

    double seconds = (double)last.timestamp.seconds - first.timestamp.seconds;
    double fraction = (double)last.timestamp.fraction - (double)first.timestamp.fraction;
    /* VDIF numbers its packets from 0 in each second, so once a second has ended, the highest
     * number seen gives the rate. */
    if (protocol->whole_packets_per_second)
        return seconds > 0 ? samples_per_second : 0;
    if (first.timestamp.kind == TIMESTAMP_SAMPLES && seconds > 0)
        return (samples - fraction) / seconds;
    if (first.timestamp.kind == TIMESTAMP_PICOSECONDS && seconds + fraction * 1e-12 > 0 &&
        samples > 0)
        return round_to_digits(samples / (seconds + fraction * 1e-12), 5);
    seconds = (double)(last.arrival_ns - first.arrival_ns) * 1e-9;
    return has_arrival_times && seconds > 0 && samples > 0 ? round_to_digits(samples / seconds, 3)
                                                           : 0;
}
