#include "capture/udp_batch.h"

#include "base/clock.h"
#include "capture/udp_url.h"

#include <errno.h>
#include <netinet/udp.h>
#include <string.h>

static void prepare_headers(struct udp_batch *batch)
{
    size_t slot = batch->slots ? batch->slot_bytes : 0;
    for (unsigned i = 0; i < batch->asked; i++) {
        batch->vectors[i][0] =
            (struct iovec){batch->slots ? batch->slots + i * slot : batch->spill[i], slot};
        batch->vectors[i][1] = (struct iovec){batch->spill[i] + slot, MAX_DATAGRAM - slot};
        batch->headers[i].msg_hdr = (struct msghdr){
            .msg_name = &batch->senders[i],
            .msg_namelen = sizeof(batch->senders[i].v6),
            .msg_iov = batch->vectors[i],
            .msg_iovlen = 2,
            .msg_control = batch->control[i],
            .msg_controllen = sizeof(batch->control[i]),
        };
    }
}

/* The arrival is left in UTC. */
static void read_control(struct msghdr *header, struct udp_message *message)
{
    for (struct cmsghdr *item = CMSG_FIRSTHDR(header); item; item = CMSG_NXTHDR(header, item)) {
        if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_TIMESTAMPNS) {
            struct timespec time;
            memcpy(&time, CMSG_DATA(item), sizeof(time));
            message->arrival_ns = time.tv_sec * NS_PER_S + time.tv_nsec;
        } else if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SO_RXQ_OVFL) {
            memcpy(&message->drops, CMSG_DATA(item), sizeof(message->drops));
        } else if (item->cmsg_level == IPPROTO_UDP && item->cmsg_type == UDP_GRO) {
            memcpy(&message->datagram_bytes, CMSG_DATA(item), sizeof(message->datagram_bytes));
        }
    }
}

void udp_batch_receive(struct udp_batch *batch, int fd)
{
    prepare_headers(batch);
    int count = recvmmsg(fd, batch->headers, batch->asked, MSG_DONTWAIT, NULL);
    batch->failure = count < 0 && errno != EAGAIN && errno != EINTR ? errno : 0;
    batch->count = (unsigned)MAX(count, 0);
    batch->n_ties = 0;
    batch->has_spilt = false;
    int64_t last_utc_ns = 0;
    for (unsigned i = 0; i < batch->count; i++) {
        struct udp_message *message = &batch->messages[i];
        *message = (struct udp_message){batch->vectors[i][0].iov_base, batch->headers[i].msg_len,
                                        .host = udp_url_host(&batch->senders[i]),
                                        .sender_port = ntohs(batch->senders[i].v4.sin_port)};
        read_control(&batch->headers[i].msg_hdr, message);
        batch->has_spilt |= message->bytes > batch->vectors[i][0].iov_len;
        batch->n_ties += message->arrival_ns == last_utc_ns;
        last_utc_ns = message->arrival_ns;
        message->arrival_ns = arrival_convert(&batch->clock, last_utc_ns);
    }
}

void udp_batch_leave_slots(struct udp_batch *batch)
{
    for (unsigned i = 0; i < batch->count; i++) {
        struct udp_message *message = &batch->messages[i];
        message->data = memmove(batch->spill[i], message->data,
                                MIN(batch->vectors[i][0].iov_len, message->bytes));
    }
}
