#include "sender/sender.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/random.h"
#include "base/thread.h"
#include "capture/source.h"
#include "sender/outlet.h"
#include "sender/replay.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    /* A reordered packet is overtaken by up to this many, few enough for VITA's 4-bit count. */
    REORDER_DEPTH = 3,
    LARGEST_DATAGRAM = 65507,
};

/* Packets that fall due within this time leave together. */
static const double burst_s = 100e-6;
static const double context_period_s = 0.1;

/* What all threads send. Packet number k is packet k / n_lanes of lane k % n_lanes. */
struct schedule {
    const struct send_request *request;
    const struct protocol_ops *protocol;
    struct waveform waveform;
    uint64_t total;
    double packet_s; /* the time that one packet's samples cover */
    int64_t start_s, started_ns;
};

struct courier {
    const struct schedule *schedule;
    unsigned number;
    struct outlet *outlet;
    uint64_t seed;
    uint64_t contexts[MAX_LANES]; /* sent so far */
    uint64_t delayed;             /* a packet number */
    unsigned delay;               /* packets still to overtake it, or 0 */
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

static struct outgoing describe(const struct schedule *schedule, uint64_t number)
{
    const struct waveform_request *waveform = &schedule->request->waveform;
    uint64_t index = number / waveform->n_lanes;
    return (struct outgoing){
        .input = waveform->input,
        .lane = (uint32_t)(number % waveform->n_lanes),
        .index = index,
        .sample = index * waveform->packet_samples,
        .start_s = schedule->start_s,
        .payload_bits = (uint32_t)schedule->waveform.packet_bytes * 8,
    };
}

static int send_data(struct courier *courier, uint64_t number)
{
    const struct schedule *schedule = courier->schedule;
    struct outgoing outgoing = describe(schedule, number);
    courier->result.packets++;
    courier->result.bytes += schedule->waveform.packet_bytes;
    return outlet_add(courier->outlet,
                      schedule->protocol->write_header(&outgoing, outlet_header(courier->outlet)),
                      waveform_payload(&schedule->waveform, outgoing.lane, outgoing.index),
                      schedule->waveform.packet_bytes, &courier->error);
}

static int send_context_if_due(struct courier *courier, uint64_t number)
{
    const struct schedule *schedule = courier->schedule;
    if (!schedule->protocol->describes_itself)
        return 0;
    struct outgoing outgoing = describe(schedule, number);
    uint64_t *sent = &courier->contexts[outgoing.lane];
    if ((double)outgoing.index * schedule->packet_s < (double)*sent * context_period_s)
        return 0;
    outgoing.index = (*sent)++;
    return outlet_add(courier->outlet,
                      schedule->protocol->write_context(&outgoing, outlet_header(courier->outlet)),
                      NULL, 0, &courier->error);
}

static bool happens(struct courier *courier, double share, uint64_t *count)
{
    bool does = share > 0 && random_share(&courier->seed) < share;
    *count += does;
    return does;
}

static int send_with_faults(struct courier *courier, uint64_t number)
{
    const struct send_request *request = courier->schedule->request;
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
    const struct send_request *request = schedule->request;
    uint64_t step = request->destinations.count;
    double number_s =
        request->speed > 0 ? schedule->packet_s / request->waveform.n_lanes / request->speed : 0;
    uint64_t burst = (uint64_t)fmin(256, fmax(1, burst_s / (number_s * (double)step)));

    for (uint64_t number = courier->number; number < schedule->total;) {
        uint64_t end = MIN(number + burst * step, schedule->total);
        if (!sender_wait_until(request,
                               schedule->started_ns + (int64_t)((double)end * number_s * 1e9)))
            break;
        for (; number < end; number += step)
            if (send_context_if_due(courier, number) < 0 || send_with_faults(courier, number) < 0)
                return -1;
        if (outlet_flush(courier->outlet, &courier->error) < 0)
            return -1;
    }
    if (courier->delay && send_data(courier, courier->delayed) < 0)
        return -1;
    return outlet_flush(courier->outlet, &courier->error);
}

static void *run_courier(void *argument)
{
    struct courier *courier = argument;
    courier->rc = deliver(courier);
    return NULL;
}

static int run_couriers(struct schedule *schedule, struct courier *couriers,
                        struct send_result *result, struct error *err)
{
    size_t count = schedule->request->destinations.count;
    const struct instant *start = &schedule->request->config->input.start_time;
    schedule->start_s = (start->known ? start->ns : clock_utc_ns()) / NS_PER_S;
    schedule->started_ns = clock_monotonic_ns();
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++)
        rc = thread_start(&couriers[i].thread, "send", run_courier, &couriers[i], err);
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
    result->seconds = (double)(clock_monotonic_ns() - schedule->started_ns) * 1e-9;
    return rc;
}

/* The most samples that fit the payload and end where the protocol and its counter want. */
static int size_packets(const struct schedule *schedule, struct send_request *request,
                        struct error *err)
{
    const struct input_config *input = &request->config->input;
    struct counting counting = schedule->protocol->counting(input);
    uint64_t instant_bits = format_sample_bits(input->format) * (uint64_t)input->interleave;
    uint64_t scale = (uint64_t)counting.scale;
    uint64_t samples = MIN(request->payload_bytes, LARGEST_DATAGRAM) * 8 / instant_bits;
    for (; samples; samples--) {
        const uint64_t counts[] = {[UNIT_PACKETS] = 1,
                                   [UNIT_SAMPLES] = samples,
                                   [UNIT_BYTES] = samples * instant_bits / 8};
        if (samples * instant_bits % (8 * (uint64_t)schedule->protocol->payload_step) == 0 &&
            samples % (uint64_t)input->interleave_run == 0 && counts[counting.unit] % scale == 0)
            break;
    }
    request->waveform.packet_samples = samples;
    if (!samples)
        return error_usage(err,
                           "no payload of up to %" PRIu64 " bytes holds whole samples and whole "
                           "ticks of the counter; raise --payload",
                           request->payload_bytes);
    if (request->waveform.n_lanes > 1 && !counting.padded && !input->header.signal.bytes &&
        request->waveform.n_lanes != request->destinations.count)
        return error_usage(err, "these packets have no signal id, so --signals needs as many "
                                "destinations");
    return 0;
}

static int plan_schedule(struct schedule *schedule, struct send_request *request,
                         const struct reader *reader, struct error *err)
{
    const struct config *config = request->config;
    const struct input_config *input = &config->input;
    struct waveform_request *waveform = &request->waveform;
    waveform->input = input;
    if (protocol_choose(&schedule->protocol, config, true, err) < 0 ||
        size_packets(schedule, request, err) < 0)
        return -1;
    schedule->packet_s = (double)(waveform->packet_samples / input->sample_rate);
    waveform->packets = request->packets ? request->packets : UINT64_MAX / MAX_LANES / 2;
    if (config->duration > 0)
        waveform->packets =
            (uint64_t)fminl(waveform->packets, ceill(roundl(config->duration * input->sample_rate) /
                                                     waveform->packet_samples));
    waveform->packets = MAX(waveform->packets, 1);

    size_t bytes = waveform->packet_samples * (size_t)input->interleave *
                   format_sample_bits(input->format) / 8;
    if (request->file ? waveform_map(&schedule->waveform, reader->fd, request->file, bytes, err) < 0
                      : waveform_make(&schedule->waveform, waveform, err) < 0)
        return -1;
    if (request->file)
        waveform->packets = MIN(waveform->packets, schedule->waveform.packets);
    schedule->total = waveform->packets * waveform->n_lanes;

    log_info("sending %s of %s at %s, in payloads of %zu bytes", schedule->protocol->name,
             format_label(input->format).text,
             quantity_label((double)input->sample_rate, "S/s", 12).text, bytes);
    for (unsigned i = 0; i < waveform->n_tones && !request->file; i++)
        log_info("a tone at %s from baseband 0 Hz, %.2f dB",
                 quantity_label(waveform->tones[i].offset_hz, "Hz", 12).text,
                 waveform->tones[i].level_db);
    return 0;
}

static int send_samples(struct send_request *request, const struct reader *reader,
                        struct send_result *result, struct error *err)
{
    size_t count = request->destinations.count;
    struct schedule schedule = {.request = request};
    struct courier *couriers = memory_new(count, sizeof(*couriers));
    int rc = 0;
    for (unsigned i = 0; i < count && rc == 0; i++) {
        couriers[i].schedule = &schedule;
        couriers[i].number = i;
        couriers[i].seed = ~request->waveform.seed + ((uint64_t)i << 40);
        rc = outlet_open(&couriers[i].outlet, request->destinations.items[i],
                         request->config->input.interface, request->gso, err);
    }
    if (rc == 0)
        rc = plan_schedule(&schedule, request, reader, err);
    if (rc == 0)
        rc = run_couriers(&schedule, couriers, result, err);
    for (size_t i = 0; i < count; i++)
        outlet_close(couriers[i].outlet);
    free(couriers);
    waveform_free(&schedule.waveform);
    return rc;
}

int sender_run(struct send_request *request, struct send_result *result, struct error *err)
{
    struct reader reader = {.fd = -1};
    *result = (struct send_result){0};
    int rc = request->file ? reader_open(&reader, request->file, err) : 0;
    if (rc == 0 && request->file && source_pcap_file.recognises(&reader))
        rc = replay_capture(request, &reader, result, err);
    else if (rc == 0 && request->file && request->waveform.n_lanes > 1)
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
