/* difi.c: the udp:// output, which sends each signal's samples as a DIFI stream, at their own pace.
 *
 * A stream's packets all have one size, since receivers count in packets. So the samples that do
 * not fill one before a gap, or at the end, are not sent. */
#include "base/address.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/tx_socket.h"
#include "output/chunk_flags.h"
#include "output/output.h"
#include "protocol/protocol.h"

#include <stdlib.h>

enum {
    MAX_PAYLOAD = 1440 /* so that a packet fits an Ethernet frame */
};

static const double max_packet_s = 0.05, context_period_s = 0.25;
/* A live sender's clock may be fast, and its backlog must shrink. */
static const double live_speed = 1.25;
/* Packets this early go out with the last burst. Time that is lost beyond `max_late_ns` is not made
 * up. */
static const int64_t burst_ns = 200000, max_late_ns = 20 * NS_PER_MS;

struct stream {
    int64_t first; /* the sample that begins the payload */
    size_t n_held; /* samples in it */
    uint64_t n_packets, n_contexts;
    int64_t context_due; /* a sample */
    uint8_t payload[MAX_PAYLOAD];
};

struct difi {
    struct tx_socket *tx_socket;
    char *destination;
    struct input_config
        described; /* what a receiver should make of the stream that is being sent */
    long double frequency_hz;
    size_t sample_bytes, packet_samples;
    int64_t paced_sample, paced_ns; /* one sample, and when it is due */
    int64_t next_sample;
    unsigned n_streams;
    struct stream *streams;
};

static int difi_check(const struct config *config, const struct output_config *output,
                      struct error *err)
{
    if (output->path[strlen(UDP_SCHEME)] == ':' || !strchr(output->path + strlen(UDP_SCHEME), ':'))
        return config_refuse(config, &output->path, err, "%s is not udp://HOST:PORT", output->path);
    return 0;
}

static void difi_close(void *priv)
{
    struct difi *difi = priv;
    tx_socket_close(difi->tx_socket);
    free(difi->destination);
    free(difi->streams);
    free(difi);
}

static int difi_open(void **priv, const struct output_config *output, struct error *err)
{
    struct difi *difi = *priv = memory_new(1, sizeof(*difi));
    difi->destination = memory_copy_text(output->path);
    if (tx_socket_open(&difi->tx_socket, difi->destination, (struct tx_options){0}, err) == 0)
        return 0;
    difi_close(difi);
    return -1;
}

/* A stream id has only the low 32 bits of a signal's. */
static int check_ids(const struct row_desc *row_desc, struct error *err)
{
    const struct signal_info *signals = row_desc->segment.signals,
                             *end = signals + row_desc->segment.n_signals;
    for (const struct signal_info *wide = signals; wide < end; wide++)
        for (const struct signal_info *other = signals; other < end && wide->id > UINT32_MAX;
             other++)
            if (other != wide && (uint32_t)other->id == (uint32_t)wide->id)
                return error_set(err,
                                 "signals %ju and %ju would have the same stream id in %s; choose "
                                 "with its signals",
                                 (uintmax_t)other->id, (uintmax_t)wide->id, row_desc->output->name);
    return 0;
}

/* The counts of packets go on through a new segment, so that it does not look like loss. */
static int difi_begin(struct output_file *file, struct error *err)
{
    struct difi *difi = file->priv;
    const struct row_desc *row_desc = file->row_desc;
    difi->described = (struct input_config){.format = row_desc->layout.iq_format,
                                            .sample_rate = row_desc->segment.rate_hz,
                                            .frequency = {&difi->frequency_hz, 1}};
    difi->sample_bytes = format_sample_bits(row_desc->layout.iq_format) / 8;
    difi->packet_samples = 2 * (size_t)fminl(fmaxl(1, max_packet_s * row_desc->segment.rate_hz / 2),
                                             MAX_PAYLOAD / 2.0L / difi->sample_bytes);
    difi->paced_ns = 0;
    if (difi->n_streams != row_desc->layout.n_signals) {
        free(difi->streams);
        difi->n_streams = row_desc->layout.n_signals;
        difi->streams = memory_new(difi->n_streams, sizeof(*difi->streams));
    }
    for (struct stream *stream = difi->streams; stream < difi->streams + difi->n_streams; stream++)
        stream->n_held = (size_t)(stream->context_due = 0);
    return check_ids(row_desc, err);
}

static struct tx_packet describe_packet(struct difi *difi, const struct segment *segment,
                                        unsigned signal)
{
    long double seconds =
        difi->streams[signal].first / segment->rate_hz +
        (segment->start_ns % NS_PER_S + (long double)segment->start_fraction_ns) / NS_PER_S;
    difi->frequency_hz = segment->signals[signal].frequency_hz;
    return (struct tx_packet){&difi->described,
                              (uint32_t)segment->signals[signal].id,
                              .rate_hz = (double)segment->rate_hz,
                              .start_s = segment->start_ns / NS_PER_S + (int64_t)floorl(seconds),
                              .start_ps = llroundl((seconds - floorl(seconds)) * 1e12L),
                              .payload_bits =
                                  (uint32_t)(8 * difi->packet_samples * difi->sample_bytes),
                              .is_big_endian = true};
}

static int send_packet(struct difi *difi, const struct segment *segment, unsigned signal,
                       struct error *err)
{
    struct stream *stream = &difi->streams[signal];
    struct tx_socket *tx_socket = difi->tx_socket;
    struct tx_packet packet = describe_packet(difi, segment, signal);
    if (stream->first >= stream->context_due) {
        stream->context_due = stream->first + llroundl(context_period_s * segment->rate_hz);
        packet.index = stream->n_contexts++;
        if (tx_socket_add(tx_socket,
                          protocol_vita49.write_context(&packet, tx_socket_header(tx_socket)), NULL,
                          0, err) < 0)
            return -1;
    }
    packet.index = stream->n_packets++;
    stream->n_held = 0;
    uint8_t *data = tx_socket_header(tx_socket);
    size_t header_bytes = protocol_vita49.write_header(&packet, data);
    memcpy(data + header_bytes, stream->payload, packet.payload_bits / 8);
    return tx_socket_add(tx_socket, header_bytes + packet.payload_bits / 8, NULL, 0, err);
}

/* Takes these rows of the chunk, as far as the signal has them. */
static int add_samples(struct output_file *file, unsigned signal, struct range rows,
                       struct error *err)
{
    struct difi *difi = file->priv;
    struct stream *stream = &difi->streams[signal];
    const struct chunk *chunk = file->chunk;
    const uint8_t *samples = chunk->reservation.rows + signal * chunk->n_rows * difi->sample_bytes;
    for (struct range run; (run = chunk_find_present(chunk, signal, rows)).begin < rows.end;) {
        if (stream->first + (int64_t)stream->n_held != chunk->first_sample + run.begin)
            stream->n_held = 0;
        if (!stream->n_held)
            stream->first = chunk->first_sample + run.begin;
        size_t count = MIN((size_t)(run.end - run.begin), difi->packet_samples - stream->n_held);
        memcpy(stream->payload + stream->n_held * difi->sample_bytes,
               samples + (size_t)run.begin * difi->sample_bytes, count * difi->sample_bytes);
        stream->n_held += count;
        rows.begin = run.begin + (int64_t)count;
        if (stream->n_held == difi->packet_samples &&
            send_packet(difi, &file->row_desc->segment, signal, err) < 0)
            return -1;
    }
    return 0;
}

static int wait_until_due(struct output_file *file, int64_t sample, struct error *err)
{
    struct difi *difi = file->priv;
    long double rate_hz = file->row_desc->segment.rate_hz * (file->is_live ? live_speed : 1);
    int64_t now_ns = clock_monotonic_ns(),
            due_ns = difi->paced_ns + llroundl((sample - difi->paced_sample) * 1e9L / rate_hz);
    if (!difi->paced_ns || now_ns - due_ns > max_late_ns) {
        difi->paced_sample = sample;
        due_ns = difi->paced_ns = now_ns;
    }
    if (due_ns - now_ns < burst_ns || atomic_load(file->is_stopping))
        return 0;
    if (tx_socket_flush(difi->tx_socket, err) < 0)
        return -1;
    clock_sleep_until(due_ns);
    return 0;
}

/* A live gap has taken its time already, so there only the samples that are sent set the pace. */
static bool sets_pace(const struct output_file *file, struct range rows)
{
    bool has_samples = !file->is_live;
    for (unsigned signal = 0; signal < file->row_desc->layout.n_signals && !has_samples; signal++)
        has_samples = chunk_has_present(file->chunk, signal, rows);
    return has_samples;
}

static int difi_write(struct output_file *file, const uint8_t *rows, size_t n_rows,
                      struct error *err)
{
    struct difi *difi = file->priv;
    int64_t end = (int64_t)(file->chunk_row + n_rows), step = (int64_t)difi->packet_samples;
    for (int64_t at = (int64_t)file->chunk_row; at < end; at += step) {
        struct range part = {at, MIN(at + step, end)};
        int64_t sample = file->chunk->first_sample + at;
        if (sample != difi->next_sample || !sets_pace(file, part))
            difi->paced_ns = 0;
        difi->next_sample = sample + part.end - part.begin;
        if (wait_until_due(file, sample, err) < 0)
            return -1;
        for (unsigned signal = 0; signal < difi->n_streams; signal++)
            if (add_samples(file, signal, part, err) < 0)
                return -1;
    }
    if (tx_socket_flush(difi->tx_socket, err) < 0)
        return -1;
    file->rows += n_rows;
    return 0;
}

const struct output_ops output_difi = {
    .name = UDP_SCHEME,
    .check = difi_check,
    .open = difi_open,
    .close = difi_close,
    .begin = difi_begin,
    .write = difi_write,
};
