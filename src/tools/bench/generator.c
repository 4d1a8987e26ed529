#include "tools/bench/generator.h"

#include <sched.h>

static atomic_bool stop_requested;

static bool must_stop(void)
{
    return atomic_load(&stop_requested);
}

static void *run_generator(void *argument)
{
    struct generator *generator = argument;
    if (generator->namespace >= 0 && setns(generator->namespace, CLONE_NEWNET) < 0) {
        generator->rc = error_set(&generator->error, "cannot enter the sender's namespace: %m");
        return NULL;
    }
    generator->rc = sender_transmit(&generator->request, generator->schedule, &generator->result,
                                    &generator->error);
    return NULL;
}

int generator_start(struct generator *generator, const struct trial *trial, struct error *err)
{
    const struct schedule *schedule = trial->schedule;
    double real_time_bits_per_s = 8.0 * (double)schedule->waveform.packet_bytes *
                                  schedule->signal.n_substreams / schedule->packet_s;
    *generator = (struct generator){
        .request = {.destinations = trial->destinations,
                    .speed = trial->bits_per_s / real_time_bits_per_s,
                    /* On loopback, libpcap would see a whole GSO batch as one packet. */
                    .gso = trial->transport != TRANSPORT_PCAP,
                    .omits_checksum = trial->link.omits_checksum,
                    .threads_per_flow = trial->link.senders,
                    .must_stop = must_stop},
        .namespace = trial->link.is_veth ? trial->sender_namespace : -1,
        .schedule = schedule,
    };
    atomic_store(&stop_requested, false);
    return thread_start(&generator->thread, "generator", run_generator, generator, err);
}

int generator_stop(struct generator *generator, struct error *err)
{
    atomic_store(&stop_requested, true);
    thread_join(&generator->thread);
    if (generator->rc < 0)
        *err = generator->error;
    return generator->rc;
}
