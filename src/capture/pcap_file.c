/* A pcap or pcapng capture, from a file or a pipe. */
#include "base/log.h"
#include "base/memory.h"
#include "capture/preview.h"
#include "capture/tap.h"

#include <stdlib.h>

enum {
    PACKETS_PER_TURN = 64
};

static bool file_recognises(struct source *source)
{
    return tap_recognises(&source->reader);
}

static int file_check(struct source *source, struct error *err)
{
    return tap_check_filter(source->config, err);
}

static int file_open(struct source *source, struct error *err)
{
    source->state = memory_new(1, sizeof(struct tap));
    return tap_open_file(source->state, &source->reader, source->config, err);
}

static int file_pump(struct source *source, struct intake *intake, struct error *err)
{
    struct tap *tap = source->state;
    if (!source->reader.intake) {
        source->reader.intake = intake;
        preview_context(source, intake);
    }
    for (int i = 0; i < PACKETS_PER_TURN; i++) {
        struct datagram datagram;
        int64_t arrival_ns;
        if (source->marks.passed < source->marks.count)
            marks_pass(&source->marks, intake, ftello(pcap_file(tap->pcap)), intake->horizon_ns);
        int rc = tap_next(tap, &datagram, &arrival_ns);
        if (rc != 1)
            tap_give_up(tap, intake);
        if (rc == PCAP_ERROR_BREAK || atomic_load(&intake->stop_ns))
            return 0;
        if (rc != 1 && source->reader.at_end) {
            log_warning("%s is truncated in the middle of a packet; the whole packets before the "
                        "cut were used",
                        tap->name);
            return 0;
        }
        if (rc != 1)
            return error_set(err, "%s is damaged, and was used only up to there: %s", tap->name,
                             pcap_geterr(tap->pcap));
        if (tap_deliver(tap, &datagram, arrival_ns, intake, err) < 0)
            return -1;
    }
    return 1;
}

static void file_close(struct source *source)
{
    tap_close(source->state);
    free(source->state);
}

const struct source_ops source_pcap_file = {
    .recognises = file_recognises,
    .has_packets = true,
    .has_arrivals = true,
    .check = file_check,
    .open = file_open,
    .pump = file_pump,
    .close = file_close,
};
