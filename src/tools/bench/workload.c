#include "tools/bench/workload.h"

#include "base/address.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/thread.h"
#include "config/tune.h"
#include "protocol/probe.h"
#include "tools/bench/veth.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_ADDED_SETTINGS = 20,
    /* These limit each output's averaging, so that the verifier can recompute a row
     * quickly. */
    ROW_SAMPLES = 1 << 24,
    ROW_FRAMES = 96,
};

static const long double default_rate_hz = 1e9L;

static void add_setting(struct config_request *request, const char *setting)
{
    request->settings.items[request->settings.count++] = (char *)setting;
}

static const char *destination_host(struct bench_link link)
{
    return link.is_multicast ? "239.192.0.1" : link.is_veth ? VETH_RECEIVER : "127.0.0.1";
}

/* Picks ports that are free now. All the sockets stay open until the end, so that the
 * kernel gives each a different port. */
static int pick_ports(struct workload *workload, struct error *err)
{
    int fds[MAX_SOURCES], rc = 0;
    for (unsigned i = 0; i < workload->link.n_sockets; i++) {
        struct address address = {
            .v4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)},
            .length = sizeof(address.v4)};
        fds[i] = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        if (bind(fds[i], &address.any, address.length) < 0 ||
            getsockname(fds[i], &address.any, &address.length) < 0)
            rc = error_set(err, "cannot open a port on loopback: %m");
        snprintf(workload->urls[i], sizeof(workload->urls[i]), "udp://%s:%u",
                 destination_host(workload->link), ntohs(address.v4.sin_port));
        workload->url_list[i] = workload->urls[i];
    }
    for (unsigned i = 0; i < workload->link.n_sockets; i++)
        close(fds[i]);
    return rc;
}

/* Prints a member of a JSON object, unless it is NULL, in the syntax of a config. */
static void print_setting(const char *name, json_t *value, FILE *out)
{
    const char *member;
    json_t *item;
    if (!value)
        return;
    fprintf(out, "%s = %s", name, json_is_object(value) ? "{ " : "");
    json_object_foreach(value, member, item) print_setting(member, item, out);
    if (!json_is_object(value))
        json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    fprintf(out, "%s; ", json_is_object(value) ? "}" : "");
}

/* The benchmark numbers the signals from 0, and has whole frames from the first sample on. */
static void print_output(const struct config *config, unsigned index, json_t *keys,
                         unsigned n_signals, const char *ring, FILE *out)
{
    const struct output_config *output = &config->outputs[index];
    long double rate_hz =
        config->input.sample_rate > 0 ? config->input.sample_rate : default_rate_hz;
    struct error found_later;
    int64_t decimation = MAX(tune_decimation(config, output, rate_hz, &found_later), 1),
            frame = config_frame_samples(&output->fft) * decimation *
                    MAX(config->input.channels.count, 1);
    /* A tuned sample takes long to recompute, and its rows cost the engine little. */
    long double max_average = decimation > 1
                                  ? MAX(2, ROW_SAMPLES / 4 / frame)
                                  : MAX(MAX(2, MIN(ROW_FRAMES, 8L * ROW_SAMPLES / frame)),
                                        ROW_SAMPLES / frame / (n_signals > 1 ? 2 : 1));
    long double average = config_average(output, rate_hz / decimation);
    json_t *path = ring ? json_string(ring) : json_sprintf("null:%u", index);
    fprintf(out, "{ average = %.0Lf; ", MIN(average, max_average));
    print_setting("path", path, out);
    print_setting("ring_size", ring ? json_object_get(keys, "ring_size") : NULL, out);
    json_decref(path);
    json_t *fft = json_object_get(keys, "fft");
    json_object_del(fft, "max_missing");
    json_object_del(fft, "align");
    json_object_del(fft, "offset");
    static const char *const kept[] = {"fft",    "tune",    "products",    "band",
                                       "format", "gain_db", "threshold_db"};
    for (size_t i = 0; i < COUNT_OF(kept) - !(output->products & PRODUCT_BIT(PRODUCT_OCCUPANCY));
         i++)
        print_setting(kept[i], json_object_get(keys, kept[i]), out);
    for (size_t i = 0; i < output->signals.count; i++)
        fprintf(out, "%s%zu%s", i ? "" : "signals = [", i,
                i + 1 < output->signals.count ? ", " : "]; ");
    fprintf(out, "}");
}

/* Returns a setting that replaces the outputs and the detector. The caller frees it. */
static char *make_outputs_setting(const struct config *config, unsigned n_signals, const char *ring)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    json_t *all = config_to_json(config);
    for (unsigned i = 0; i < MIN(config_visible_outputs(config), MAX_LISTED_OUTPUTS); i++) {
        fputs(i ? ", " : "outputs=(", out);
        print_output(config, i,
                     i < config->n_listed ? json_array_get(json_object_get(all, "outputs"), i)
                                          : json_object_get(all, "detect"),
                     n_signals, i ? NULL : ring, out);
    }
    fputs(")", out);
    fclose(out);
    json_decref(all);
    return text;
}

/* Gives a setting that moves the band to the tuned frequencies. Returns false if there are none. */
static bool cover_tunings(const struct config *config, char setting[FREQUENCY_SETTING_BYTES])
{
    long double low = INFINITY, high = -INFINITY;
    for (const struct output_config *output = config->outputs;
         output < config->outputs + config->n_outputs; output++) {
        for (size_t i = 0; i < output->tune.frequency.count; i++) {
            low = fminl(low, output->tune.frequency.items[i]);
            high = fmaxl(high, output->tune.frequency.items[i]);
        }
    }
    bool is_real = config->input.format.bits && !config->input.format.is_complex;
    snprintf(setting, FREQUENCY_SETTING_BYTES, "input.frequency=%.0Lf",
             floorl(is_real ? low : (low + high) / 2));
    return low <= high;
}

/* Appends the settings that adapt the user's config to the benchmark, and picks the ports. */
static int adapt_config(struct workload *workload, const struct config *config, struct error *err)
{
    const struct input_config *input = &config->input;
    struct config_request *request = &workload->request;
    size_t interleave = (size_t)input->interleave, size = sizeof(workload->signals_setting);
    size_t n_configured = MAX(input->signals.count, config_listed_signals(config));
    n_configured = MAX(n_configured, config_needs_pairs(config) && interleave == 1 ? 2U : 0U);
    for (unsigned i = 0; i < config->n_outputs && interleave == 1; i++)
        n_configured = MAX(n_configured, config->outputs[i].signals.count);
    if (!workload->link.n_sockets)
        workload->link.n_sockets = config_reads_files(config) && input->sources.count > MAX_SOURCES
                                       ? 1
                                       : (unsigned)MAX(input->sources.count, 1);
    workload->is_per_source = protocol_is_per_source(input);
    bool has_one_substream =
        input->header.bytes && !input->header.signal.bytes && !workload->is_per_source;
    bool is_configured = n_configured > 1 || input->signals.count;
    workload->n_substreams = has_one_substream ? 1
                             : is_configured && !workload->is_per_source
                                 ? (unsigned)((n_configured + interleave - 1) / interleave)
                                 : workload->link.n_sockets;
    unsigned n_signals =
        (unsigned)(is_configured ? n_configured : workload->n_substreams * interleave);
    if (workload->n_substreams > MAX_SUBSTREAMS || n_signals > MAX_SIGNALS ||
        n_signals > workload->n_substreams * interleave)
        return error_usage(err, "the benchmark cannot send %u signals this way", n_signals);

    text_append(workload->signals_setting, size, "input.signals=0");
    for (unsigned i = 1; i < n_signals; i++)
        text_append(workload->signals_setting, size, ",%u", i);
    workload->outputs_setting = make_outputs_setting(config, n_signals, workload->ring);
    add_setting(request, workload->signals_setting);
    add_setting(request, workload->outputs_setting);
    if (config->fft.max_missing > 0)
        add_setting(request, "fft.max_missing=0");
    if (config->fft.align == ALIGN_COUNTER)
        add_setting(request, "fft.align=first");
    if (config->fft.offset)
        add_setting(request, "fft.offset=0");
    if (workload->link.is_multicast)
        add_setting(request, "input.interface=" VETH_INTERFACE);
    if (!input->format.bits)
        add_setting(request, "input.format=ci16_be");
    if (input->sample_rate == 0)
        add_setting(request, "input.sample_rate=1G");
    if (!input->frequency.count && cover_tunings(config, workload->frequency_setting))
        add_setting(request, workload->frequency_setting);
    request->outputs.count = 0;
    request->omits_extras = true;
    memset(request->output_values, 0, sizeof(request->output_values));
    workload->n_settings = request->settings.count;
    return pick_ports(workload, err);
}

/* One thread sends enough small packets, since the kernel segments them, and samples with no
 * counter must keep their order. */
static unsigned count_senders(const struct workload *workload, size_t payload_bytes)
{
    const struct input_config *input = &workload->config->input;
    unsigned most = workload->link.omits_checksum ? 4 : payload_bytes >= 4 * KIB ? 3 : 1;
    if (workload->link.n_sockets > 1 || protocol_may_be_headerless(input))
        return 1;
    return MAX(MIN(thread_processors() / 4, most), 1);
}

int workload_open(struct workload *workload, const struct bench_request *bench, struct error *err)
{
    const struct config_request *request = bench->config;
    workload->link = bench->link;
    workload->ring = bench->ring;
    workload->n_users = request->settings.count;
    static char *null_output[] = {"null:"};
    char **output = bench->ring ? (char **)&bench->ring : null_output;
    struct config_request *adapted = &workload->request;
    *adapted = *request;
    adapted->duration = NULL;
    adapted->outputs = (struct text_list){output, config_output_flag(request) != NULL};
    adapted->settings = (struct text_list){
        memory_new(request->settings.count + MAX_ADDED_SETTINGS, sizeof(char *))};
    for (size_t i = 0; i < request->settings.count; i++)
        add_setting(adapted, request->settings.items[i]);

    const struct config *user_config;
    if (workload->link.is_veth && (workload->sender_namespace = veth_open(err)) < 0)
        return -1;
    if (config_load(&user_config, adapted, err) < 0)
        return -1;
    int rc = adapt_config(workload, user_config, err);
    config_unref(user_config);
    adapted->sources = (struct text_list){workload->url_list, workload->link.n_sockets};
    if (rc < 0 || config_load(&workload->config, adapted, err) < 0)
        return -1;
    if (!workload->link.senders)
        workload->link.senders = count_senders(workload, bench->payload_bytes);
    const struct waveform_request noise = {
        .noise_db = -12, .seed = 1, .n_substreams = workload->n_substreams};
    return schedule_make(&workload->schedule, workload->config, &noise, bench->payload_bytes, NULL,
                         -1, err);
}

void workload_close(struct workload *workload)
{
    schedule_free(&workload->schedule);
    config_unref(workload->config);
    if (workload->sender_namespace > 0)
        close(workload->sender_namespace);
    free(workload->outputs_setting);
    free(workload->request.settings.items);
}

int workload_configure(struct workload *workload, struct trial *trial, const char *const *settings,
                       struct error *err)
{
    static char *pcap_urls[] = {"pcap://lo", "pcap://" VETH_INTERFACE};
    struct config_request request = workload->request;
    char filter[MAX_SOURCES * 16] = "";
    trial->link = workload->link;
    trial->sender_namespace = workload->sender_namespace;
    request.settings.count = workload->n_settings;
    trial->schedule = &workload->schedule;
    trial->destinations = request.sources;
    if (trial->transport == TRANSPORT_PCAP) {
        text_append(filter, sizeof(filter), "input.filter=udp and dst host %s and dst port (",
                    destination_host(workload->link));
        for (unsigned i = 0; i < workload->link.n_sockets; i++)
            text_append(filter, sizeof(filter), "%s%s", strrchr(workload->urls[i], ':') + 1,
                        i + 1 < workload->link.n_sockets ? " or " : ")");
        add_setting(&request, filter);
        request.sources = (struct text_list){&pcap_urls[workload->link.is_veth], 1};
    }
    if (trial->transport == TRANSPORT_MEMORY) {
        request.sources.count = workload->is_per_source ? workload->link.n_sockets : 1;
        /* As for a live source, that is larger than any CPU cache. */
        if (!workload->config->compute.ring_size)
            add_setting(&request, "compute.ring_size=512MiB");
    }
    const struct number_list *cpus = &workload->config->input.cpus;
    if (cpus->count > request.sources.count) {
        snprintf(trial->changes, sizeof(trial->changes), "input.cpus=%.0Lf", cpus->items[0]);
        add_setting(&request, trial->changes);
    }
    for (; settings && *settings; settings++)
        add_setting(&request, *settings);
    return config_load(&trial->config, &request, err);
}
