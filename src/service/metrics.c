#include "service/metrics.h"

#include "base/json.h"
#include "build_config.h"

#include <inttypes.h>

/* A metric whose name ends in _total is a counter; any other is a gauge. */
static void begin_family(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP wirefft_%s %s\n# TYPE wirefft_%s %s\n", name, help, name,
            text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void write_label(FILE *out, const char *label, const char *value)
{
    /* Label values must be UTF-8, and a path need not be. */
    json_t *text = json_text(value);
    fprintf(out, "%s=\"", label);
    for (const char *c = json_string_value(text); *c; c++) {
        if (*c == '\\' || *c == '"' || *c == '\n')
            fputc('\\', out);
        fputc(*c == '\n' ? 'n' : *c, out);
    }
    fputc('"', out);
    json_decref(text);
}

/* Writes nothing if `value` is NaN, which means unknown. `label` may be NULL. */
static void write_sample(FILE *out, const char *name, const char *label, const char *label_value,
                         double value)
{
    if (isnan(value))
        return;
    fprintf(out, "wirefft_%s", name);
    if (label) {
        fputc('{', out);
        write_label(out, label, label_value);
        fputc('}', out);
    }
    if (isinf(value))
        fprintf(out, " %cInf\n", value > 0 ? '+' : '-');
    else
        fprintf(out, value == floor(value) ? " %.0f\n" : " %.9g\n", value);
}

static void write_totals(const struct status *status, FILE *out)
{
    const struct pipeline_stats *stats = &status->stats;
    const struct counters *counters = &stats->counters;
    const struct history *history = &status->history;
    struct error why;
    const struct {
        const char *name, *help;
        double value;
    } totals[] = {
        {"healthy", "1 while /health gives 200.", status_health(status, &why) == 0},
        {"uptime_seconds", "Time since the start.",
         (double)(status->now_ns - history->started_ns) * 1e-9},
        {"packets_received_total",
         "Packets that reached this host: the sum of placed, context, held and dropped.",
         (double)counters->received},
        {"packets_total", "Packets whose samples were placed.", (double)counters->packets},
        {"context_packets_total", "Packets that described the samples.", (double)counters->context},
        {"packets_held", "Packets that are held until later ones show where they belong.",
         (double)counters->held},
        {"payload_bytes_total", "Bytes of placed samples.", (double)counters->bytes},
        {"samples_total", "Samples placed, over all signals.", (double)counters->samples},
        {"samples_missing_total", "Samples missing within segments, over all signals.",
         (double)counters->samples_missing},
        {"segments_total", "Segments begun.", (double)stats->segments},
        {"sample_rate_hertz", "Sample rate of the running segment.",
         stats->n_signals ? stats->rate_hz : NAN},
        {"measured_rate_hertz", "Sample rate as measured against the packets' arrival.",
         stats->measured_rate_hz > 0 ? stats->measured_rate_hz : NAN},
        {"clock_offset_seconds", "Time of the newest sample less the host's time at its arrival.",
         stats->clock_offset_s},
        {"ring_size_bytes", "Pinned memory in the input buffer.", status->ring_bytes},
        {"ring_fill_ratio", "Share of the fullest source's input buffer that waits for the engine.",
         status->ring_fill},
        {"events_total", "Detected events that have ended.", (double)status->events},
        {"events_unwritten_total", "Events whose line was lost to a write error.",
         (double)status->lost_lines.count},
        {"events_open", "Detected events that go on.", (double)status->open_events},
        {"snapshots_total", "Snapshots written.", (double)status->snapshots.written},
        {"snapshots_skipped_total", "Snapshots whose samples were gone before they could be saved.",
         (double)status->snapshots.skipped},
        {"snapshot_errors_total", "Snapshots lost to a write error.",
         (double)status->snapshots.errors},
        {"http_rows_missed_total", "Rows that readers of /rows/ were too slow for.",
         (double)history->rows_missed},
        {"reloads_total", "Reloads that succeeded.", (double)history->reloads},
        {"reloads_refused_total", "Reloads that were refused.", (double)history->reloads_refused},
    };
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        begin_family(out, totals[i].name, totals[i].help);
        write_sample(out, totals[i].name, NULL, NULL, totals[i].value);
    }

    begin_family(out, "packets_dropped_total", "Packets that were not used, by cause.");
    for (int cause = 0; cause < DROP_CAUSES; cause++)
        write_sample(out, "packets_dropped_total", "cause", drop_causes[cause].name,
                     (double)counters->dropped[cause]);
    begin_family(out, "stage_seconds_total",
                 "Time spent in each stage, summed over streams and outputs.");
    for (int stage = 0; stage < STAGES; stage++)
        write_sample(out, "stage_seconds_total", "stage", stage_names[stage],
                     stats->stage_s[stage]);
    write_sample(out, "stage_seconds_total", "stage", "write", status->write_s);
}

static void write_latency(const struct histogram *latency, FILE *out)
{
    fputs("# HELP wirefft_latency_seconds From a row's last packet to the row in host memory.\n"
          "# TYPE wirefft_latency_seconds histogram\n",
          out);
    uint64_t below = 0;
    for (unsigned bucket = 0; bucket + 1 < HISTOGRAM_BUCKETS; bucket++) {
        below += latency->buckets[bucket];
        if (bucket % HISTOGRAM_STEPS == 0 && bucket >= 5 * HISTOGRAM_STEPS)
            fprintf(out, "wirefft_latency_seconds_bucket{le=\"%.9g\"} %" PRIu64 "\n",
                    histogram_bound_s(bucket), below);
    }
    write_sample(out, "latency_seconds_bucket", "le", "+Inf", (double)latency->count);
    write_sample(out, "latency_seconds_sum", NULL, NULL, latency->sum_s);
    write_sample(out, "latency_seconds_count", NULL, NULL, (double)latency->count);
}

static void write_signals(const struct pipeline_stats *stats, FILE *out)
{
    static const char *const families[][2] = {
        {"signal_level_dbfs", "Mean power of the samples, where a full-scale complex tone is 0."},
        {"signal_clipped_ratio", "Share of the components at either end of their range."},
    };
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        begin_family(out, families[family][0], families[family][1]);
        for (const struct level *level = stats->levels; level < stats->levels + stats->n_signals;
             level++) {
            const double values[] = {10 * log10(level->power), level->clipped};
            char id[24];
            snprintf(id, sizeof(id), "%" PRIu64, level->id);
            write_sample(out, families[family][0], "signal", id, values[family]);
        }
    }
}

/* A scan may have the path of an earlier one, and a label must not appear twice. */
static bool is_superseded(const struct status *status, unsigned index)
{
    for (unsigned later = index + 1; later < status->n_outputs; later++)
        if (strcmp(status->outputs[later].path, status->outputs[index].path) == 0)
            return true;
    return false;
}

static void write_outputs(const struct status *status, FILE *out)
{
    static const char *const families[][2] = {
        {"rows_total", "Rows written."},
        {"rows_dropped_total",
         "Rows lost to a full queue, a write error or an engine that is behind."},
        {"output_errors_total", "Write errors."},
        {"output_files_total", "Files begun."},
        {"output_queue_fill_ratio", "Share of the output's queue that is in use."},
        {"row_age_seconds", "Time since the newest row that was written was made."},
    };
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        begin_family(out, families[family][0], families[family][1]);
        for (unsigned i = 0; i < status->n_outputs; i++) {
            const struct output_status *output = &status->outputs[i];
            const struct output_report *report = &output->report;
            const double values[] = {(double)report->rows,   (double)report->rows_dropped,
                                     (double)report->errors, (double)report->files,
                                     output->queue_fill,     output->row_age_s};
            if (!is_superseded(status, i))
                write_sample(out, families[family][0], "output", output->path, values[family]);
        }
    }
}

void metrics_write(const struct status *status, FILE *out)
{
    begin_family(out, "build_info", "Always 1.");
    fprintf(out, "wirefft_build_info{version=\"%s\",backend=\"%s\"} 1\n", WIREFFT_VERSION,
            status->engine->ops->name);
    write_totals(status, out);
    write_latency(&status->stats.latency, out);
    write_signals(&status->stats, out);
    write_outputs(status, out);
}
