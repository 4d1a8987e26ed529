#include "service/summary.h"

#include "base/log.h"
#include "base/quantity.h"

#include <inttypes.h>

void summary_progress(char *text, size_t size, const struct counters *total,
                      const struct counters *recent, double seconds)
{
    if (!total->received) {
        snprintf(text, size, "waiting for packets");
        return;
    }
    snprintf(text, size, "%s, %s, %.3g%% missing, %" PRIu64 " packets dropped",
             quantity_label((double)recent->samples / seconds, "S/s", 4).text,
             quantity_label(8 * (double)recent->bytes / seconds, "bit/s", 4).text,
             100 * counters_missing_share(recent), counters_dropped(total));
}

static void print_peaks(const struct peaks *peaks)
{
    unsigned n_signals = peaks->row_desc ? peaks->row_desc->layout.n_signals : 0;
    for (unsigned signal = 0; signal < MIN(n_signals, PEAK_SIGNALS); signal++) {
        struct peak found[3];
        char text[256] = "";
        unsigned count = peaks_find(peaks, signal, found, COUNT_OF(found));
        bool is_density = peaks->row_desc->output->fft.scaling == SCALING_DENSITY;
        for (unsigned i = 0; i < count; i++)
            text_append(text, sizeof(text), "%s%s at %.2f dB%s", i ? ", " : "",
                        quantity_label(found[i].frequency_hz, "Hz", 10).text, found[i].level_db,
                        is_density ? "/Hz" : "");
        if (peaks->frames[signal] == 0)
            continue;
        if (!count)
            text_append(text, sizeof(text), "none above the noise");
        if (n_signals > 1)
            log_info("peaks    signal %" PRIu64 ": %s", peaks->row_desc->segment.signals[signal].id,
                     text);
        else
            log_info("peaks    %s", text);
    }
}

static void print_output(const struct output *output)
{
    struct output_report report = output_report_of(output);
    const char *path = output->settings->path;
    const char *unit = output->settings->fft.is_bare ? "sample" : "row";
    for (uint64_t i = 0; i < MIN(report.files, LISTED_FILES); i++)
        log_info("wrote    %s, %" PRIu64 " %s%s", report.listed[i].path, report.listed[i].rows,
                 unit, report.listed[i].rows == 1 ? "" : "s");
    if (report.files > LISTED_FILES)
        log_info("wrote    %" PRIu64 " more files for %s", report.files - LISTED_FILES, path);
    if (!output_kind(path)->suffix)
        log_info("wrote    %s %" PRIu64 " %s%s", path, report.rows, unit,
                 report.rows == 1 ? "" : "s");
    if (report.rows_dropped)
        log_warning("%" PRIu64 " %ss for %s were dropped", report.rows_dropped, unit, path);
}

static void print_events_and_snapshots(struct pipeline *pipeline)
{
    const struct config *config = pipeline_config(pipeline);
    const char *path = config->detect.rows.path;
    size_t n_open;
    if (config_find_role(config, ROLE_DETECT) >= 0)
        log_info("events   %" PRIu64 "%s%s", event_log_count(&pipeline->events, &n_open),
                 path ? ", in " : "", path ? path : "");
    uint64_t unwritten = event_log_lost(&pipeline->events).count;
    if (unwritten)
        log_warning("%" PRIu64 " events could not be written", unwritten);
    struct snapshot_report snapshots = snapshots_read(&pipeline->snapshots);
    if (snapshots.written)
        log_info("wrote    %" PRIu64 " snapshot%s %s", snapshots.written,
                 snapshots.written == 1 ? "," : "s, the last", snapshots.path);
    if (snapshots.skipped + snapshots.errors)
        log_warning("%" PRIu64 " snapshots were lost", snapshots.skipped + snapshots.errors);
}

void summary_print(struct pipeline *pipeline, double seconds)
{
    struct pipeline_stats stats = pipeline_stats(pipeline);
    const struct counters *counters = &stats.counters;
    /* A live run may have waited long for its sender. */
    double busy = (double)(stats.last_placed_ns - stats.first_placed_ns) * 1e-9;
    seconds = pipeline->capture.is_live && busy > 0.1 ? busy : seconds;

    log_info("engine   %s: %s", pipeline->engine->ops->name, pipeline->engine->description);
    log_info("samples  %" PRIu64 " in %.3g s (%s, %s), in %" PRIu64 " segment%s", counters->samples,
             seconds, quantity_label((double)counters->samples / seconds, "S/s", 4).text,
             quantity_label(8 * (double)counters->bytes / seconds, "bit/s", 4).text, stats.segments,
             stats.segments == 1 ? "" : "s");
    char drops[512] = "";
    counters_list_drops(counters, drops, sizeof(drops));
    if (pipeline->capture.has_packets)
        log_info("packets  %" PRIu64 " placed; dropped: %s", counters->packets, drops);
    log_info("missing  %" PRIu64 " samples (%.3g%%)", counters->samples_missing,
             100 * counters_missing_share(counters));
    if (counters->non_finite)
        log_warning("%" PRIu64 " of the missing samples did arrive, but are NaN or infinite",
                    counters->non_finite);
    if (!pipeline->drain.thread.running)
        print_peaks(&pipeline->drain.peaks);
    bool has_frames = false;
    for (const struct output *output = pipeline->outputs.first; output; output = output->next) {
        has_frames |= output_report_of(output).has_frames;
        if (output->id)
            print_output(output);
    }
    print_events_and_snapshots(pipeline);

    for (int cause = 0; cause < DROP_CAUSES && has_frames; cause++)
        if (counters->dropped[cause] > counters->received / 100)
            log_warning("%" PRIu64 " packets were dropped as %s: %s", counters->dropped[cause],
                        drop_causes[cause].name, drop_causes[cause].advice);
}
