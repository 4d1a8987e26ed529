#include "sender/replay.h"

#include "base/clock.h"
#include "base/log.h"
#include "capture/tap.h"
#include "sender/outlet.h"

#include <string.h>

static int send_all(const struct send_request *request, struct tap *tap, struct outlet *outlet,
                    struct send_result *result, struct error *err)
{
    int64_t started_ns = clock_monotonic_ns(), first_ns = 0, arrival_ns;
    long double duration = request->config->duration;
    struct datagram datagram;
    int rc = 0;
    while (!request->must_stop() && (rc = tap_next(tap, &datagram, &arrival_ns)) == 1) {
        if (!datagram.payload)
            continue;
        first_ns = result->packets ? first_ns : arrival_ns;
        double offset_ns = (double)(arrival_ns - first_ns);
        if ((duration > 0 && offset_ns >= duration * 1e9L) ||
            (request->packets && result->packets == request->packets))
            break;
        int64_t due_ns =
            started_ns + (request->speed > 0 ? (int64_t)(offset_ns / request->speed) : 0);
        if (!sender_wait_until(request, due_ns))
            break;
        if (outlet_add(outlet, 0, datagram.payload, datagram.bytes, err) < 0 ||
            outlet_flush(outlet, err) < 0)
            return -1;
        result->packets++;
        result->bytes += datagram.bytes;
    }
    if (rc == PCAP_ERROR)
        log_warning("%s was sent only in part: %s", tap->name, pcap_geterr(tap->pcap));
    result->seconds = (double)(clock_monotonic_ns() - started_ns) * 1e-9;
    return result->packets ? 0 : error_set(err, "%s holds no whole UDP datagram", tap->name);
}

int replay_capture(const struct send_request *request, struct reader *reader,
                   struct send_result *result, struct error *err)
{
    if (request->destinations.count > 1 ||
        request->loss + request->reorder + request->duplicate > 0)
        return error_usage(err, "a capture is replayed as it is, to one destination");
    struct tap tap = {0};
    struct outlet *outlet = NULL;
    int rc = outlet_open(&outlet, request->destinations.items[0], request->config->input.interface,
                         false, err);
    if (rc == 0)
        rc = tap_open_file(&tap, reader, request->config, err);
    if (rc == 0)
        rc = send_all(request, &tap, outlet, result, err);
    tap_close(&tap);
    outlet_close(outlet);
    return rc;
}
