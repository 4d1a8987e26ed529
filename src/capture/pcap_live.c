/* The source for pcap://INTERFACE: live capture through libpcap, for traffic that is not addressed
 * to this host. */
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "capture/arrival.h"
#include "capture/pcap_reader.h"
#include "capture/source.h"

#include <linux/if_packet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    PACKETS_PER_CALL = 64,
    SNAP_BYTES = MAX_DATAGRAM + 256,
};

struct live {
    struct pcap_reader pcap_reader;
    struct arrival_clock clock;
    int timeout_ms;
    unsigned kernel_drops;
    int64_t last_check_ns;
};

static const char *interface_name(const struct source *source)
{
    return source->name + strlen(source->ops->scheme);
}

static int live_check(struct source *source, struct error *err)
{
    if (!*interface_name(source))
        return config_refuse(source->config, &source->config->input.sources, err,
                             "pcap:// needs an interface, as in pcap://eth0");
    return filter_check(source->config, err);
}

static int activate(const struct source *source, struct live *live, struct error *err)
{
    char reason[PCAP_ERRBUF_SIZE];
    pcap_t *pcap = pcap_create(interface_name(source), reason);
    if (!pcap)
        return error_set(err, "%s: %s", source->name, reason);
    live->pcap_reader.pcap = pcap;
    live->pcap_reader.name = source->name;
    live->pcap_reader.clock = &live->clock;
    pcap_set_snaplen(pcap, SNAP_BYTES);
    pcap_set_promisc(pcap, strcmp(interface_name(source), "any") != 0);
    pcap_set_timeout(pcap, live->timeout_ms);
    pcap_set_buffer_size(pcap, (int)source->config->input.socket_buffer);
    pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO);

    int rc = pcap_activate(pcap);
    if (rc == PCAP_ERROR_PERM_DENIED)
        return error_set(err, "%s needs the capability CAP_NET_RAW: run as root, or use udp://",
                         source->name);
    if (rc == PCAP_ERROR_NO_SUCH_DEVICE)
        return error_set(err, "%s: no such interface; `ip link` lists them", source->name);
    if (rc < 0)
        return error_set(err, "%s: %s %s", source->name, pcap_statustostr(rc), pcap_geterr(pcap));
    if (pcap_setnonblock(pcap, 1, reason) < 0)
        return error_set(err, "%s: %s", source->name, reason);

    /* On loopback the kernel captures each packet twice, outgoing and incoming, which would halve
     * the buffer's capacity. */
    int on = 1;
    if (strcmp(interface_name(source), "lo") == 0)
        setsockopt(pcap_fileno(pcap), SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof(on));
    return pcap_reader_prepare(&live->pcap_reader, source->config, interface_name(source), err);
}

static int live_open(struct source *source, struct error *err)
{
    struct live *live = memory_new(1, sizeof(*live));
    source->state = live;
    /* The kernel delivers a partly filled buffer after this timeout: half of compute.latency, from
     * 1 to 10 ms. With 0 it would never do so. */
    live->timeout_ms = (int)MIN(MAX(source->config->compute.latency * 500, 1), 10);
    if (activate(source, live, err) < 0)
        return -1;
    log_info("capturing on %s", source->name);
    return 0;
}

static void count_kernel_drops(struct live *live, struct block_writer *block_writer)
{
    struct pcap_stat stats;
    if (pcap_stats(live->pcap_reader.pcap, &stats) < 0)
        return;
    /* The counter wraps at 32 bits; unsigned subtraction still gives the right difference. */
    unsigned new_drops = stats.ps_drop - live->kernel_drops;
    live->kernel_drops = stats.ps_drop;
    atomic_fetch_add(&block_writer->lost_kernel, new_drops);
    block_writer_report_loss(block_writer, new_drops);
}

/* Tries every 0.5 s to reopen an interface that has gone. Until then the source acts as if idle. */
static void reopen(const struct source *source, struct live *live,
                   struct block_writer *block_writer, int64_t now_ns)
{
    struct error unused;
    block_writer->published_until_ns = now_ns;
    block_writer_poll(block_writer, -1);
    if (now_ns - live->last_check_ns < NS_PER_S / 2)
        return;
    live->last_check_ns = now_ns;
    live->kernel_drops = 0;
    if (activate(source, live, &unused) < 0)
        pcap_reader_close(&live->pcap_reader);
    else
        log_repeating(LEVEL_INFO, "capturing on %s again", source->name);
}

/* Returns 0 once a requested stop is reached, else 1. */
static int read_packets(struct source *source, struct block_writer *block_writer)
{
    struct live *live = source->state;
    int64_t now_ns = clock_monotonic_ns(), stop_ns = atomic_load(&block_writer->stop_ns);
    if (!live->pcap_reader.pcap) {
        reopen(source, live, block_writer, now_ns);
        return !stop_ns;
    }
    if (stop_ns || now_ns - live->last_check_ns > 10 * NS_PER_MS) {
        count_kernel_drops(live, block_writer);
        live->last_check_ns = now_ns;
    }

    for (int i = 0; i < PACKETS_PER_CALL; i++) {
        struct datagram datagram;
        int64_t arrival_ns;
        int rc = pcap_reader_next(&live->pcap_reader, &datagram, &arrival_ns);
        if (rc < 0) {
            log_repeating(LEVEL_WARNING, "%s: %s; waiting for it to return", source->name,
                          pcap_geterr(live->pcap_reader.pcap));
            pcap_reader_close(&live->pcap_reader);
            block_writer_report_loss(block_writer, 1);
            break;
        }
        if (rc == 0) {
            /* The kernel may hold packets back for two timeouts. Allow 20 ms more for its coarse
             * timer. */
            block_writer->published_until_ns = now_ns - (2 * live->timeout_ms + 20) * NS_PER_MS;
            if (stop_ns && block_writer->published_until_ns > stop_ns)
                return 0;
            block_writer_poll(block_writer, pcap_get_selectable_fd(live->pcap_reader.pcap));
            break;
        }
        if (stop_ns && arrival_ns > stop_ns)
            return 0;
        pcap_reader_deliver(&live->pcap_reader, &datagram, block_writer);
    }
    return 1;
}

static int live_receive(struct source *source, struct block_writer *block_writer, struct error *err)
{
    struct live *live = source->state;
    int rc = read_packets(source, block_writer);
    if (rc == 0 && live->pcap_reader.pcap)
        pcap_reader_expire_fragments(&live->pcap_reader, block_writer);
    return rc;
}

static void live_close(struct source *source)
{
    struct live *live = source->state;
    pcap_reader_close(&live->pcap_reader);
    free(live);
}

const struct source_ops source_pcap_live = {
    .scheme = "pcap://",
    .has_packets = true,
    .has_arrival_times = true,
    .check = live_check,
    .open = live_open,
    .receive = live_receive,
    .close = live_close,
};
