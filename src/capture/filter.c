#include "capture/filter.h"

#include "base/log.h"
#include "base/memory.h"

#include <linux/if_packet.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    MAX_LINK_TYPES = 8,
    MAX_FRAME_BYTES = MAX_DATAGRAM + 1024,
    /* From <linux/filter.h>, which cannot be included beside libpcap: a load from this offset on
     * reads the kernel's own data about a packet. */
    ANCILLARY = -0x1000,
    ANCILLARY_PACKET_TYPE = ANCILLARY + 4,
    MAX_KERNEL_STEPS = 4096,
};

struct filter {
    const struct config *config;
    bool names_vlan, needs_kernel;
    unsigned interface_index;
    struct compiled {
        int link_type;
        /* What the kernel knows of a frame is replaced by constants, for either direction. */
        struct bpf_program directions[2];
    } compiled[MAX_LINK_TYPES];
    size_t n_compiled;
    uint8_t untagged[MAX_FRAME_BYTES];
};

static int compile(pcap_t *pcap, const struct config *config, const char *text,
                   struct bpf_program *program, struct error *err)
{
    if (pcap_compile(pcap, program, text, 1, PCAP_NETMASK_UNKNOWN) == 0)
        return 0;
    return config_refuse(config, &config->input.filter, err, "\"%s\": %s", config->input.filter,
                         pcap_geterr(pcap));
}

static int compile_for(int link_type, const struct config *config, struct bpf_program *program,
                       struct error *err)
{
    /* A loopback header is in the capturing host's byte order, so those frames are judged as raw
     * IP. */
    pcap_t *pcap =
        pcap_open_dead(link_ethertype_at(link_type) < 0 ? DLT_RAW : link_type, MAX_FRAME_BYTES);
    int rc = compile(pcap, config, config->input.filter, program, err);
    pcap_close(pcap);
    return rc;
}

int filter_check(const struct config *config, struct error *err)
{
    struct bpf_program program = {0};
    int rc = config->input.filter ? compile_for(DLT_EN10MB, config, &program, err) : 0;
    pcap_freecode(&program);
    return rc;
}

static int add_link_type(struct filter *filter, int link_type, struct error *err)
{
    struct compiled *compiled = &filter->compiled[filter->n_compiled++];
    compiled->link_type = link_type;
    for (size_t i = 0; i < COUNT_OF(compiled->directions); i++) {
        struct bpf_program *program = &compiled->directions[i];
        if (compile_for(link_type, filter->config, program, err) < 0)
            return -1;
        for (struct bpf_insn *step = program->bf_insns; step < program->bf_insns + program->bf_len;
             step++) {
            if (BPF_CLASS(step->code) != BPF_LD || BPF_MODE(step->code) != BPF_ABS ||
                step->k < (uint32_t)ANCILLARY)
                continue;
            unsigned packet_type = i ? PACKET_OUTGOING : PACKET_HOST;
            *step =
                (struct bpf_insn){BPF_LD | BPF_IMM, .k = step->k == (uint32_t)ANCILLARY_PACKET_TYPE
                                                             ? packet_type
                                                             : filter->interface_index};
            filter->needs_kernel = true;
        }
    }
    return 0;
}

int filter_open(struct filter **out, const struct config *config, int link_type,
                const char *interface, struct error *err)
{
    struct filter *filter = *out = memory_new(1, sizeof(*filter));
    filter->config = config;
    filter->names_vlan = strstr(config->input.filter, "vlan");
    filter->interface_index = interface ? if_nametoindex(interface) : 0;
    if (add_link_type(filter, link_type, err) < 0)
        return -1;
    if (filter->needs_kernel && !interface)
        return config_refuse(config, &config->input.filter, err,
                             "this capture records neither direction nor interface, so inbound, "
                             "outbound and ifindex cannot apply");
    return 0;
}

void filter_close(struct filter *filter)
{
    for (size_t i = 0; filter && i < filter->n_compiled; i++) {
        pcap_freecode(&filter->compiled[i].directions[0]);
        pcap_freecode(&filter->compiled[i].directions[1]);
    }
    free(filter);
}

bool filter_needs_kernel(const struct filter *filter)
{
    return filter->needs_kernel;
}

/* libpcap runs a new filter itself on the first packets, and there the kernel's words match
 * nothing. So it gets one that passes all, and the kernel's copy is then put back. */
static int leave_to_kernel(pcap_t *pcap, struct error *err)
{
    struct bpf_insn steps[MAX_KERNEL_STEPS], pass = BPF_STMT(BPF_RET, MAX_FRAME_BYTES);
    socklen_t count = COUNT_OF(steps);
    if (getsockopt(pcap_fileno(pcap), SOL_SOCKET, SO_GET_FILTER, steps, &count) < 0 ||
        pcap_setfilter(pcap, &(struct bpf_program){1, &pass}) < 0)
        return error_set(err, "input.filter: %m");
    struct {
        unsigned short count;
        struct bpf_insn *steps;
    } program = {(unsigned short)count, steps};
    if (setsockopt(pcap_fileno(pcap), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) < 0)
        return error_set(err, "input.filter: %m");
    return 0;
}

int filter_install(const struct filter *filter, pcap_t *pcap, struct error *err)
{
    /* The kernel takes off the outer VLAN tag before it filters, but not an inner one. */
    bool passes_tagged = pcap_datalink(pcap) == DLT_EN10MB && !filter->needs_kernel;
    size_t size = strlen(filter->config->input.filter) + 160;
    char *text = memory_new(size, 1);
    text_append(text, size, "(ip[9] == 17 and ip[6:2] & %s != 0) or ip6[6] == 44 or %s(%s)",
                filter->needs_kernel ? "0x1fff" : "0x3fff",
                passes_tagged ? "ether[12:2] == 0x8100 or " : "", filter->config->input.filter);
    struct bpf_program program = {0};
    int rc = compile(pcap, filter->config, text, &program, err);
    if (rc == 0 && pcap_setfilter(pcap, &program) < 0)
        rc = error_set(err, "input.filter: %s", pcap_geterr(pcap));
    pcap_freecode(&program);
    free(text);
    return rc == 0 && filter->needs_kernel ? leave_to_kernel(pcap, err) : rc;
}

static const struct compiled *find_compiled(struct filter *filter, int link_type)
{
    for (size_t i = 0; i < filter->n_compiled; i++)
        if (filter->compiled[i].link_type == link_type)
            return &filter->compiled[i];
    struct error err;
    if (!link_is_supported(link_type) || filter->n_compiled == MAX_LINK_TYPES)
        return NULL;
    if (add_link_type(filter, link_type, &err) < 0)
        log_warning("%s; no packet of link type %s passes", err.text,
                    pcap_datalink_val_to_description_or_dlt(link_type));
    return &filter->compiled[filter->n_compiled - 1];
}

bool filter_passes(struct filter *filter, const struct pcap_pkthdr *header, const uint8_t *frame,
                   const struct datagram *datagram)
{
    const struct compiled *compiled = find_compiled(filter, datagram->link_type);
    if (!compiled)
        return false;
    int type_at = link_ethertype_at(datagram->link_type);
    size_t link_bytes = link_header_bytes(datagram->link_type);
    size_t left_out = type_at < 0          ? MIN(link_bytes, header->caplen)
                      : filter->names_vlan ? 0
                                           : 4 * (size_t)datagram->n_tags;
    struct pcap_pkthdr seen = {.caplen = (uint32_t)MIN(header->caplen - left_out, MAX_FRAME_BYTES),
                               .len = header->len - (uint32_t)left_out};
    const uint8_t *data = frame + left_out;
    if (type_at >= 0 && left_out) {
        data = memcpy(filter->untagged, data, seen.caplen);
        memcpy(filter->untagged, frame, link_bytes);
        memcpy(filter->untagged + type_at, frame + link_bytes + left_out - 2, 2);
    }
    return pcap_offline_filter(&compiled->directions[0], &seen, data) ||
           (filter->needs_kernel && pcap_offline_filter(&compiled->directions[1], &seen, data));
}
