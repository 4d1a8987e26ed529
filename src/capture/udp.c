/* The source for udp://[SENDER@]ADDRESS:PORT: recvmmsg writes straight into the block.
 *
 * Blocks are uploaded to the GPU with any unused space between messages, so messages should lie
 * close together, yet their size is unknown until they arrive. Each message gets a slot in the
 * block the size of recent messages, followed by a spill buffer outside the block for the rest of a
 * larger one. Messages are copied only when one spills. */
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "capture/arrival.h"
#include "capture/bad_checksums.h"
#include "capture/source.h"
#include "capture/udp_socket.h"

#include <errno.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MESSAGES = 64,
    SLOT_STEP = 64,
    /* After each window of this many messages, the slot shrinks to the largest message in the
     * window. */
    WINDOW_MESSAGES = 1024,
};

struct udp {
    int fd;
    struct udp_url url;
    uint32_t only_host; /* as in struct origin; 0 for any */
    struct arrival_clock clock;
    int64_t idle_since_ns;
    size_t slot_bytes, window_max_bytes, window_count;
    /* The kernel counts a dropped GRO message once, however many datagrams it held, so drops are
     * multiplied by the most datagrams seen in a recent message. */
    size_t datagrams_per_message, window_max_datagrams;
    /* The kernel's drop counter, as last added to lost_kernel and as last seen on a message. */
    uint32_t drops_counted, drops_reported;
    struct bad_checksums bad_checksums;

    struct mmsghdr messages[MESSAGES];
    struct iovec vectors[MESSAGES][2];
    struct address senders[MESSAGES];
    alignas(struct cmsghdr) uint8_t control[MESSAGES][96];
    uint8_t spill[MESSAGES][MAX_DATAGRAM];
};

/* The values in a message's control messages (ancillary data). */
struct cmsgs {
    int64_t arrival_ns;
    int datagram_bytes; /* 0 unless GRO merged several */
    uint32_t drops;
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
    udp->fd = fd;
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
    return 0;
}

/* Sets up the messages for recvmmsg, and returns their number. If the ring is full, `space` is NULL
 * and the messages go entirely to the spill buffers. */
static unsigned prepare_messages(struct udp *udp, void *space, size_t space_bytes)
{
    size_t slot = space ? udp->slot_bytes : 0;
    unsigned count = space ? (unsigned)MIN(MESSAGES, space_bytes / slot) : MESSAGES;
    for (unsigned i = 0; i < count; i++) {
        udp->vectors[i][0] =
            (struct iovec){space ? (uint8_t *)space + i * slot : udp->spill[i], slot};
        udp->vectors[i][1] = (struct iovec){udp->spill[i] + slot, MAX_DATAGRAM - slot};
        udp->messages[i].msg_hdr = (struct msghdr){
            .msg_name = &udp->senders[i],
            .msg_namelen = sizeof(udp->senders[i].v6),
            .msg_iov = udp->vectors[i],
            .msg_iovlen = 2,
            .msg_control = udp->control[i],
            .msg_controllen = sizeof(udp->control[i]),
        };
    }
    return count;
}

/* Makes a message that overflowed its slot contiguous in its spill buffer. Copying it back into the
 * block will overwrite the following slots, so all later messages move to their spill buffers
 * too. */
static void gather_spills(struct udp *udp, int count)
{
    bool spilled = false;
    for (int i = 0; i < count; i++) {
        struct iovec *slot = &udp->vectors[i][0];
        spilled |= udp->messages[i].msg_len > slot->iov_len;
        if (spilled)
            slot->iov_base = memmove(udp->spill[i], slot->iov_base,
                                     MIN(slot->iov_len, udp->messages[i].msg_len));
    }
}

static struct cmsgs read_cmsgs(struct msghdr *message)
{
    struct cmsgs cmsgs = {0};
    for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR(message, item)) {
        if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_TIMESTAMPNS) {
            struct timespec time;
            memcpy(&time, CMSG_DATA(item), sizeof(time));
            cmsgs.arrival_ns = time.tv_sec * NS_PER_S + time.tv_nsec;
        } else if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SO_RXQ_OVFL) {
            memcpy(&cmsgs.drops, CMSG_DATA(item), sizeof(cmsgs.drops));
        } else if (item->cmsg_level == IPPROTO_UDP && item->cmsg_type == UDP_GRO) {
            memcpy(&cmsgs.datagram_bytes, CMSG_DATA(item), sizeof(cmsgs.datagram_bytes));
        }
    }
    return cmsgs;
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

static void list_message(struct udp *udp, int index, const struct cmsgs *cmsgs,
                         struct block_writer *block_writer)
{
    if (cmsgs->drops != udp->drops_reported) {
        count_drops(udp, block_writer, cmsgs->drops);
        block_writer_report_loss(block_writer,
                                 (cmsgs->drops - udp->drops_reported) * udp->datagrams_per_message);
        udp->drops_reported = cmsgs->drops;
    }
    block_writer->blank.origin.host = udp_url_host(&udp->senders[index]);
    block_writer->blank.origin.sender_port = ntohs(udp->senders[index].v4.sin_port);
    block_writer->blank.origin.port = ntohs(udp->url.address.v4.sin_port);
    const uint8_t *data = udp->vectors[index][0].iov_base;
    size_t bytes = udp->messages[index].msg_len, at = 0, datagrams = 0;
    size_t step = cmsgs->datagram_bytes > 0 ? (size_t)cmsgs->datagram_bytes : MAX_DATAGRAM;
    do {
        if (udp->only_host && block_writer->blank.origin.host != udp->only_host)
            block_writer_add_drop(block_writer, DROP_FOREIGN, cmsgs->arrival_ns);
        else
            block_writer_add(block_writer, data + at, MIN(step, bytes - at), cmsgs->arrival_ns);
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
    if (!udp_socket_lost_membership(udp->fd, &udp->url, input))
        return;
    struct error unused;
    int fd = udp_socket_open(source->name, udp->url, input, &unused);
    if (fd < 0)
        return;
    close(udp->fd);
    udp->fd = fd;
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
    unsigned asked = prepare_messages(udp, space, space_bytes);

    int count = recvmmsg(udp->fd, udp->messages, asked, MSG_DONTWAIT, NULL);
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        return error_set(err, "cannot receive on %s: %m", source->name);
    gather_spills(udp, count);
    bool past_stop = false;
    for (int i = 0; i < count; i++) {
        struct cmsgs cmsgs = read_cmsgs(&udp->messages[i].msg_hdr);
        cmsgs.arrival_ns = arrival_convert(&udp->clock, cmsgs.arrival_ns);
        list_message(udp, i, &cmsgs, block_writer);
        past_stop = stop_ns && cmsgs.arrival_ns > stop_ns;
    }
    if (count > 0)
        udp->idle_since_ns = now_ns;
    if (count == (int)asked && !past_stop)
        return 1;

    /* SO_RXQ_OVFL reports drops with the next packet, so when idle or stopping, ask the socket. */
    if (count <= 0 || stop_ns)
        count_drops(udp, block_writer, udp_socket_drops(udp->fd));
    if (stop_ns)
        return 0;
    block_writer->published_until_ns =
        MAX(now_ns, count > 0 ? block_writer->published_until_ns : now_ns);
    rejoin_if_needed(source, udp, now_ns);
    block_writer_poll(block_writer, udp->fd);
    return 1;
}

static void udp_close(struct source *source)
{
    struct udp *udp = source->state;
    close(udp->fd);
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
