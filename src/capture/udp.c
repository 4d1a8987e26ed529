/* udp://ADDRESS:PORT: recvmmsg straight into the block.
 *
 * Whole blocks cross the bus, so messages should lie close together, yet their size is unknown
 * until they arrive. Each gets a slot the size of recent messages, followed by a private spill
 * area that takes the rest of a larger one. Only such a surprise costs a copy. */
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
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
    /* Messages after which the slot shrinks to the largest of them. */
    SLOT_REVIEW = 1024,
};

struct udp {
    int fd;
    struct address address;
    int64_t quiet_since_ns;
    size_t slot_bytes, largest, reviewed;
    /* The kernel counts a dropped GRO message once, however many datagrams it held, so drops are
     * weighed by the fullest recent message. */
    size_t datagrams_per_message, fullest;
    uint32_t drops_counted, drops_passed;

    struct mmsghdr messages[MESSAGES];
    struct iovec vectors[MESSAGES][2];
    alignas(struct cmsghdr) uint8_t control[MESSAGES][96];
    uint8_t spill[MESSAGES][MAX_DATAGRAM];
};

/* What the kernel says beside a message. */
struct cmsgs {
    int64_t arrival_ns;
    int datagram_bytes; /* 0 unless GRO merged several */
    uint32_t drops;
};

static int udp_address(const struct source *source, struct address *address, struct error *err)
{
    struct error reason;
    if (address_parse_udp(source->name, address, &reason) < 0)
        return config_refuse(source->config, &source->config->input.sources, err, "%s",
                             reason.text);
    return 0;
}

static int udp_check(struct source *source, struct error *err)
{
    struct address address;
    return udp_address(source, &address, err);
}

static int udp_open(struct source *source, struct error *err)
{
    struct address address;
    if (udp_address(source, &address, err) < 0)
        return -1;
    int fd = udp_socket_open(source->name, address, &source->config->input, err);
    if (fd < 0)
        return -1;
    struct udp *udp = memory_new(1, sizeof(*udp));
    udp->fd = fd;
    udp->address = address;
    udp->slot_bytes = SLOT_STEP;
    udp->datagrams_per_message = 1;
    source->state = udp;
    log_info("listening on %s", source->name);
    int64_t asked = source->config->input.socket_buffer, granted = udp_socket_buffer_bytes(fd);
    if (granted < asked / 2 * 2)
        log_info(
            "its kernel buffer is only %s; for high rates: sudo sysctl -w net.core.rmem_max=%jd",
            quantity_label_bytes((double)granted).text, (intmax_t)asked);
    return 0;
}

/* With no room in the ring, messages go wholly to the spill areas. */
static unsigned prepare_messages(struct udp *udp, void *room, size_t room_bytes)
{
    size_t slot = room ? udp->slot_bytes : 0;
    unsigned count = room ? (unsigned)MIN(MESSAGES, room_bytes / slot) : MESSAGES;
    for (unsigned i = 0; i < count; i++) {
        udp->vectors[i][0] =
            (struct iovec){room ? (uint8_t *)room + i * slot : udp->spill[i], slot};
        udp->vectors[i][1] = (struct iovec){udp->spill[i] + slot, MAX_DATAGRAM - slot};
        udp->messages[i].msg_hdr = (struct msghdr){
            .msg_iov = udp->vectors[i],
            .msg_iovlen = 2,
            .msg_control = udp->control[i],
            .msg_controllen = sizeof(udp->control[i]),
        };
    }
    return count;
}

/* Joins a message that spilled. Its copy in the block will overwrite the slots after it, so those
 * messages move out too. */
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
    int32_t fresh = (int32_t)(drops - udp->drops_counted);
    if (fresh <= 0)
        return;
    udp->drops_counted = drops;
    atomic_fetch_add(&block_writer->lost_kernel, (uint64_t)fresh * udp->datagrams_per_message);
}

static void learn_size(struct udp *udp, size_t bytes, size_t datagrams)
{
    udp->largest = MAX(udp->largest, round_up(MAX(bytes, 1), SLOT_STEP));
    udp->fullest = MAX(udp->fullest, datagrams);
    udp->slot_bytes = MAX(udp->slot_bytes, udp->largest);
    udp->datagrams_per_message = MAX(udp->datagrams_per_message, udp->fullest);
    if (++udp->reviewed == SLOT_REVIEW) {
        udp->slot_bytes = udp->largest;
        udp->datagrams_per_message = udp->fullest;
        udp->reviewed = udp->largest = udp->fullest = 0;
    }
}

static void take_message(struct udp *udp, int index, const struct cmsgs *cmsgs,
                         struct block_writer *block_writer)
{
    if (cmsgs->drops != udp->drops_passed) {
        count_drops(udp, block_writer, cmsgs->drops);
        block_writer_report_loss(block_writer,
                                 (cmsgs->drops - udp->drops_passed) * udp->datagrams_per_message);
        udp->drops_passed = cmsgs->drops;
    }
    const uint8_t *data = udp->vectors[index][0].iov_base;
    size_t bytes = udp->messages[index].msg_len, at = 0, datagrams = 0;
    size_t step = cmsgs->datagram_bytes > 0 ? (size_t)cmsgs->datagram_bytes : MAX_DATAGRAM;
    do {
        block_writer_add(block_writer, data + at, MIN(step, bytes - at), cmsgs->arrival_ns);
        datagrams++;
        at += step;
    } while (at < bytes);
    learn_size(udp, bytes, datagrams);
}

/* A membership outlasts a link that goes down, but not an interface that is removed. */
static void keep_membership(const struct source *source, struct udp *udp, int64_t now_ns)
{
    if (llabs(now_ns - udp->quiet_since_ns) < NS_PER_S / 2)
        return;
    udp->quiet_since_ns = now_ns;
    const struct input_config *input = &source->config->input;
    if (!udp_socket_has_lapsed(udp->fd, &udp->address, input))
        return;
    struct error unused;
    int fd = udp_socket_open(source->name, udp->address, input, &unused);
    if (fd < 0)
        return;
    close(udp->fd);
    udp->fd = fd;
    udp->drops_counted = udp->drops_passed = 0;
    log_repeating(LEVEL_INFO, "joined %s again", source->name);
}

static int udp_receive(struct source *source, struct block_writer *block_writer, struct error *err)
{
    struct udp *udp = source->state;
    int64_t stop_ns = atomic_load(&block_writer->stop_ns), now_ns = clock_utc_ns();
    size_t room_bytes;
    uint8_t *room = block_writer_reserve(block_writer, udp->slot_bytes, &room_bytes);
    unsigned asked = prepare_messages(udp, room, room_bytes);

    int count = recvmmsg(udp->fd, udp->messages, asked, MSG_DONTWAIT, NULL);
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        return error_set(err, "cannot receive on %s: %m", source->name);
    gather_spills(udp, count);
    bool past_stop = false;
    for (int i = 0; i < count; i++) {
        struct cmsgs cmsgs = read_cmsgs(&udp->messages[i].msg_hdr);
        take_message(udp, i, &cmsgs, block_writer);
        past_stop = stop_ns && cmsgs.arrival_ns > stop_ns;
    }
    if (count > 0)
        udp->quiet_since_ns = now_ns;
    if (count == (int)asked && !past_stop)
        return 1;

    /* Drops at the very end of a burst are told of by no later message. */
    if (count <= 0 || stop_ns)
        count_drops(udp, block_writer, udp_socket_drops(udp->fd));
    if (stop_ns)
        return 0;
    block_writer->published_until_ns =
        MAX(now_ns, count > 0 ? block_writer->published_until_ns : now_ns);
    keep_membership(source, udp, now_ns);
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
    .has_arrivals = true,
    .check = udp_check,
    .open = udp_open,
    .receive = udp_receive,
    .close = udp_close,
};
