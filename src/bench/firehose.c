#include "bench/firehose.h"

static atomic_bool is_over;

static bool must_stop(void)
{
    return atomic_load(&is_over);
}

static void *run_firehose(void *argument)
{
    struct firehose *firehose = argument;
    firehose->rc = sender_transmit(&firehose->request, firehose->schedule, &firehose->result,
                                   &firehose->error);
    return NULL;
}

int firehose_start(struct firehose *firehose, const struct trial *trial, struct error *err)
{
    const struct schedule *schedule = trial->schedule;
    double real_time_bits_per_s = 8.0 * (double)schedule->waveform.packet_bytes *
                                  schedule->signal.n_lanes / schedule->packet_s;
    *firehose = (struct firehose){
        .request = {.destinations = trial->destinations,
                    .speed = trial->bits_per_s / real_time_bits_per_s,
                    /* On loopback, libpcap would see a bundle as one frame. */
                    .gso = trial->feeding != FEED_PCAP,
                    .must_stop = must_stop},
        .schedule = schedule,
    };
    atomic_store(&is_over, false);
    return thread_start(&firehose->thread, "firehose", run_firehose, firehose, err);
}

int firehose_stop(struct firehose *firehose, struct error *err)
{
    atomic_store(&is_over, true);
    thread_join(&firehose->thread);
    if (firehose->rc < 0)
        *err = firehose->error;
    return firehose->rc;
}
