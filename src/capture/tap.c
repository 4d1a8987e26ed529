#include "capture/tap.h"

#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    FILE_BUFFER_BYTES = 256 << 10
};

static int compile_filter(pcap_t *pcap, const struct config *config, bool with_tags,
                          struct bpf_program *program, struct error *err)
{
    const char *filter = config->input.filter;
    size_t size = 3 * strlen(filter) + 64;
    char *text = memory_new(size, 1);
    /* In a file, VLAN tags shift the headers past where a plain filter looks for them. */
    if (with_tags && !strstr(filter, "vlan"))
        snprintf(text, size, "(%s) or (vlan and ((%s) or (vlan and (%s))))", filter, filter,
                 filter);
    else
        snprintf(text, size, "%s", filter);
    int rc = pcap_compile(pcap, program, text, 1, PCAP_NETMASK_UNKNOWN);
    free(text);
    if (rc < 0)
        return config_refuse(config, &config->input.filter, err, "\"%s\": %s", filter,
                             pcap_geterr(pcap));
    return 0;
}

int tap_check_filter(const struct config *config, struct error *err)
{
    if (!config->input.filter)
        return 0;
    pcap_t *pcap = pcap_open_dead(DLT_EN10MB, MAX_DATAGRAM);
    struct bpf_program program;
    int rc = compile_filter(pcap, config, false, &program, err);
    if (rc == 0)
        pcap_freecode(&program);
    pcap_close(pcap);
    return rc;
}

int tap_prepare(struct tap *tap, const struct config *config, struct error *err)
{
    tap->link_type = pcap_datalink(tap->pcap);
    tap->tick_ns = pcap_get_tstamp_precision(tap->pcap) == PCAP_TSTAMP_PRECISION_NANO ? 1 : 1000;
    if (!link_is_supported(tap->link_type))
        return error_set(err,
                         "%s has link type %s; wirefft reads Ethernet, Linux cooked, raw IP "
                         "and loopback",
                         tap->name, pcap_datalink_val_to_description_or_dlt(tap->link_type));
    if (!config->input.filter)
        return 0;

    struct bpf_program program;
    bool with_tags = tap->file_buffer && tap->link_type == DLT_EN10MB;
    if (compile_filter(tap->pcap, config, with_tags, &program, err) < 0)
        return -1;
    int rc = pcap_setfilter(tap->pcap, &program);
    pcap_freecode(&program);
    return rc < 0 ? error_set(err, "%s: %s", tap->name, pcap_geterr(tap->pcap)) : 0;
}

static ssize_t read_cookie(void *reader, char *buffer, size_t bytes)
{
    return reader_read(reader, buffer, bytes);
}

int tap_open_file(struct tap *tap, struct reader *reader, const struct config *config,
                  struct error *err)
{
    *tap = (struct tap){.name = reader->name, .file_buffer = memory_new(FILE_BUFFER_BYTES, 1)};
    FILE *stream = fopencookie(reader, "r", (cookie_io_functions_t){.read = read_cookie});
    if (!stream)
        return error_set(err, "cannot read %s: %m", tap->name);
    setvbuf(stream, tap->file_buffer, _IOFBF, FILE_BUFFER_BYTES);

    char reason[PCAP_ERRBUF_SIZE];
    tap->pcap =
        pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, reason);
    if (!tap->pcap) {
        fclose(stream);
        return error_set(err, "%s is not a readable capture: %s", tap->name, reason);
    }
    return tap_prepare(tap, config, err);
}

void tap_close(struct tap *tap)
{
    if (tap->pcap)
        pcap_close(tap->pcap);
    free(tap->file_buffer);
    *tap = (struct tap){0};
}

int tap_next(struct tap *tap, struct datagram *datagram, int64_t *arrival_ns)
{
    struct pcap_pkthdr *header;
    const uint8_t *frame;
    int rc = pcap_next_ex(tap->pcap, &header, &frame);
    if (rc != 1)
        return rc;
    *datagram = link_decode(tap->link_type, frame, header->caplen, header->caplen < header->len);
    /* The pcap format has 32 unsigned bits of seconds, which libpcap 1.10 sign-extends. */
    *arrival_ns = (uint32_t)header->ts.tv_sec * NS_PER_S + header->ts.tv_usec * tap->tick_ns;
    return 1;
}

int tap_deliver(struct tap *tap, const struct datagram *datagram, int64_t arrival_ns,
                struct intake *intake, struct error *err)
{
    if (!datagram->payload) {
        intake_drop(intake, datagram->cause, arrival_ns);
        if (datagram->cause != DROP_FOREIGN)
            intake_note_loss(intake, 1);
        return 0;
    }
    if (!tap->has_flow)
        tap->flow = *datagram;
    tap->has_flow = true;
    if (intake->protocol == &protocol_raw &&
        memcmp(datagram->destination, tap->flow.destination, sizeof(datagram->destination)) != 0)
        return error_usage(err,
                           "%s holds UDP for more than one destination, and raw samples have "
                           "no header to tell them apart; pick one with input.filter",
                           tap->name);
    intake_add(intake, datagram->payload, datagram->bytes, arrival_ns);
    return 0;
}
