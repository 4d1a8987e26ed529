#include "service/diagnosis.h"
#include "base/log.h"

#include <inttypes.h>

static bool has_gate(const struct output_config *output)
{
    return output->start.known || output->duration > 0;
}

/* Says why an output had no frame, though samples were placed. If it `has_rows`, frames did begin.
 * Returns -1. */
static int explain_output(const struct output_config *output, bool has_rows,
                          const struct pipeline_stats *stats, struct error *err)
{
    const struct counters *counters = &stats->counters;
    int64_t frame = config_frame_samples(&output->fft);
    if (output->tune.frequency.count && (has_rows || !has_gate(output)))
        return error_set(err,
                         "%s never had %" PRId64
                         " tuned sample%s in a row. They are missing while the frequency lies "
                         "outside the band, and for 16 on either side of a gap or an end; check "
                         "tune.frequency, or lower tune.decimate%s",
                         output->name, frame, frame > 1 ? "s" : "",
                         frame > 1 ? " or fft.size" : "");
    if (has_gate(output) && !has_rows && counters->samples >= (uint64_t)frame)
        return error_set(err,
                         "no whole frame began within the start and duration of %s, which are in "
                         "the rows' own time",
                         output->name);
    if (output->fft.align == ALIGN_COUNTER && !has_rows && counters->samples >= (uint64_t)frame)
        return error_set(err, "with fft.align = \"counter\" rows start at multiples "
                              "of their length, and no whole frame followed one; shorten the rows");
    if (output->fft.record_samples && !counters->samples_missing)
        return error_set(err,
                         "%" PRIu64 " samples hold no record from its start; one begins where the "
                         "count is a multiple of input.record_samples",
                         counters->samples);
    if (counters->samples_missing)
        return error_set(err,
                         "no frame of %" PRId64
                         " samples was whole; lower fft.size or raise fft.max_missing",
                         frame);
    return error_set(err,
                     "%" PRIu64 " samples in %" PRIu64 " segment%s make no whole frame of %" PRId64
                     "; lower fft.size",
                     counters->samples, stats->segments, stats->segments == 1 ? "" : "s", frame);
}

/* Returns 1 if some output had frames, after a warning for each configured one that had none. Fails
 * if one never had its band or its signals. */
static int check_outputs(struct pipeline *pipeline, const struct pipeline_stats *stats,
                         struct error *err)
{
    bool has_frames = false;
    for (const struct output *output = pipeline->outputs.first; output; output = output->next)
        has_frames |= output->settings->role != ROLE_VIEW && output_report_of(output).has_frames;
    for (const struct output *output = pipeline->outputs.first; output; output = output->next) {
        const struct output_config *settings = output->settings;
        struct output_report report = output_report_of(output);
        if (settings->role == ROLE_VIEW || settings->is_started || report.has_frames ||
            report.rows_dropped)
            continue;
        if (report.idle_reason.usage && !report.rows) {
            error_describe(err, !pipeline->capture.is_live, "no spectrum: %s",
                           report.idle_reason.text);
            return -1;
        }
        if (*report.idle_reason.text && !report.rows)
            return error_set(err,
                             "no spectrum for %s: no bin had its centre in its band, which takes "
                             "true frequencies, not offsets",
                             settings->name);
        if (has_frames && explain_output(settings, report.rows, stats, err) < 0)
            log_warning("no spectrum for %s: %s", settings->name, err->text);
    }
    return has_frames;
}

int diagnosis_require_rows(struct pipeline *pipeline, struct error *err)
{
    struct pipeline_stats stats = pipeline_stats(pipeline);
    const struct counters *counters = &stats.counters;
    const struct config *config = pipeline_config(pipeline);
    int rc = check_outputs(pipeline, &stats, err);
    if (rc != 0)
        return MIN(rc, 0);
    if (!counters->received)
        return error_set(err, "no spectrum: no packets %s%s",
                         pipeline->capture.rx_queues->source.ops->is_stream ? "came from the source"
                         : pipeline->capture.is_live
                             ? "arrived; check the sender's address and port, and the firewall"
                             : "are in the input",
                         config->input.filter ? ", or input.filter lets none through" : "");

    for (unsigned i = 0; i < pipeline->capture.n_rx_queues; i++) {
        if (block_writer_refuse_raw_frames(&pipeline->capture.rx_queues[i].block_writer,
                                           counters->received, err) < 0) {
            error_prefix(err, "no spectrum");
            return -1;
        }
    }
    int worst = 0;
    for (int cause = 0; cause < DROP_CAUSES; cause++)
        worst = counters->dropped[cause] > counters->dropped[worst] ? cause : worst;
    const struct protocol_ops *protocol = atomic_load(&pipeline->capture.probe.chosen)
                                              ? protocol_probe_current(&pipeline->capture.probe)
                                              : NULL;
    if (!protocol && (worst == DROP_FOREIGN || worst == DROP_MALFORMED))
        return error_set(err,
                         "no spectrum: none of the %" PRIu64
                         " packets is VITA 49, VDIF or SPEAD; set input.protocol or input.header, "
                         "which `wirefft inspect --config %s` works out",
                         counters->received, config->input.sources.items[0]);
    if (worst == DROP_FOREIGN && counters->dropped[worst] > counters->packets &&
        config->input.header.n_matches)
        return error_set(err,
                         "no spectrum: %" PRIu64 " of %" PRIu64
                         " packets were dropped as foreign; check "
                         "input.header.match and input.signals against `wirefft inspect`",
                         counters->dropped[worst], counters->received);
    if (counters->dropped[worst] > counters->packets)
        return error_set(err,
                         "no spectrum: read as %s, %" PRIu64 " of %" PRIu64
                         " packets were dropped as %s: %s%s",
                         protocol ? protocol->name : "UDP", counters->dropped[worst],
                         counters->received, drop_causes[worst].name, drop_causes[worst].advice,
                         config->input.channels.count
                             ? ", and input.header.channel and input.channels.per_packet"
                             : "");
    if (!counters->packets)
        return error_set(err, "no spectrum: the input held no samples, only context packets");
    const struct output *first = pipeline->outputs.first;
    explain_output(first->settings, output_report_of(first).rows, &stats, err);
    error_prefix(err, "no spectrum");
    return -1;
}
