#include "service/streams.h"

#include "base/clock.h"
#include "base/memory.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>

struct stream {
    LIST_ENTRY(stream) link;
    struct streams *streams;
    struct MHD_Connection *connection;
    struct feed_reader *reader;
    bool is_suspended, is_deserted;
};

static ssize_t read_stream(void *user, uint64_t position, char *buffer, size_t bytes)
{
    struct stream *stream = user;
    ssize_t got =
        feed_read(stream->reader, (uint8_t *)buffer, bytes, &stream->streams->rows_missed);
    if (got > 0)
        return got;
    if (got == FEED_ENDED || stream->is_deserted || stream->streams->are_ending)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!stream->is_suspended)
        MHD_suspend_connection(stream->connection);
    stream->is_suspended = true;
    return 0;
}

static void free_stream(void *user)
{
    struct stream *stream = user;
    LIST_REMOVE(stream, link);
    feed_close_reader(stream->reader);
    free(stream);
}

struct MHD_Response *streams_add(struct streams *streams, struct MHD_Connection *connection,
                                 struct feed_reader *reader)
{
    struct stream *stream = memory_new(1, sizeof(*stream));
    *stream = (struct stream){.streams = streams, connection, reader};
    LIST_INSERT_HEAD(&streams->list, stream, link);
    struct MHD_Response *response = MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, 256 * KIB, read_stream, stream, free_stream);
    if (!response) {
        free_stream(stream);
        return NULL;
    }
    /* Without chunks the body is just what `-` writes. A reader may pause for as long as it likes.
     */
    MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END);
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    return response;
}

/* libmicrohttpd does not watch a suspended connection, and rows may be hours apart. */
static bool has_hung_up(const struct stream *stream)
{
    int fd =
        MHD_get_connection_info(stream->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    return poll(&(struct pollfd){fd, POLLRDHUP}, 1, 0) > 0;
}

void streams_resume(struct streams *streams)
{
    bool is_check_due = clock_monotonic_ns() - streams->checked_ns > 200 * NS_PER_MS;
    streams->checked_ns = is_check_due ? clock_monotonic_ns() : streams->checked_ns;
    for (struct stream *stream = LIST_FIRST(&streams->list); stream;
         stream = LIST_NEXT(stream, link)) {
        stream->is_deserted |= is_check_due && has_hung_up(stream);
        if (stream->is_suspended &&
            (stream->is_deserted || streams->are_ending || feed_is_ready(stream->reader))) {
            stream->is_suspended = false;
            MHD_resume_connection(stream->connection);
        }
    }
}
