/* The source tcp://HOST:PORT. Each connection is read as standard input is, by the source that
 * recognises its first bytes. */
#include "base/clock.h"
#include "base/memory.h"
#include "capture/connection.h"
#include "capture/recording/recording.h"

#include <stdlib.h>

static int tcp_check(struct source *source, struct error *err)
{
    source->caps.may_be_samples = true;
    return connection_check_url(source, err);
}

static int tcp_open(struct source *source, struct error *err)
{
    struct source *stream = source->state = memory_new(1, sizeof(*stream));
    stream->reader.fd = -1;
    return 0;
}

/* The run began before anything was known of what the server sends. */
static int check_content(const struct source *stream, struct protocol_probe *probe,
                         struct error *err)
{
    struct protocol_probe alone;
    if (protocol_probe_init(&alone, stream->config, stream->caps, err) < 0)
        return -1;
    if (stream->recording && stream->recording->context.channelised.count &&
        !stream->config->input.is_channelised)
        return error_set(err, "%s sends channels; set input.channels.count to %u", stream->name,
                         stream->recording->context.channelised.count);
    if (!protocol_probe_tell(probe, stream->caps.has_packets))
        return error_set(err, "%s sends %s, unlike what came before; give each a run", stream->name,
                         stream->caps.has_packets ? "packets" : "samples");
    return 0;
}

/* Nothing that the last connection said of its senders or its times holds for this one. */
static void reset_writer(const struct source *stream, struct block_writer *block_writer)
{
    block_writer->blank.origin = (struct origin){.source = block_writer->blank.origin.source};
    if (atomic_load(&block_writer->utc_offset_ns)) {
        /* Its packets must be dated first. */
        block_writer_drain(block_writer);
        atomic_store(&block_writer->utc_offset_ns, 0);
        if (!stream->ops->has_arrival_times)
            block_writer_set_time(block_writer, clock_utc_ns());
    }
    /* A telescope's file dates each sample by its place. Several streams are merged by arrival. */
    atomic_store(&block_writer->is_clock_stopped, stream->recording &&
                                                      stream->recording->is_sequence &&
                                                      stream->config->input.sources.count == 1);
}

static int open_stream(struct source *source, struct block_writer *block_writer, struct error *err)
{
    struct source *stream = source->state;
    *stream = (struct source){.name = source->name, .config = source->config};
    if (connection_open(&stream->reader, source->name, block_writer, err) < 0)
        return -1;
    /* Telling samples from packets can take seconds of a slow stream. */
    stream->reader.reread.is_noting = true;
    if (!reader_peek(&stream->reader, 1))
        return connection_describe_end(&stream->reader, err);
    if (source_recognise(stream, err) < 0 ||
        (block_writer->probe && check_content(stream, block_writer->probe, err) < 0))
        return -1;
    reader_rewind(&stream->reader);
    reset_writer(stream, block_writer);
    return stream->ops->open(stream, err);
}

static int tcp_receive(struct source *source, struct block_writer *block_writer, struct error *err)
{
    struct source *stream = source->state;
    int rc = stream->reader.fd >= 0 ? 0 : open_stream(source, block_writer, err);
    if (rc == 0 && (rc = stream->ops->receive(stream, block_writer, err)) > 0)
        return 1;
    if (rc == 0)
        connection_describe_end(&stream->reader, err);
    source_close(stream);
    atomic_store(&block_writer->is_clock_stopped, false);
    block_writer_backdate(block_writer, 0);
    return connection_pause(block_writer, err);
}

static void tcp_close(struct source *source)
{
    source_close(source->state);
    free(source->state);
}

const struct source_ops source_tcp = {
    .scheme = "tcp://",
    .has_packets = true,
    .has_arrival_times = true,
    .is_stream = true,
    .check = tcp_check,
    .open = tcp_open,
    .receive = tcp_receive,
    .close = tcp_close,
};
