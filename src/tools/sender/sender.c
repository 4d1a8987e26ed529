#include "tools/sender/sender.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/random.h"
#include "base/thread.h"
#include "base/tx_socket.h"
#include "capture/pcap_reader.h"
#include "capture/recording/recording.h"
#include "config/channels.h"
#include "tools/sender/replay.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>

enum {
    /* At most this many packets overtake a reordered one, few enough for VITA's 4-bit count. */
    REORDER_DEPTH = 3,
    /* A digitiser's links are in step, so no destination gets further ahead of the others. */
    MAX_SKEW_PACKETS = 4096,
    MAX_BURST = 256,
    GSO_BYTES = 60000,
};

/* Packets that are due within this time of each other are sent in one burst. */
static const double burst_s = 100e-6;
static const double context_period_s = 0.1;

/* The state of one sending thread, which serves one destination. */
struct send_worker {
    const struct send_request *request;
    const struct schedule *schedule;
    int64_t started_ns;
    const struct send_worker *all;
    unsigned count;          /* of `all` */
    unsigned destination;    /* also the number of that destination's first packet */
    unsigned turn;           /* among the threads of that destination */
    _Atomic uint64_t unsent; /* the number of its next packet */
    struct tx_socket *tx_socket;
    uint64_t seed;
    uint64_t contexts[MAX_SUBSTREAMS]; /* context packets sent so far */
    uint64_t delayed;                  /* number of the packet that is held back for reordering */
    unsigned delay;                    /* packets still to overtake it; 0 if none is held back */
    struct send_result result;
    struct thread thread;
    int rc;
    struct error error;
};

static int send_data(struct send_worker *worker, uint64_t number)
{
    const struct schedule *schedule = worker->schedule;
    struct tx_packet tx_packet = schedule_describe(schedule, number);
    worker->result.packets++;
    worker->result.bytes += schedule->waveform.packet_bytes;
    uint8_t *header = tx_socket_header(worker->tx_socket);
    size_t header_bytes = schedule->protocol->write_header(&tx_packet, header),
           bytes = schedule->waveform.packet_bytes;
    const uint8_t *payload =
        waveform_payload(&schedule->waveform, tx_packet.substream, tx_packet.index);
    size_t trailer_bytes = (size_t)tx_packet.input->header.trailer;
    if (schedule->swaps_order)
        waveform_to_big_endian(tx_packet.input->format, payload, bytes, header + header_bytes);
    else if (trailer_bytes)
        memcpy(header + header_bytes, payload, bytes);
    else
        return tx_socket_add(worker->tx_socket, header_bytes, payload, bytes, &worker->error);
    memset(header + header_bytes + bytes, 0, trailer_bytes);
    return tx_socket_add(worker->tx_socket, header_bytes + bytes + trailer_bytes, NULL, 0,
                         &worker->error);
}

static int send_context_if_due(struct send_worker *worker, uint64_t number)
{
    const struct schedule *schedule = worker->schedule;
    if (!schedule->protocol->write_context)
        return 0;
    struct tx_packet tx_packet = schedule_describe(schedule, number);
    uint64_t *sent = &worker->contexts[tx_packet.substream];
    if ((double)tx_packet.index * schedule->packet_s < (double)*sent * context_period_s)
        return 0;
    tx_packet.index = (*sent)++;
    return tx_socket_add(
        worker->tx_socket,
        schedule->protocol->write_context(&tx_packet, tx_socket_header(worker->tx_socket)), NULL, 0,
        &worker->error);
}

/* Returns true with probability `share`, and then increments `count`. */
static bool inject_fault(struct send_worker *worker, double share, uint64_t *count)
{
    bool is_injected = share > 0 && random_uniform(&worker->seed) < share;
    *count += is_injected;
    return is_injected;
}

static int send_with_faults(struct send_worker *worker, uint64_t number)
{
    const struct send_request *request = worker->request;
    struct send_result *result = &worker->result;
    if (inject_fault(worker, request->loss, &result->lost))
        return worker->delay && --worker->delay == 0 ? send_data(worker, worker->delayed) : 0;
    if (!worker->delay && inject_fault(worker, request->reorder, &result->reordered)) {
        worker->delayed = number;
        worker->delay = 1 + (unsigned)(random_next(&worker->seed) % REORDER_DEPTH);
        return 0;
    }
    if (send_data(worker, number) < 0 ||
        (inject_fault(worker, request->duplicate, &result->duplicated) &&
         send_data(worker, number) < 0))
        return -1;
    return worker->delay && --worker->delay == 0 ? send_data(worker, worker->delayed) : 0;
}

/* Waits until every thread has sent its packets before `number`. Returns false on a stop. */
static bool keep_in_step(const struct send_worker *worker, uint64_t number)
{
    for (const struct send_worker *other = worker->all; other < worker->all + worker->count;
         other++)
        for (; atomic_load(&other->unsent) < number; sched_yield())
            if (worker->request->must_stop())
                return false;
    return true;
}

/* Returns how many packets a thread sends at once, if they are `interval_s` apart. */
static uint64_t count_burst(const struct send_worker *worker, double interval_s)
{
    const struct send_request *request = worker->request;
    uint64_t burst = (uint64_t)fmin(MAX_BURST, fmax(1, burst_s / interval_s));
    if (request->threads_per_flow <= 1)
        return burst;
    uint64_t share = (uint64_t)worker->schedule->signal.input->reorder /
                     request->destinations.count / request->threads_per_flow,
             bundle = MAX(GSO_BYTES / worker->schedule->waveform.packet_bytes, 1);
    /* Half a share lets a thread go on while another is still sending. */
    return MAX(
        MIN(burst, request->gso && !request->omits_checksum ? MIN(bundle, share) : share / 2), 1);
}

static int send_packets(struct send_worker *worker)
{
    const struct schedule *schedule = worker->schedule;
    const struct send_request *request = worker->request;
    uint64_t step = request->destinations.count, turns = MAX(request->threads_per_flow, 1);
    double interval_s = request->speed > 0
                            ? schedule->packet_s / schedule->signal.n_substreams / request->speed
                            : 0;
    uint64_t burst = count_burst(worker, interval_s * (double)step) * step;
    uint64_t skew = turns > 1 ? (uint64_t)schedule->signal.input->reorder : MAX_SKEW_PACKETS;
    skew = MAX(skew, burst);

    for (uint64_t first = worker->destination + worker->turn * burst; first < schedule->total;
         first += turns * burst) {
        uint64_t end = MIN(first + burst, schedule->total);
        atomic_store(&worker->unsent, first);
        if (!send_request_wait_until(request, worker->started_ns +
                                                  (int64_t)((double)end * interval_s * 1e9)) ||
            !keep_in_step(worker, end - MIN(end, skew)))
            break;
        for (uint64_t number = first; number < end; number += step)
            if ((!worker->turn && send_context_if_due(worker, number) < 0) ||
                send_with_faults(worker, number) < 0)
                return -1;
        if (tx_socket_flush(worker->tx_socket, &worker->error) < 0)
            return -1;
    }
    if (worker->delay && send_data(worker, worker->delayed) < 0)
        return -1;
    return tx_socket_flush(worker->tx_socket, &worker->error);
}

static void *run_worker(void *argument)
{
    struct send_worker *worker = argument;
    worker->rc = send_packets(worker);
    atomic_store(&worker->unsent, UINT64_MAX);
    return NULL;
}

static int run_workers(struct send_worker *workers, size_t count, struct send_result *result,
                       struct error *err)
{
    /* Start 1 ms later for each extra thread, so that all threads begin together. */
    int64_t started_ns = clock_monotonic_ns() + (int64_t)(count - 1) * NS_PER_MS;
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++) {
        workers[i].started_ns = started_ns;
        rc = thread_start(&workers[i].thread, "send", run_worker, &workers[i], err);
    }
    for (size_t i = 0; i < count; i++)
        if (!workers[i].thread.running)
            atomic_store(&workers[i].unsent, UINT64_MAX);
    for (struct send_worker *worker = workers; worker < workers + count; worker++) {
        thread_join(&worker->thread);
        result->packets += worker->result.packets;
        result->bytes += worker->result.bytes;
        result->lost += worker->result.lost;
        result->reordered += worker->result.reordered;
        result->duplicated += worker->result.duplicated;
        if (worker->rc < 0) {
            *err = worker->error;
            rc = -1;
        }
    }
    result->seconds = (double)(clock_monotonic_ns() - started_ns) * 1e-9;
    return rc;
}

int sender_transmit(const struct send_request *request, const struct schedule *schedule,
                    struct send_result *result, struct error *err)
{
    const struct input_config *input = schedule->signal.input;
    size_t count = request->destinations.count;
    bool has_ids = schedule->protocol->has_ids || input->header.signal.bytes;
    unsigned n_ids = schedule->signal.n_substreams / channels_groups(&input->channels);
    if (n_ids > 1 && !has_ids && n_ids != count)
        return error_usage(
            err, "these packets have no signal id, so each signal needs a destination of its own");

    unsigned n_workers = (unsigned)count * MAX(request->threads_per_flow, 1);
    struct send_worker *workers = memory_new(n_workers, sizeof(*workers));
    int rc = 0;
    for (unsigned i = 0; i < n_workers && rc == 0; i++) {
        workers[i] = (struct send_worker){request,
                                          schedule,
                                          .all = workers,
                                          .count = n_workers,
                                          .destination = i % (unsigned)count,
                                          .turn = i / (unsigned)count,
                                          .seed = ~schedule->signal.seed + ((uint64_t)i << 40)};
        if (workers[i].turn)
            workers[i].tx_socket = tx_socket_share(workers[i % count].tx_socket);
        else
            rc = tx_socket_open(
                &workers[i].tx_socket, request->destinations.items[i],
                (struct tx_options){input->interface, request->gso, request->omits_checksum}, err);
    }
    *result = (struct send_result){0};
    if (rc == 0)
        rc = run_workers(workers, n_workers, result, err);
    for (size_t i = 0; i < n_workers; i++)
        tx_socket_close(workers[i].tx_socket);
    free(workers);
    return rc;
}

static int send_samples(const struct send_request *request, const struct reader *reader,
                        struct send_result *result, struct error *err)
{
    const struct input_config *input = &request->config->input;
    struct waveform_request signal = request->waveform;
    struct schedule schedule;
    signal.packets = request->packets;
    int rc = schedule_make(&schedule, request->config, &signal, request->payload_bytes,
                           request->file, reader->fd, err);
    if (rc == 0) {
        struct format format = input->format;
        format.big_endian |= schedule.swaps_order;
        log_info("sending %s of %s at %s, in payloads of %zu bytes", schedule.protocol->name,
                 format_label(format).text,
                 quantity_label((double)input->sample_rate, "S/s", 12).text,
                 schedule.waveform.packet_bytes);
        for (const struct tone *tone = schedule.signal.tones;
             tone < schedule.signal.tones + signal.n_tones && !request->file; tone++)
            log_info("a tone at %s from baseband 0 Hz, %.2f dB",
                     quantity_label(tone->offset_hz, "Hz", 12).text, tone->level_db);
        rc = sender_transmit(request, &schedule, result, err);
    }
    schedule_free(&schedule);
    return rc;
}

int sender_run(const struct send_request *request, struct send_result *result, struct error *err)
{
    struct reader reader = {.fd = -1};
    *result = (struct send_result){0};
    int rc = request->file ? reader_open(&reader, request->file, err) : 0;
    if (rc == 0 && request->file && pcap_reader_recognises(&reader))
        rc = request->waveform.repeats
                 ? error_usage(err, "--repeat is for samples; a capture's counts would start again")
                 : replay_capture(request, &reader, result, err);
    else if (rc == 0 && request->file && recording_require_bare(&reader, err) < 0)
        rc = -1;
    else if (rc == 0 && request->file && request->waveform.n_substreams > 1)
        rc = error_usage(err, "a file's samples go out as one sequence of packets; use "
                              "input.interleave, not --signals");
    else if (rc == 0 &&
             (!request->config->input.format.bits || request->config->input.sample_rate == 0))
        rc = error_usage(err, "%s holds bare samples; give --format and --rate", request->file);
    else if (rc == 0)
        rc = send_samples(request, &reader, result, err);
    reader_close(&reader);
    return rc;
}
