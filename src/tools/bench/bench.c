#include "tools/bench/bench.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "capture/udp_socket.h"
#include "engine/choose.h"
#include "output/shm_layout.h"
#include "tools/bench/report.h"
#include "tools/bench/workload.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* Another setting is recommended only if it is 3% faster, which is more than the variation between
 * runs. */
static const double min_speedup = 1.03;
/* The search for a lossless rate tries these fractions of the unpaced rate. */
static const double search_steps[] = {0.95, 0.87, 0.78, 0.65, 0.5, 0.3, 0.1};

struct bench {
    const struct bench_request *request;
    struct workload workload;
    struct report report;
    struct copy_rates ceilings;
};

/* An alternative engine setup, which is timed against the configured one. */
struct variant {
    const char *name;
    const char *settings[3];
    bool is_serial, is_pageable;
    /* The same settings in config syntax, or NULL if the variant is never to be recommended. */
    const char *advice;
};

static const struct variant gpu_variants[] = {
    {"pageable, serial", {"compute.streams=1", "compute.transfer=copy"}, .is_pageable = true},
    {"pinned, serial", {"compute.streams=1", "compute.transfer=copy"}, .is_serial = true},
    {"pinned, 1 stream",
     {"compute.streams=1", "compute.transfer=copy"},
     .advice = "streams = 1; transfer = \"copy\";"},
    {"pinned, 4 streams",
     {"compute.streams=4", "compute.transfer=copy"},
     .advice = "streams = 4; transfer = \"copy\";"},
    {"the same, 32 MiB blocks",
     {"compute.block_size=32MiB", "compute.ring_size=1GiB"},
     .advice = "block_size = \"32 MiB\"; ring_size = \"1 GiB\";"},
    {"mapped", {"compute.transfer=mapped"}, .advice = "transfer = \"mapped\";"},
    {0},
};

static const struct variant cpu_variants[] = {
    {"serial", {"compute.threads=1"}, .is_serial = true},
    {"1 thread", {"compute.threads=1"}, .advice = "threads = 1;"},
    {0},
};

static int run_trial(struct bench *bench, struct trial trial, const char *name,
                     const char *const *settings, const char *ceiling, struct outcome *outcome,
                     struct error *err)
{
    trial.ceilings = bench->ceilings;
    if (workload_configure(&bench->workload, &trial, settings, err) < 0)
        return -1;
    int rc = trial_run(&trial, outcome, err);
    if (rc == 0)
        report_trial(&bench->report, name, &trial, outcome, ceiling);
    else
        error_prefix(err, "%s", name);
    config_unref(trial.config);
    return rc;
}

/* Prints the report's header and measures the ceilings, the rates of plain memory copies. */
static int measure_host(struct bench *bench, struct error *err)
{
    struct trial trial = {.transport = TRANSPORT_UDP};
    struct engine *engine;
    struct error why_not_cuda;
    if (workload_configure(&bench->workload, &trial, NULL, err) < 0)
        return -1;
    int rc = engine_choose(&engine, trial.config, 1, &why_not_cuda, err);
    if (rc == 0) {
        report_begin(&bench->report, bench->request->as_json, engine, &trial);
        const struct workload *workload = &bench->workload;
        report_changes(&bench->report,
                       (struct text_list){workload->request.settings.items + workload->n_users,
                                          workload->n_settings - workload->n_users});
        rc = engine->ops->time_copies(engine, &bench->ceilings, err);
        engine->ops->close(engine);
    }
    config_unref(trial.config);
    if (rc < 0)
        return -1;
    if (*why_not_cuda.text)
        log_warning("no GPU is used because %s", why_not_cuda.text);

    struct report *report = &bench->report;
    report_heading(report, "Ceilings of this host");
    if (bench->ceilings.both_ways == 0) {
        report_ceiling(report, "memcpy", "memcpy, one thread", bench->ceilings.upload);
        return 0;
    }
    report_ceiling(report, "upload", "pinned upload", bench->ceilings.upload);
    report_ceiling(report, "download", "pinned download", bench->ceilings.download);
    report_ceiling(report, "both_ways", "both at once, each way", bench->ceilings.both_ways);
    return 0;
}

/* Returns the key of the ceiling that limits a memory run. Only a GPU has a `both_ways` rate. */
static const char *memory_ceiling(const struct bench *bench)
{
    if (bench->ceilings.both_ways == 0)
        return "memcpy";
    const struct output_config *output = bench->workload.config->outputs;
    bool stays_on_gpu = text_starts_with(output->path, SHM_GPU_PREFIX);
    return products_are_per_frame(output->products) && !output->tune.frequency.count &&
                   !stays_on_gpu
               ? "both_ways"
               : "upload";
}

static int bench_memory(struct bench *bench, struct error *err)
{
    const struct bench_request *request = bench->request;
    struct trial trial = {.transport = TRANSPORT_MEMORY,
                          .seconds = request->seconds,
                          .bits_per_s = request->udp || request->pcap ? 0 : request->bits_per_s};
    const char *ceiling = memory_ceiling(bench), *advice = NULL;
    struct outcome outcome;
    report_heading(&bench->report, "Fed from memory");
    double to_beat = 0;
    for (unsigned i = 0; i < request->repeats; i++) {
        if (run_trial(bench, trial, "as configured", NULL, ceiling, &outcome, err) < 0)
            return -1;
        to_beat = fmax(to_beat, outcome.bits_per_s * min_speedup);
    }

    const struct variant *variant = bench->ceilings.both_ways > 0 ? gpu_variants : cpu_variants;
    for (; variant->name && request->compares; variant++) {
        struct trial varied = trial;
        varied.is_serial = variant->is_serial;
        varied.is_pageable = variant->is_pageable;
        if (run_trial(bench, varied, variant->name, variant->settings, ceiling, &outcome, err) <
            0) {
            if (!err->usage)
                return -1;
            log_warning("%s", err->text);
        } else if (variant->advice && outcome.bits_per_s > to_beat) {
            to_beat = outcome.bits_per_s;
            advice = variant->advice;
        }
    }

    trial.faults = request->faults;
    if (trial.faults > 0 &&
        run_trial(bench, trial, "with loss and reordering", NULL, ceiling, &outcome, err) < 0)
        return -1;
    char settings[128] = "compute as configured: nothing else was clearly faster";
    if (advice)
        snprintf(settings, sizeof(settings), "compute = { %s };", advice);
    if (request->compares)
        report_settings(&bench->report, settings);
    return 0;
}

static int measure_bare(struct bench *bench, struct trial trial, struct error *err)
{
    double bits_per_s = 0;
    if (workload_configure(&bench->workload, &trial, NULL, err) < 0)
        return -1;
    int rc = trial_run_bare(&trial, &bits_per_s, err);
    if (rc == 0)
        report_ceiling(&bench->report, "recvmmsg",
                       trial.config->input.gro ? "bare recvmmsg, with GRO"
                                               : "bare recvmmsg, without GRO",
                       bits_per_s);
    config_unref(trial.config);
    return rc;
}

/* Measures the rate with an unpaced sender, then lowers the rate in steps until nothing is lost. If
 * the request gives a rate, only that rate is tried. */
static int find_lossless_rate(struct bench *bench, enum transport transport, struct error *err)
{
    const struct bench_request *request = bench->request;
    const char *ceiling =
        transport == TRANSPORT_UDP && request->bits_per_s == 0 ? "recvmmsg" : NULL;
    struct trial trial = {.transport = transport, .seconds = fmin(request->seconds, 5)};
    struct outcome outcome = {0};
    if (request->bits_per_s == 0 &&
        ((ceiling && measure_bare(bench, trial, err) < 0) ||
         run_trial(bench, trial, "flat out", NULL, ceiling, &outcome, err) < 0))
        return -1;

    double unpaced_bits_per_s = outcome.bits_per_s, lossless = -1;
    size_t n_steps = request->bits_per_s > 0 ? 1 : COUNT_OF(search_steps);
    trial.seconds = request->seconds;
    for (size_t step = 0; step < n_steps && lossless < 0; step++) {
        char name[64];
        trial.bits_per_s =
            request->bits_per_s > 0 ? request->bits_per_s : unpaced_bits_per_s * search_steps[step];
        snprintf(name, sizeof(name), "paced at %s",
                 quantity_label(trial.bits_per_s, "bit/s", 3).text);
        if (run_trial(bench, trial, name, NULL, ceiling, &outcome, err) < 0)
            return -1;
        lossless = outcome_is_lossless(&outcome, trial.seconds) ? outcome.sent_bits_per_s : -1;
    }
    report_lossless(&bench->report, transport, lossless, trial.seconds);
    return 0;
}

static int bench_network(struct bench *bench, enum transport transport, struct error *err)
{
    const struct workload *workload = &bench->workload;
    const struct bench_link *link = &workload->link;
    char heading[160];
    snprintf(heading, sizeof(heading),
             "%s%s%s on %s, which is not a NIC; %u socket%s, %u sender thread%s",
             transport == TRANSPORT_UDP ? "UDP" : "libpcap", link->is_multicast ? " multicast" : "",
             link->omits_checksum ? " with checksum 0" : "",
             link->is_veth ? "a veth pair" : "loopback", link->n_sockets,
             link->n_sockets > 1 ? "s" : "", link->n_sockets * link->senders,
             link->n_sockets * link->senders > 1 ? "s" : "");
    report_heading(&bench->report, heading);

    /* For libpcap, bind sockets that only discard the packets. Otherwise each packet would cause an
     * ICMP port-unreachable error. */
    const struct input_config tiny = {.interface = workload->config->input.interface,
                                      .socket_buffer = 4096};
    int discard_fds[MAX_SOURCES], rc = 0;
    unsigned n_discard_fds = 0;
    for (; transport == TRANSPORT_PCAP && n_discard_fds < link->n_sockets && rc >= 0;
         n_discard_fds++) {
        const char *url = workload->urls[n_discard_fds];
        struct address address;
        rc = address_parse_udp(url, &address, err);
        discard_fds[n_discard_fds] = rc =
            rc < 0 ? -1 : udp_socket_open(url, (struct udp_url){address}, &tiny, err);
    }
    rc = rc < 0 ? -1 : find_lossless_rate(bench, transport, err);
    while (n_discard_fds)
        close(discard_fds[--n_discard_fds]);
    return rc;
}

int bench_run(const struct bench_request *request, struct error *err)
{
    struct bench *bench = memory_new(1, sizeof(*bench));
    bench->request = request;
    log_set_quiet();
    int rc = workload_open(&bench->workload, request, err);
    if (rc == 0 && request->faults > 0 && bench->workload.schedule.protocol == &protocol_raw)
        rc = error_usage(err, "--faults needs packets with a counter");
    if (rc == 0)
        rc = measure_host(bench, err);
    if (rc == 0 && request->memory)
        rc = bench_memory(bench, err);
    if (rc == 0 && request->udp)
        rc = bench_network(bench, TRANSPORT_UDP, err);
    if (rc == 0 && request->pcap)
        rc = bench_network(bench, TRANSPORT_PCAP, err);
    report_end(&bench->report);
    workload_close(&bench->workload);
    free(bench);
    return rc;
}
