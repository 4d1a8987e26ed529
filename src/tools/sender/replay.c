#include "tools/sender/replay.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/tx_socket.h"
#include "capture/pcap_reader.h"

#include <string.h>

static int send_all(const struct send_request *request, struct pcap_reader *pcap_reader,
                    struct tx_socket *tx_socket, struct send_result *result, struct error *err)
{
    int64_t started_ns = clock_monotonic_ns(), first_ns = 0, arrival_ns;
    long double duration = request->config->duration;
    struct datagram datagram;
    int rc = 0;
    while (!request->must_stop() &&
           (rc = pcap_reader_next(pcap_reader, &datagram, &arrival_ns)) == 1) {
        if (!datagram.payload)
            continue;
        first_ns = result->packets ? first_ns : arrival_ns;
        double offset_ns = (double)(arrival_ns - first_ns);
        if ((duration > 0 && offset_ns >= duration * 1e9L) ||
            (request->packets && result->packets == request->packets))
            break;
        int64_t due_ns =
            started_ns + (request->speed > 0 ? (int64_t)(offset_ns / request->speed) : 0);
        if (!send_request_wait_until(request, due_ns))
            break;
        if (tx_socket_add(tx_socket, 0, datagram.payload, datagram.bytes, err) < 0 ||
            tx_socket_flush(tx_socket, err) < 0)
            return -1;
        result->packets++;
        result->bytes += datagram.bytes;
    }
    if (rc == PCAP_ERROR)
        log_warning("%s was sent only in part: %s", pcap_reader->name,
                    pcap_geterr(pcap_reader->pcap));
    result->seconds = (double)(clock_monotonic_ns() - started_ns) * 1e-9;
    return result->packets ? 0
                           : error_set(err, "%s holds no whole UDP datagram", pcap_reader->name);
}

int replay_capture(const struct send_request *request, struct reader *reader,
                   struct send_result *result, struct error *err)
{
    if (request->destinations.count > 1 ||
        request->loss + request->reorder + request->duplicate > 0)
        return error_usage(err, "a capture is replayed as it is, to one destination");
    struct pcap_reader pcap_reader = {0};
    struct tx_socket *tx_socket = NULL;
    int rc = tx_socket_open(&tx_socket, request->destinations.items[0],
                            (struct tx_options){request->config->input.interface, false}, err);
    if (rc == 0)
        rc = pcap_reader_open_file(&pcap_reader, reader, request->config, err);
    if (rc == 0)
        rc = send_all(request, &pcap_reader, tx_socket, result, err);
    pcap_reader_close(&pcap_reader);
    tx_socket_close(tx_socket);
    return rc;
}
