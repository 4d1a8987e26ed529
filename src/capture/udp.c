/* The source for udp://[SENDER@]ADDRESS:PORT: the kernel writes straight into the block. */
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "capture/bad_checksums.h"
#include "capture/source.h"
#include "capture/udp_round.h"
#include "capture/udp_socket.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* More would only wait for each other at the socket. */
    DEFAULT_READERS = 6,
    PREFETCH_MESSAGES = 8,
    BUNDLE_DATAGRAMS = 64,
    /* Slots have the size of recent messages, rounded up to this. */
    SLOT_STEP = 64,
    /* After each window of this many messages, the slot shrinks to the largest message in the
     * window. */
    WINDOW_MESSAGES = 1024,
};

struct udp {
    struct udp_round round;
    struct udp_url url;
    uint32_t only_host; /* as in struct origin; 0 for any */
    int64_t idle_since_ns;
    size_t slot_bytes, window_max_bytes, window_count;
    /* The kernel counts a dropped GRO message once, however many datagrams it held, so drops are
     * multiplied by the most datagrams seen in a recent message. */
    size_t datagrams_per_message, window_max_datagrams;
    /* The kernel's drop counter, as last added to lost_kernel and as last seen on a message. */
    uint32_t drops_counted, drops_reported;
    struct bad_checksums bad_checksums;
};

static int parse_url(const struct source *source, struct udp_url *url, struct error *err)
{
    const struct config *config = source->config;
    if (udp_url_parse(source->name, url, err) < 0)
        return config_prefix_error(config, &config->input.sources, err);
    for (size_t i = 0; i < config->input.sources.count; i++) {
        struct udp_url other;
        struct error unused;
        if (udp_url_parse(config->input.sources.items[i], &other, &unused) == 0 &&
            other.address.v4.sin_port == url->address.v4.sin_port)
            url->shares_port |=
                memcmp(&other.sender.v6, &url->sender.v6, sizeof(other.sender.v6)) != 0;
    }
    return 0;
}

static int udp_check(struct source *source, struct error *err)
{
    struct udp_url url;
    const struct input_config *input = &source->config->input;
    bool has_capture = false;
    for (size_t i = 0; i < input->sources.count; i++)
        has_capture |= text_starts_with(input->sources.items[i], source_pcap_live.scheme);
    if (input->filter && !has_capture)
        return config_refuse(source->config, &input->filter, err,
                             "applies to pcap:// and capture files, not to %s; to take one sender "
                             "there, write udp://SENDER@ADDRESS:PORT",
                             source->name);
    return parse_url(source, &url, err);
}

static int udp_open(struct source *source, struct error *err)
{
    struct udp_url url;
    if (parse_url(source, &url, err) < 0)
        return -1;
    int fd = udp_socket_open(source->name, url, &source->config->input, err);
    if (fd < 0)
        return -1;
    struct udp *udp = memory_new(1, sizeof(*udp));
    udp->round.fd = fd;
    udp->url = url;
    udp->only_host = url.sender.length ? udp_url_host(&url.sender) : 0;
    udp->slot_bytes = SLOT_STEP;
    udp->datagrams_per_message = 1;
    source->state = udp;
    log_info("listening on %s%s", source->name,
             source->config->input.filter ? ", to which input.filter does not apply" : "");
    int64_t asked = source->config->input.socket_buffer, granted = udp_socket_buffer_bytes(fd);
    if (granted < asked / 2 * 2)
        log_info(
            "its kernel buffer is only %s; for high rates: sudo sysctl -w net.core.rmem_max=%jd",
            quantity_label_bytes((double)granted).text, (intmax_t)asked);
    /* With no counter, nothing would show that a timestamp had misplaced a datagram. Without GRO
     * the kernel splits a bundle into datagrams of one timestamp, which only the sequencer can
     * order. */
    const struct input_config *input = &source->config->input;
    bool relies_on_order =
        protocol_may_be_headerless(input) || (!input->gro && input->reorder < BUNDLE_DATAGRAMS);
    return udp_round_open(&udp->round,
                          relies_on_order ? 1 : source_count_readers(source, DEFAULT_READERS), err);
}

static void count_drops(struct udp *udp, struct block_writer *block_writer, uint32_t drops)
{
    int32_t new_drops = (int32_t)(drops - udp->drops_counted);
    if (new_drops <= 0)
        return;
    udp->drops_counted = drops;
    uint64_t bad =
        bad_checksums_claim(&udp->bad_checksums, (uint64_t)new_drops, clock_monotonic_ns());
    atomic_fetch_add(&block_writer->lost_checksum, bad);
    atomic_fetch_add(&block_writer->lost_kernel,
                     ((uint64_t)new_drops - bad) * udp->datagrams_per_message);
}

static void update_slot_size(struct udp *udp, size_t bytes, size_t datagrams)
{
    udp->window_max_bytes = MAX(udp->window_max_bytes, round_up(MAX(bytes, 1), SLOT_STEP));
    udp->window_max_datagrams = MAX(udp->window_max_datagrams, datagrams);
    udp->slot_bytes = MAX(udp->slot_bytes, udp->window_max_bytes);
    udp->datagrams_per_message = MAX(udp->datagrams_per_message, udp->window_max_datagrams);
    if (++udp->window_count == WINDOW_MESSAGES) {
        udp->slot_bytes = udp->window_max_bytes;
        udp->datagrams_per_message = udp->window_max_datagrams;
        udp->window_count = udp->window_max_bytes = udp->window_max_datagrams = 0;
    }
}

static void list_message(struct udp *udp, const struct udp_message *message,
                         struct block_writer *block_writer)
{
    if ((int32_t)(message->drops - udp->drops_reported) > 0) {
        count_drops(udp, block_writer, message->drops);
        block_writer_report_loss(block_writer, (message->drops - udp->drops_reported) *
                                                   udp->datagrams_per_message);
        udp->drops_reported = message->drops;
    }
    block_writer->blank.origin.host = message->host;
    block_writer->blank.origin.sender_port = message->sender_port;
    block_writer->blank.origin.port = ntohs(udp->url.address.v4.sin_port);
    const uint8_t *data = message->data;
    size_t bytes = message->bytes, at = 0, datagrams = 0;
    size_t step = message->datagram_bytes > 0 ? (size_t)message->datagram_bytes : MAX_DATAGRAM;
    do {
        if (udp->only_host && block_writer->blank.origin.host != udp->only_host)
            block_writer_add_drop(block_writer, DROP_FOREIGN, message->arrival_ns);
        else
            block_writer_add(block_writer, data + at, MIN(step, bytes - at), message->arrival_ns);
        datagrams++;
        at += step;
    } while (at < bytes);
    update_slot_size(udp, bytes, datagrams);
}

/* Replaces the socket if it has lost its multicast membership, checking after each 0.5 s without
 * packets. A membership survives a link going down, but not the removal of the interface. */
static void rejoin_if_needed(const struct source *source, struct udp *udp, int64_t now_ns)
{
    if (now_ns - udp->idle_since_ns < NS_PER_S / 2)
        return;
    udp->idle_since_ns = now_ns;
    const struct input_config *input = &source->config->input;
    if (!udp_socket_lost_membership(udp->round.fd, &udp->url, input))
        return;
    struct error unused;
    int fd = udp_socket_open(source->name, udp->url, input, &unused);
    if (fd < 0)
        return;
    close(udp->round.fd);
    udp->round.fd = fd;
    udp->drops_counted = udp->drops_reported = 0;
    log_repeating(LEVEL_INFO, "joined %s again", source->name);
}

static int udp_receive(struct source *source, struct block_writer *block_writer, struct error *err)
{
    struct udp *udp = source->state;
    int64_t stop_ns = atomic_load(&block_writer->stop_ns), now_ns = clock_monotonic_ns();
    bad_checksums_expire(&udp->bad_checksums, now_ns);
    size_t space_bytes;
    uint8_t *space = block_writer_reserve(block_writer, udp->slot_bytes, &space_bytes);
    const struct udp_round *round = &udp->round;
    if (udp_round_read(&udp->round, space, space_bytes, udp->slot_bytes) < 0)
        return error_set(err, "cannot receive on %s: %m", source->name);
    unsigned count = round->count;
    for (unsigned i = 0; i < count; i++) {
        /* Another processor may have written the header. */
        __builtin_prefetch(round->messages[MIN(i + PREFETCH_MESSAGES, count - 1)]->data);
        list_message(udp, round->messages[i], block_writer);
    }
    if (count > 0)
        udp->idle_since_ns = now_ns;
    if (round->is_full && !(stop_ns && round->clock.last_ns > stop_ns))
        return 1;

    /* SO_RXQ_OVFL reports drops with the next packet, so when idle or stopping, ask the socket. */
    if (!count || stop_ns)
        count_drops(udp, block_writer, udp_socket_drops(udp->round.fd));
    if (stop_ns)
        return 0;
    block_writer->published_until_ns =
        MAX(now_ns, count > 0 ? block_writer->published_until_ns : now_ns);
    rejoin_if_needed(source, udp, now_ns);
    block_writer_poll(block_writer, udp->round.fd);
    return 1;
}

static void udp_close(struct source *source)
{
    struct udp *udp = source->state;
    udp_round_close(&udp->round);
    close(udp->round.fd);
    free(udp);
}

const struct source_ops source_udp = {
    .scheme = UDP_SCHEME,
    .has_packets = true,
    .has_arrival_times = true,
    .check = udp_check,
    .open = udp_open,
    .receive = udp_receive,
    .close = udp_close,
};
