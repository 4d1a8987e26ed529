/* The bare receiver, which the pipeline is compared with. It does the least that any receiver must:
 * one thread for each socket calls recvmmsg into a ring of fixed-size slots. */
#include "base/clock.h"
#include "base/memory.h"
#include "capture/udp_socket.h"
#include "tools/bench/generator.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BATCH_MESSAGES = 64,
    /* The same size as the pipeline's default ring, so that CPU caches favour neither receiver. */
    RING_BYTES = 512 << 20,
};

struct receiver {
    int fd;
    size_t slot_bytes;
    uint8_t *ring;
    _Atomic uint64_t bytes;
    atomic_bool stop_requested;
    struct thread thread;
};

static void *receiver_run(void *argument)
{
    struct receiver *receiver = argument;
    struct mmsghdr messages[BATCH_MESSAGES];
    struct iovec vectors[BATCH_MESSAGES];
    for (size_t slot = 0; !atomic_load(&receiver->stop_requested);) {
        slot = (slot + BATCH_MESSAGES) * receiver->slot_bytes > RING_BYTES ? 0 : slot;
        for (size_t i = 0; i < BATCH_MESSAGES; i++) {
            vectors[i] = (struct iovec){receiver->ring + (slot + i) * receiver->slot_bytes,
                                        receiver->slot_bytes};
            messages[i].msg_hdr = (struct msghdr){.msg_iov = &vectors[i], .msg_iovlen = 1};
        }
        int count = recvmmsg(receiver->fd, messages, BATCH_MESSAGES, MSG_DONTWAIT, NULL);
        if (count <= 0)
            poll(&(struct pollfd){receiver->fd, POLLIN}, 1, 20);
        uint64_t bytes = 0;
        for (int i = 0; i < count; i++, slot++)
            bytes += messages[i].msg_len;
        atomic_fetch_add(&receiver->bytes, bytes);
    }
    return NULL;
}

static int receiver_start(struct receiver *receiver, const struct trial *trial, const char *url,
                          size_t packet_bytes, struct error *err)
{
    struct address address;
    if (address_parse_udp(url, &address, err) < 0 ||
        (receiver->fd =
             udp_socket_open(url, (struct udp_url){address}, &trial->config->input, err)) < 0)
        return -1;
    int off = 0;
    setsockopt(receiver->fd, SOL_SOCKET, SO_TIMESTAMPNS, &off, sizeof(off));
    setsockopt(receiver->fd, SOL_SOCKET, SO_RXQ_OVFL, &off, sizeof(off));
    receiver->slot_bytes = trial->config->input.gro ? MAX_DATAGRAM : round_up(packet_bytes, 64);
    if (!(receiver->ring = memory_map(RING_BYTES)))
        return error_set(err, "no memory for the bare receiver");
    return thread_start(&receiver->thread, "bare", receiver_run, receiver, err);
}

static double total_bytes(const struct receiver *receivers, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += atomic_load(&receivers[i].bytes);
    return (double)bytes;
}

int trial_run_bare(const struct trial *trial, double *bits_per_s, struct error *err)
{
    const struct schedule *schedule = trial->schedule;
    uint8_t *header = memory_new(MAX_DATAGRAM, 1);
    struct tx_packet first = schedule_describe(schedule, 0);
    size_t packet_bytes = schedule->protocol->write_header(&first, header) +
                          schedule->waveform.packet_bytes + (size_t)first.input->header.trailer;
    free(header);

    size_t count = trial->destinations.count;
    struct receiver *receivers = memory_new(count, sizeof(*receivers));
    struct generator generator = {0};
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++)
        rc = receiver_start(&receivers[i], trial, trial->destinations.items[i], packet_bytes, err);
    if (rc == 0 && (rc = generator_start(&generator, trial, err)) == 0) {
        clock_sleep_until(clock_monotonic_ns() + trial_warmup_ns(trial));
        int64_t start_ns = clock_monotonic_ns();
        double before = total_bytes(receivers, count);
        clock_sleep_until(start_ns + (int64_t)(trial->seconds * 1e9));
        *bits_per_s = 8e9 * (total_bytes(receivers, count) - before) /
                      (double)(clock_monotonic_ns() - start_ns) *
                      (double)schedule->waveform.packet_bytes / (double)packet_bytes;
        rc = generator_stop(&generator, err);
    }
    for (struct receiver *receiver = receivers; receiver < receivers + count; receiver++) {
        atomic_store(&receiver->stop_requested, true);
        thread_join(&receiver->thread);
        memory_unmap(receiver->ring, RING_BYTES);
        if (receiver->fd > 0)
            close(receiver->fd);
    }
    free(receivers);
    return rc;
}
