#include "tools/inspect/rate.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <math.h>
#include <stdlib.h>

enum {
    PARTS = 8,
    MAX_JUMP_PACKETS = 100000,
};

/* By this share the crystals of the sender and of this host may differ. */
static const double clock_tolerance = 100e-6;

/* The packets of one substream. */
struct series {
    struct point {
        double samples, arrival_s; /* since the first */
    } * points;
    size_t count;
    struct packet first, last;
    double packet_samples, second_samples; /* the latter is the highest count within a second */
};

/* Returns the shortest decimal within `error` of the value. */
static double round_within(double value, double error)
{
    for (int digits = 1; digits < 15; digits++) {
        double step = pow(10, floor(log10(value)) + 1 - digits),
               rounded = rint(value / step) * step;
        if (fabs(rounded - value) <= error)
            return rounded;
    }
    return value;
}

/* A restart says nothing of the time, so arrival stands in for the count there. */
static void add_packet(struct series *series, const struct counting *counting, unsigned stride_bits,
                       const struct packet *packet)
{
    series->packet_samples = floor((double)packet->bits / stride_bits);
    series->second_samples =
        fmax(series->second_samples, (double)packet->timestamp.fraction + series->packet_samples);
    series->first = series->count ? series->first : *packet;
    struct point point = {0, (double)(packet->arrival_ns - series->first.arrival_ns) * 1e-9};
    if (series->count) {
        struct point last = series->points[series->count - 1];
        double units = (double)counting_units(
            counting, counting_distance(counting, series->last.count, packet->count));
        double samples =
            counting->unit == UNIT_PACKETS
                ? units * floor((double)series->last.bits / stride_bits)
                : units * (double)counting_unit_bits(counting->unit, 0, stride_bits) / stride_bits;
        if (samples < -256 * series->packet_samples ||
            samples > MAX_JUMP_PACKETS * series->packet_samples)
            samples = last.arrival_s > 0
                          ? last.samples / last.arrival_s * (point.arrival_s - last.arrival_s)
                          : series->packet_samples;
        point.samples = last.samples + samples;
    }
    series->points = memory_grow(series->points, series->count, sizeof(point));
    series->points[series->count++] = point;
    series->last = *packet;
}

static struct series read_series(const struct proposal *proposal, const struct context *context,
                                 struct flow_group flow_group)
{
    const struct protocol_ops *protocol = proposal->protocol;
    struct input_config input = proposal->config->input;
    /* Seconds make a count only with the rate. */
    input.header.seconds.bytes = 0;
    struct counting counting = protocol->counting(&input);
    unsigned stride_bits = format_sample_bits(input.format.bits ? input.format : context->format) *
                           MAX((unsigned)input.interleave, context->interleave);
    struct parser parser = {&input};
    struct series series = {0};
    for (size_t i = 0; i < flow_group.count && stride_bits; i++) {
        const struct kept_datagram *datagram = flow_group.items[i];
        for (size_t at = 0, left = datagram->bytes, length; left; at += length, left -= length) {
            struct packet packet = {.arrival_ns = datagram->arrival_ns};
            length = protocol_split(protocol, &parser, datagram->data + at, &left, false);
            protocol->parse(&parser, datagram->data + at, length, &packet);
            if (packet.kind == PACKET_DATA &&
                (!series.count || packet.substream == series.first.substream))
                add_packet(&series, &counting, stride_bits, &packet);
        }
    }
    return series;
}

/* Fits a line to the arrivals. Delays come in runs, so the relative `error` of its slope is judged
 * by the means of a few long parts too. */
static double fit_arrivals(const struct series *series, double *error)
{
    double count = (double)series->count, samples = 0, time_s = 0, spread = 0, product = 0,
           squares = 0, parts[PARTS] = {0};
    const struct point *end = series->points + series->count;
    for (const struct point *point = series->points; point < end; point++) {
        samples += point->samples / count;
        time_s += point->arrival_s / count;
    }
    for (const struct point *point = series->points; point < end; point++) {
        spread += pow(point->samples - samples, 2);
        product += (point->samples - samples) * (point->arrival_s - time_s);
    }
    double slope = product / spread, part_squares = 0;
    for (size_t i = 0; i < series->count; i++) {
        double residual =
            series->points[i].arrival_s - time_s - slope * (series->points[i].samples - samples);
        squares += residual * residual;
        parts[i * PARTS / series->count] += residual;
    }
    for (size_t i = 0; i < PARTS; i++)
        part_squares += parts[i] * parts[i];
    *error = 4 * sqrt(fmax(squares, part_squares * PARTS / (PARTS - 2)) / count / spread) / slope +
             clock_tolerance;
    return 1 / slope;
}

/* Returns the packets in a burst, if they come in equal bursts with most of the time idle; else 0.
 */
static size_t find_bursts(const struct series *series)
{
    double total_s = series->points[series->count - 1].arrival_s, idle_s = 0;
    size_t usual = 0, lead = 0, n_bursts = 0, length = 0;
    for (size_t i = 1; i < series->count; i++) {
        double wait_s = series->points[i].arrival_s - series->points[i - 1].arrival_s;
        length++;
        if (wait_s < 0.7 * total_s / (double)series->count)
            continue;
        idle_s += wait_s;
        usual = lead ? usual : length;
        lead = length == usual ? lead + 1 : lead - 1;
        n_bursts++;
        length = 0;
    }
    return usual > 1 && 2 * lead > n_bursts && idle_s > 0.8 * total_s ? usual : 0;
}

static void propose_by_arrival(struct proposal *proposal, const struct series *series)
{
    double error, rate_hz = fit_arrivals(series, &error);
    size_t burst = find_bursts(series);
    if (!(rate_hz >= 1e-3 && rate_hz <= 1e12))
        return;
    proposal_set(proposal, true, "input.sample_rate", "%.15g",
                 round_within(rate_hz, fmin(error, 0.05) * rate_hz));
    proposal_ask(proposal, "input.sample_rate",
                 "Is sample_rate the sender's? It was measured as %s, within %.2g%%, from the "
                 "packets' arrival.",
                 quantity_label(rate_hz, "S/s", 7).text, 100 * error);
    if (burst || error > 0.02)
        proposal_ask(proposal, "input.record_samples",
                     "Is the sender triggered? Packets come %s. Then set record_samples, perhaps "
                     "to %.0f, and the converter's sample_rate.",
                     burst ? "in equal bursts" : "unevenly",
                     (double)MAX(burst, 1) * series->packet_samples);
}

void rate_propose(struct proposal *proposal, const struct context *context,
                  struct flow_group flow_group, bool has_arrival_times)
{
    struct series series = read_series(proposal, context, flow_group);
    struct timestamp first = series.first.timestamp, last = series.last.timestamp;
    double samples = series.count ? series.points[series.count - 1].samples : 0, rate_hz = 0;
    double seconds = (double)last.seconds - first.seconds,
           fraction = (double)last.fraction - (double)first.fraction;
    /* VDIF numbers its packets from 0 in each second, so once a second has ended, the highest
     * number seen gives the rate. */
    if (proposal->protocol->whole_packets_per_second)
        rate_hz = seconds > 0 ? series.second_samples : 0;
    else if (first.kind == TIMESTAMP_SAMPLES && seconds > 0)
        rate_hz = (samples - fraction) / seconds;
    else if (first.kind == TIMESTAMP_PICOSECONDS && (seconds += fraction * 1e-12) > 0 &&
             samples > 0)
        rate_hz = round_within(samples / seconds, samples / seconds * 1e-5);
    else if (has_arrival_times && series.count > 2)
        propose_by_arrival(proposal, &series);
    if (rate_hz >= 1 && rate_hz <= 1e12)
        proposal_set(proposal, true, "input.sample_rate", "%.0f", rate_hz);
    free(series.points);
}
