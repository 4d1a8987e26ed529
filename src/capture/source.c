#include "capture/source.h"
#include "base/thread.h"

#include <string.h>

static const struct source_ops *const live_sources[] = {&source_udp, &source_pcap_live, &source_tcp,
                                                        &source_rtl_tcp, &source_soapy};
/* The last recognises anything. */
static const struct source_ops *const file_sources[] = {&source_pcap_file, &source_packet_file,
                                                        &source_recording};

static int take_ops(struct source *source, const struct source_ops *ops, struct error *err)
{
    source->ops = ops;
    source->total_bytes = source->reader.size;
    source->caps.has_packets = ops->has_packets;
    return ops->check(source, err);
}

int source_recognise(struct source *source, struct error *err)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(file_sources) && !file_sources[i]->recognises(source))
        i++;
    return take_ops(source, file_sources[i], err);
}

int source_identify(struct source *source, const char *name, const struct config *config,
                    struct error *err)
{
    *source = (struct source){.name = name, .config = config, .reader.fd = -1};
    for (size_t i = 0; i < COUNT_OF(live_sources); i++)
        if (text_starts_with(name, live_sources[i]->scheme))
            return take_ops(source, live_sources[i], err);
    if (strstr(name, "://"))
        return config_refuse(config, &config->input.sources, err,
                             "%s is not udp://ADDRESS:PORT, pcap://INTERFACE, tcp://HOST:PORT, "
                             "rtl_tcp://HOST:PORT, soapy://driver=NAME, a file or -",
                             name);
    if (reader_open(&source->reader, name, err) == 0)
        return source_recognise(source, err);
    /* A configured file may be on a disk that is not mounted yet, or a pipe not yet made. */
    err->usage &= config->input.sources_are_operands || source->reader.fd >= 0;
    return -1;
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
    config_unref(atomic_exchange(&source->reloaded, NULL));
    reader_close(&source->reader);
}
