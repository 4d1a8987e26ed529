#include "capture/source.h"
#include "base/thread.h"

#include <string.h>

static const struct source_ops *const sources[] = {
    &source_udp, &source_pcap_live, &source_pcap_file, &source_packet_file, &source_recording,
};

int source_identify(struct source *source, const char *name, const struct config *config,
                    struct error *err)
{
    *source = (struct source){.name = name, .config = config, .reader.fd = -1};
    bool is_url = strstr(name, "://");
    if (!is_url && reader_open(&source->reader, name, err) < 0) {
        /* A configured file may be on a disk that is not mounted yet, or a pipe not yet made. */
        err->usage &= config->input.sources_are_operands || source->reader.fd >= 0;
        return -1;
    }

    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const struct source_ops *ops = sources[i];
        if (ops->scheme ? text_starts_with(name, ops->scheme)
                        : !is_url && ops->recognises(source)) {
            source->ops = ops;
            source->total_bytes = source->reader.size;
            source->caps.has_packets = ops->has_packets;
            return ops->check(source, err);
        }
    }
    return config_refuse(config, &config->input.sources, err,
                         "%s is not udp://ADDRESS:PORT, pcap://INTERFACE, a file or -", name);
}

unsigned source_count_readers(const struct source *source, unsigned most)
{
    const struct input_config *input = &source->config->input;
    /* The rest is for the dispatcher, the outputs and the kernel's own work on packets. */
    unsigned share = 3 * thread_processors() / 4 /
                     (source->reads_all ? 1 : (unsigned)MAX(input->sources.count, 1));
    return input->readers ? (unsigned)input->readers : MAX(MIN(share, most), 1);
}

int source_start_readers(struct source *source, struct error *err)
{
    /* With more, memory is the limit. */
    const unsigned most = 12;
    struct reader *reader = &source->reader;
    reader->always_shares = source->config->input.readers;
    return reader->is_regular
               ? read_pool_open(&reader->pool, source_count_readers(source, most), err)
               : 0;
}

void source_close(struct source *source)
{
    if (source->state)
        source->ops->close(source);
    source->state = NULL;
    reader_close(&source->reader);
}
