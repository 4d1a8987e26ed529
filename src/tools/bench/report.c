#include "tools/bench/report.h"

#include "base/json.h"
#include "base/quantity.h"

#include <math.h>

static const char *const transport_names[] = {"memory", "udp", "pcap"};

PRINTF_LIKE(2, 3)
static void print_unless_json(const struct report *report, const char *format, ...)
{
    if (report->as_json)
        return;
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    fflush(stdout);
}

void report_begin(struct report *report, bool as_json, const struct engine *engine,
                  const struct trial *trial)
{
    const struct config *config = trial->config;
    const struct schedule *schedule = trial->schedule;
    const struct json_member members[] = {
        {"backend", json_string(engine->ops->name)},
        {"engine", json_text(engine->description)},
        {"protocol", json_string(schedule->protocol->name)},
        {"payload_bytes", json_integer((json_int_t)schedule->waveform.packet_bytes)},
        {"sockets", json_integer((json_int_t)trial->destinations.count)},
        {"link", json_pack("{sb sb sb si}", "veth", trial->link.is_veth, "multicast",
                           trial->link.is_multicast, "checksums", !trial->link.omits_checksum,
                           "senders", (int)trial->link.senders)},
        {"config", config_to_json(config)},
        {"ceilings", json_object()},
        {"runs", json_array()},
        {"lossless", json_object()},
    };
    *report = (struct report){json_members(members, COUNT_OF(members)), as_json};

    const struct output_config *output = config->outputs;
    char job[160] = "";
    if (output->tune.frequency.count)
        text_append(job, sizeof(job), ", %zu tuned", output->tune.frequency.count);
    if (!output->fft.skips_fft)
        text_append(job, sizeof(job), ", FFT %jd", (intmax_t)output->fft.size);
    for (int product = 0; product < PRODUCTS; product++)
        if (output->products & PRODUCT_BIT(product))
            text_append(job, sizeof(job), ", %s", products[product].name);
    print_unless_json(report, "engine  %s: %s\n", engine->ops->name, engine->description);
    print_unless_json(report, "job     %zu x %s as %s, payloads of %zu bytes%s\n",
                      config->input.signals.count, format_label(config->input.format).text,
                      schedule->protocol->name, schedule->waveform.packet_bytes, job);
}

void report_changes(struct report *report, struct text_list settings)
{
    json_t *changes = json_array();
    for (size_t i = 0; i < settings.count; i++) {
        json_array_append_new(changes, json_string(settings.items[i]));
        print_unless_json(report, "%-8s%s\n", i ? "" : "sets", settings.items[i]);
    }
    json_object_set_new(report->root, "changed_settings", changes);
    print_unless_json(
        report,
        "Rates count samples only. Every run's spectra are checked against a float64 reference.\n");
}

void report_heading(struct report *report, const char *heading)
{
    print_unless_json(report, "\n%s\n", heading);
}

void report_ceiling(struct report *report, const char *key, const char *label, double bits_per_s)
{
    json_object_set_new(json_object_get(report->root, "ceilings"), key, json_real(bits_per_s));
    print_unless_json(report, "  %-28s%7.1f Gbit/s\n", label, bits_per_s / 1e9);
}

static void add_network(const struct report *report, const struct trial *trial,
                        const struct outcome *outcome, json_t *run)
{
    const double *latency = outcome->latency_s;
    uint64_t placed = outcome->counters.packets;
    const struct json_member members[] = {
        {"asked_bits_per_s", json_real(trial->bits_per_s)},
        {"sent_bits_per_s", json_real(outcome->sent_bits_per_s)},
        {"sent", json_integer((json_int_t)outcome->sent)},
        {"placed", json_integer((json_int_t)placed)},
        {"dropped", json_drops(&outcome->counters)},
        {"backlog_s", json_real(outcome->backlog_s)},
        {"lossless", json_boolean(outcome_is_lossless(outcome, trial->seconds))},
        {"latency_s",
         json_pack("{so so so}", "p50", json_real_or_null(latency[0]), "p99",
                   json_real_or_null(latency[1]), "p999", json_real_or_null(latency[2]))},
    };
    json_object_update_new(run, json_members(members, COUNT_OF(members)));
    if (trial->bits_per_s == 0)
        return;
    char drops[160] = "";
    counters_list_drops(&outcome->counters, drops, sizeof(drops));
    if (placed != outcome->sent)
        print_unless_json(report, "      placed %ju of %ju packets; dropped: %s\n",
                          (uintmax_t)placed, (uintmax_t)outcome->sent, drops);
    else if (!outcome_is_lossless(outcome, trial->seconds))
        print_unless_json(report, "      nothing lost yet, but %.2f s behind at the end\n",
                          outcome->backlog_s);
    else
        print_unless_json(report, "      all %ju packets placed; latency %s, 99%% %s, 99.9%% %s\n",
                          (uintmax_t)placed, quantity_label(latency[0], "s", 3).text,
                          quantity_label(latency[1], "s", 3).text,
                          quantity_label(latency[2], "s", 3).text);
}

void report_trial(struct report *report, const char *name, const struct trial *trial,
                  const struct outcome *outcome, const char *ceiling)
{
    const json_t *ceilings = json_object_get(report->root, "ceilings");
    double ratio =
        ceiling ? outcome->bits_per_s / json_number_value(json_object_get(ceilings, ceiling)) : NAN;
    const struct json_member members[] = {
        {"name", json_string(name)},
        {"feeding", json_string(transport_names[trial->transport])},
        {"seconds", json_real(trial->seconds)},
        {"bits_per_s", json_real(outcome->bits_per_s)},
        {"ceiling", ceiling ? json_string(ceiling) : json_null()},
        {"ratio", json_real_or_null(ratio)},
        {"busiest_stage", json_string(outcome->busiest_stage)},
        {"load", json_real(outcome->load)},
        {"spectrum_error", json_real_or_null(outcome->spectrum_error)},
    };
    json_t *run = json_members(members, COUNT_OF(members));
    json_array_append_new(json_object_get(report->root, "runs"), run);

    char share[48] = "";
    if (isfinite(ratio))
        snprintf(share, sizeof(share), "%4.0f%% of %s", 100 * ratio, ceiling);
    print_unless_json(report, "  %-28s%7.1f Gbit/s %-19s busiest: %s, %.0f%%\n", name,
                      outcome->bits_per_s / 1e9, share, outcome->busiest_stage,
                      100 * outcome->load);
    if (*trial->changes) {
        json_object_set_new(run, "changed_settings", json_pack("[s]", trial->changes));
        print_unless_json(report, "      with %s\n", trial->changes);
    }
    if (isnan(outcome->spectrum_error))
        print_unless_json(report, "      not checked: no whole row came back to the host\n");
    if (trial->transport != TRANSPORT_MEMORY)
        add_network(report, trial, outcome, run);
}

void report_lossless(struct report *report, enum transport transport, double bits_per_s,
                     double seconds)
{
    json_object_set_new(json_object_get(report->root, "lossless"), transport_names[transport],
                        bits_per_s < 0 ? json_null() : json_real(bits_per_s));
    if (bits_per_s < 0)
        print_unless_json(
            report, "  No rate that was tried was without loss; `wirefft check` may say why.\n");
    else
        print_unless_json(report, "  Without loss for %g s: %.1f Gbit/s.%s\n", seconds,
                          bits_per_s / 1e9, seconds < 30 ? " Confirm it with --duration 30." : "");
}

void report_settings(struct report *report, const char *settings)
{
    json_object_set_new(report->root, "settings", json_string(settings));
    print_unless_json(report, "\nSettings to use\n  %s\n", settings);
}

void report_end(struct report *report)
{
    if (report->as_json) {
        json_dumpf(report->root, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        putchar('\n');
    }
    json_decref(report->root);
}
