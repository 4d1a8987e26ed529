#include "tools/sender/sender.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/random.h"
#include "base/thread.h"
#include "capture/pcap_reader.h"
#include "tools/sender/replay.h"
#include "tools/sender/tx_socket.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* A reordered packet is overtaken by up to this many, few enough for VITA's 4-bit count. */
    REORDER_DEPTH = 3,
};

/* Packets that fall due within this time leave together. */
static const double burst_s = 100e-6;
static const double context_period_s = 0.1;

struct courier {
    const struct send_request *request;
    const struct schedule *schedule;
    int64_t started_ns;
    unsigned number;
    struct tx_socket *tx_socket;
    uint64_t seed;
    uint64_t contexts[MAX_SUBSTREAMS]; /* sent so far */
    uint64_t delayed;                  /* a packet number */
    unsigned delay;                    /* packets still to overtake it, or 0 */
    struct send_result result;
    struct thread thread;
    int rc;
    struct error error;
};

bool sender_wait_until(const struct send_request *request, int64_t due_ns)
{
    for (int64_t now_ns; !request->must_stop();) {
        if ((now_ns = clock_monotonic_ns()) >= due_ns)
            return true;
        clock_sleep_until(MIN(due_ns, now_ns + 50 * NS_PER_MS));
    }
    return false;
}

static int send_data(struct courier *courier, uint64_t number)
{
    const struct schedule *schedule = courier->schedule;
    struct outgoing outgoing = schedule_describe(schedule, number);
    courier->result.packets++;
    courier->result.bytes += schedule->waveform.packet_bytes;
    return tx_socket_add(
        courier->tx_socket,
        schedule->protocol->write_header(&outgoing, tx_socket_header(courier->tx_socket)),
        waveform_payload(&schedule->waveform, outgoing.substream, outgoing.index),
        schedule->waveform.packet_bytes, &courier->error);
}

static int send_context_if_due(struct courier *courier, uint64_t number)
{
    const struct schedule *schedule = courier->schedule;
    if (!schedule->protocol->write_context)
        return 0;
    struct outgoing outgoing = schedule_describe(schedule, number);
    uint64_t *sent = &courier->contexts[outgoing.substream];
    if ((double)outgoing.index * schedule->packet_s < (double)*sent * context_period_s)
        return 0;
    outgoing.index = (*sent)++;
    return tx_socket_add(
        courier->tx_socket,
        schedule->protocol->write_context(&outgoing, tx_socket_header(courier->tx_socket)), NULL, 0,
        &courier->error);
}

static bool happens(struct courier *courier, double share, uint64_t *count)
{
    bool does = share > 0 && random_uniform(&courier->seed) < share;
    *count += does;
    return does;
}

static int send_with_faults(struct courier *courier, uint64_t number)
{
    const struct send_request *request = courier->request;
    struct send_result *result = &courier->result;
    if (happens(courier, request->loss, &result->lost))
        return courier->delay && --courier->delay == 0 ? send_data(courier, courier->delayed) : 0;
    if (!courier->delay && happens(courier, request->reorder, &result->reordered)) {
        courier->delayed = number;
        courier->delay = 1 + (unsigned)(random_next(&courier->seed) % REORDER_DEPTH);
        return 0;
    }
    if (send_data(courier, number) < 0 ||
        (happens(courier, request->duplicate, &result->duplicated) &&
         send_data(courier, number) < 0))
        return -1;
    return courier->delay && --courier->delay == 0 ? send_data(courier, courier->delayed) : 0;
}

static int deliver(struct courier *courier)
{
    const struct schedule *schedule = courier->schedule;
    const struct send_request *request = courier->request;
    uint64_t step = request->destinations.count;
    double number_s = request->speed > 0
                          ? schedule->packet_s / schedule->signal.n_substreams / request->speed
                          : 0;
    uint64_t burst = (uint64_t)fmin(256, fmax(1, burst_s / (number_s * (double)step)));

    for (uint64_t number = courier->number; number < schedule->total;) {
        uint64_t end = MIN(number + burst * step, schedule->total);
        if (!sender_wait_until(request,
                               courier->started_ns + (int64_t)((double)end * number_s * 1e9)))
            break;
        for (; number < end; number += step)
            if (send_context_if_due(courier, number) < 0 || send_with_faults(courier, number) < 0)
                return -1;
        if (tx_socket_flush(courier->tx_socket, &courier->error) < 0)
            return -1;
    }
    if (courier->delay && send_data(courier, courier->delayed) < 0)
        return -1;
    return tx_socket_flush(courier->tx_socket, &courier->error);
}

static void *run_courier(void *argument)
{
    struct courier *courier = argument;
    courier->rc = deliver(courier);
    return NULL;
}

static int run_couriers(struct courier *couriers, size_t count, struct send_result *result,
                        struct error *err)
{
    /* Late enough for all threads to begin together. */
    int64_t started_ns = clock_monotonic_ns() + (int64_t)(count - 1) * NS_PER_MS;
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++) {
        couriers[i].started_ns = started_ns;
        rc = thread_start(&couriers[i].thread, "send", run_courier, &couriers[i], err);
    }
    for (struct courier *courier = couriers; courier < couriers + count; courier++) {
        thread_join(&courier->thread);
        result->packets += courier->result.packets;
        result->bytes += courier->result.bytes;
        result->lost += courier->result.lost;
        result->reordered += courier->result.reordered;
        result->duplicated += courier->result.duplicated;
        if (courier->rc < 0) {
            *err = courier->error;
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
    if (schedule->signal.n_substreams > 1 && !has_ids && schedule->signal.n_substreams != count)
        return error_usage(
            err, "these packets have no signal id, so each signal needs a destination of its own");

    struct courier *couriers = memory_new(count, sizeof(*couriers));
    int rc = 0;
    for (unsigned i = 0; i < count && rc == 0; i++) {
        couriers[i].request = request;
        couriers[i].schedule = schedule;
        couriers[i].number = i;
        couriers[i].seed = ~schedule->signal.seed + ((uint64_t)i << 40);
        rc = tx_socket_open(&couriers[i].tx_socket, request->destinations.items[i],
                            input->interface, request->gso, err);
    }
    *result = (struct send_result){0};
    if (rc == 0)
        rc = run_couriers(couriers, count, result, err);
    for (size_t i = 0; i < count; i++)
        tx_socket_close(couriers[i].tx_socket);
    free(couriers);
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
        log_info("sending %s of %s at %s, in payloads of %zu bytes", schedule.protocol->name,
                 format_label(input->format).text,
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
    else if (rc == 0 && request->file && request->waveform.n_substreams > 1)
        rc = error_usage(
            err, "a file's samples go out as one lane; use input.interleave, not --signals");
    else if (rc == 0 &&
             (!request->config->input.format.bits || request->config->input.sample_rate == 0))
        rc = error_usage(err, "%s holds bare samples; give --format and --rate", request->file);
    else if (rc == 0)
        rc = send_samples(request, &reader, result, err);
    reader_close(&reader);
    return rc;
}
